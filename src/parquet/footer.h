// Maps a Parquet file's columns to byte ranges, from its footer.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "ebbcache/result.h"
#include "ebbcache/units.h"

namespace ebbcache::parquet {

inline constexpr std::uint64_t kTrailerBytes = 8;  // The footer's length, and the magic.
inline constexpr std::uint64_t kMaxFooterBytes = 64_MiB;
inline constexpr std::size_t kMaxSchemaDepth = 256;  // Groups within groups.
// A Footer may take this much memory for each byte that it is read from, plus kSpareFooterMemory.
// Real ones take less than one; only crafted counts or paths come near.
inline constexpr std::uint64_t kMemoryPerFooterByte = 8;
inline constexpr std::uint64_t kSpareFooterMemory = 1_MiB;

// Invariants: chunks.size() == row_groups * columns.size(), and every range lies within the file.
struct Footer {
  std::vector<std::string> columns;  // The leaves, by dotted path, in schema order.
  std::size_t row_groups = 0;
  std::vector<ByteRange> chunks;  // Row group by row group. Empty where a chunk is in another file.
  // The same shape, or empty if the file has none: page indexes and bloom filters.
  std::vector<ByteRange> column_indexes;
  std::vector<ByteRange> offset_indexes;
  std::vector<ByteRange> bloom_filters;

  ByteRange Chunk(std::size_t row_group, std::size_t column) const {
    return chunks[row_group * columns.size() + column];
  }
};

// Where the footer lies, trailer included, given at least the file's last kTrailerBytes.
// Fails, naming the cause, if the file is not Parquet, is encrypted, or has too long a footer.
Result<ByteRange> LocateFooter(std::span<const std::byte> tail, std::uint64_t file_size);

// Reads the bytes that LocateFooter named, in time and memory proportional to their length.
// Any bytes are safe: damage is kCorrupt, and encryption or a limit passed is kUnsupported.
Result<Footer> ParseFooter(std::span<const std::byte> bytes, std::uint64_t file_size);

// The leaves that `names` stand for, once each and in schema order: a group stands for all below
// it. An unknown name is kInvalidArgument, with near matches in the message.
Result<std::vector<std::size_t>> FindColumns(const Footer& footer,
                                             std::span<const std::string> names);

// All that a reader of those leaves may ask for, the footer aside: chunks, indexes and filters.
// Sorted, and merged where they touch.
std::vector<ByteRange> ColumnRanges(const Footer& footer, std::span<const std::size_t> columns);

}  // namespace ebbcache::parquet
