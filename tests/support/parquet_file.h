// Files with a real Parquet footer and made-up pages.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <random>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ebbcache/units.h"

namespace ebbcache::testing {

// Writes Thrift's compact protocol. The outermost struct is open from the start.
class ThriftWriter {
 public:
  ThriftWriter& Integer(int id, std::int64_t value) {
    Field(id, 6);
    Varint((static_cast<std::uint64_t>(value) << 1U) ^ (value < 0 ? UINT64_MAX : 0));
    return *this;
  }
  ThriftWriter& String(int id, std::string_view text) {
    Field(id, 8);
    Varint(text.size());
    bytes_ += text;
    return *this;
  }
  ThriftWriter& Struct(int id) {
    Field(id, 12);
    return Element();
  }
  // `count` times Element() ... End() must follow.
  ThriftWriter& StructList(int id, std::uint64_t count) {
    Field(id, 9);
    bytes_ += '\xfc';
    Varint(count);
    return *this;
  }
  ThriftWriter& Element() {
    last_ids_.push_back(0);
    return *this;
  }
  ThriftWriter& End() {
    last_ids_.pop_back();
    return Raw(std::string(1, '\0'));
  }
  ThriftWriter& Raw(std::string_view bytes) {
    bytes_ += bytes;
    return *this;
  }

  // Ends the outermost struct, and adds Parquet's trailer.
  std::string Footer() const {
    std::string footer = bytes_ + '\0';
    const std::size_t length = footer.size();
    for (unsigned i = 0; i < 4; ++i) footer += static_cast<char>(length >> (8 * i));
    return footer + "PAR1";
  }

 private:
  void Field(int id, int type) {
    const int delta = id - last_ids_.back();
    const bool brief = delta > 0 && delta < 16;
    bytes_ += static_cast<char>((brief ? delta * 16 : 0) + type);
    if (!brief) Varint(2 * static_cast<std::uint64_t>(id));
    last_ids_.back() = id;
  }
  void Varint(std::uint64_t value) {
    for (; value >= 128; value >>= 7U) bytes_ += static_cast<char>(value | 128U);
    bytes_ += static_cast<char>(value);
  }

  std::string bytes_;
  std::vector<int> last_ids_{0};
};

struct ParquetShape {
  std::vector<std::string> columns;  // Leaves of the root. A dotted name reads as a nested one.
  std::size_t row_groups = 1;
  std::function<std::uint64_t(std::size_t row_group, std::size_t column)> chunk_bytes =
      [](std::size_t, std::size_t) { return 4_KiB; };
  std::uint32_t seed = 1;  // Of the pages' bytes.
};

struct ParquetFile {
  std::string bytes;
  std::vector<std::vector<ByteRange>> chunks;  // By row group, then by column.
  ByteRange footer;                            // With the trailer.
};

inline std::span<const std::byte> AsBytes(std::string_view text) {
  return std::as_bytes(std::span(text));
}

// "c0", "c1", ...
inline std::vector<std::string> NumberedColumns(std::size_t count) {
  std::vector<std::string> names(count, "c");
  for (std::size_t i = 0; i < count; ++i) names[i] += std::to_string(i);
  return names;
}

// The chunks lie back to back, row group by row group, as writers put them.
inline ParquetFile MakeParquetFile(const ParquetShape& shape) {
  const std::size_t columns = shape.columns.size();
  ThriftWriter out;
  out.Integer(1, 2).StructList(2, columns + 1);
  out.Element().String(4, "schema").Integer(5, static_cast<std::int64_t>(columns)).End();
  for (const std::string& name : shape.columns) {
    out.Element().Integer(1, 2).Integer(3, 0).String(4, name).End();
  }

  ParquetFile file;
  std::uint64_t offset = 4;
  out.StructList(4, shape.row_groups);
  for (std::size_t group = 0; group < shape.row_groups; ++group) {
    file.chunks.emplace_back();
    out.Element().StructList(1, columns);
    for (std::size_t column = 0; column < columns; ++column) {
      const std::uint64_t length = shape.chunk_bytes(group, column);
      out.Element().Integer(2, 0).Struct(3).Integer(1, 2);
      out.Integer(7, static_cast<std::int64_t>(length));
      out.Integer(9, static_cast<std::int64_t>(offset)).End().End();
      file.chunks.back().push_back({.offset = offset, .length = length});
      offset += length;
    }
    out.End();
  }

  std::mt19937_64 random(shape.seed);
  file.bytes = "PAR1";
  while (file.bytes.size() < offset) {
    const std::uint64_t word = random();
    file.bytes.append(reinterpret_cast<const char*>(&word), sizeof(word));
  }
  file.bytes.resize(offset);
  file.bytes += out.Footer();
  file.footer = {.offset = offset, .length = file.bytes.size() - offset};
  return file;
}

}  // namespace ebbcache::testing
