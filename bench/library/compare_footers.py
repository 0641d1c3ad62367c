"""Compares the footer reader with pyarrow on every Parquet file under the given paths."""

import argparse
import statistics
import subprocess
import sys
import time
from pathlib import Path

import pyarrow.parquet as pq


def chunk_lines(metadata: pq.FileMetaData) -> list[str]:
    """What parquet_footer should print for a file's columns and chunks."""
    columns = range(metadata.num_columns)
    lines = [f"column\t{metadata.schema.column(i).path}" for i in columns]
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        for chunk in map(group.column, columns):
            offsets = (chunk.dictionary_page_offset, chunk.data_page_offset)
            start = min(filter(None, offsets), default=0)
            lines.append(f"chunk\t{start}\t{chunk.total_compressed_size}")
    return lines


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="build/bench/parquet_footer")
    parser.add_argument("paths", nargs="+", type=Path, help="files or folders")
    args = parser.parse_args()
    files = [f for p in args.paths for f in (sorted(p.rglob("*.parquet*")) if p.is_dir() else [p])]
    output = subprocess.check_output([args.program, *files], text=True)

    different = 0
    timings = []
    for report in ("\n" + output).split("\nfile\t")[1:]:
        path, outcome, *lines = report.splitlines()
        start = time.perf_counter()
        try:
            metadata = pq.read_metadata(path)
        except (OSError, ValueError):
            metadata = None
        theirs = time.perf_counter() - start
        if metadata is None:
            same = outcome.startswith("refused")
        else:
            same = outcome.startswith("parsed") and lines == chunk_lines(metadata)
        if not same:
            different += 1
            print(f"{path} differs: {outcome}")
        elif metadata is not None:
            timings.append((*map(float, outcome.split("\t")[1:]), theirs))

    print(f"{len(files)} files: {len(timings)} read alike, {different} differ")
    if timings:
        size, ours, theirs = (float(statistics.median(column)) for column in zip(*timings))
        print(f"medians: {size:.0f} bytes in {ours * 1e6:.0f} us; pyarrow {theirs * 1e6:.0f} us")
    return 1 if different or not files else 0


if __name__ == "__main__":
    sys.exit(main())
