"""Writes Parquet files of random 64-bit integers, with only the standard library."""
import random
from dataclasses import dataclass
from pathlib import Path

I32, I64, TEXT, LIST, STRUCT = 5, 6, 8, 9, 12  # Types in Thrift's compact protocol.
INT64 = 2  # Parquet's physical type.

Value = tuple[int, bytes]
Extent = tuple[int, int]  # Offset and length.


@dataclass
class Layout:
    footer: Extent
    chunks: list[list[Extent]]  # By row group, then column.


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def integer(kind: int, number: int) -> Value:
    return kind, varint(number << 1)


def text(value: str) -> Value:
    return TEXT, varint(len(value)) + value.encode()


def listed(*values: Value) -> Value:
    return LIST, (bytes([0xF0 | values[0][0]]) + varint(len(values))
                  + b"".join(encoded for _, encoded in values))


def struct(fields: dict[int, Value]) -> Value:
    """The keys are the field numbers of parquet.thrift."""
    return STRUCT, b"".join(bytes([kind]) + varint(number << 1) + encoded
                            for number, (kind, encoded) in fields.items()) + b"\0"


def write_parquet(path: Path, columns: list[str], row_groups: int, rows: int) -> Layout:
    """Each row group has `rows` rows, and each column chunk is one plain, uncompressed page."""
    rng = random.Random(path.name)
    zero, page_bytes = integer(I32, 0), integer(I32, 8 * rows)
    _, page_header = struct({1: zero, 2: page_bytes, 3: page_bytes,
                             5: struct({1: integer(I32, rows), 2: zero, 3: zero, 4: zero})})
    size = len(page_header) + 8 * rows
    chunks = [[(4 + (group * len(columns) + column) * size, size) for column in range(len(columns))]
              for group in range(row_groups)]

    def chunk(name: str, offset: int) -> Value:
        return struct({2: integer(I64, offset), 3: struct({
            1: integer(I32, INT64), 2: listed(zero), 3: listed(text(name)), 4: zero,
            5: integer(I64, rows), 6: integer(I64, size), 7: integer(I64, size),
            9: integer(I64, offset)})})

    schema = [struct({4: text("schema"), 5: integer(I32, len(columns))})]
    schema += [struct({1: integer(I32, INT64), 3: zero, 4: text(name)}) for name in columns]
    groups = [struct({1: listed(*(chunk(name, at) for name, (at, _) in zip(columns, group))),
                      2: integer(I64, size * len(columns)), 3: integer(I64, rows)})
              for group in chunks]
    _, footer = struct({1: integer(I32, 1), 2: listed(*schema), 3: integer(I64, rows * row_groups),
                        4: listed(*groups)})
    data = b"PAR1" + b"".join(page_header + rng.randbytes(8 * rows)
                              for _ in range(row_groups * len(columns)))
    path.write_bytes(data + footer + len(footer).to_bytes(4, "little") + b"PAR1")
    return Layout((len(data), len(footer) + 8), chunks)
