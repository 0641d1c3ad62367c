// Field numbers are those of parquet.thrift in apache/parquet-format.
#include "parquet/footer.h"

#include <fmt/core.h>

#include <algorithm>
#include <string_view>
#include <utility>

#include "base/text.h"
#include "parquet/thrift_reader.h"

namespace ebbcache::parquet {
namespace {

constexpr std::uint64_t kMagicBytes = 4;

// A range as the footer states it, not yet checked.
struct Claim {
  std::int64_t offset = 0;
  std::int64_t length = 0;
};

struct ChunkClaims {
  Claim pages;
  Claim column_index;
  Claim offset_index;
  Claim bloom_filter;
  bool described = false;
  bool in_other_file = false;
};

class FooterParser {
 public:
  FooterParser(std::span<const std::byte> thrift, ByteRange place)
      : in_(thrift),
        place_(place),
        memory_left_(kMemoryPerFooterByte * place.length + kSpareFooterMemory) {}

  Result<Footer> Parse() && {
    in_.Struct([&](std::uint64_t id, ThriftType type) {
      if (id == 2) {
        ReadSchema(type);
      } else if (id == 4) {
        ReadRowGroups(type);
      } else if (id == 8) {
        in_.Fail("its columns are encrypted", ErrorCode::kUnsupported);
      } else {
        in_.Skip(type);
      }
    });
    if (!has_schema_) in_.Fail("it has no schema");
    if (footer_.chunks.size() != chunk_count_ ||
        chunk_count_ != footer_.row_groups * footer_.columns.size()) {
      in_.Fail("its row groups do not match its schema");
    }
    if (in_.ok() && has_unsized_filter_) SizeBloomFilters();
    if (!in_.ok()) return in_.error().In("cannot read the Parquet footer");
    return std::move(footer_);
  }

 private:
  // Everything that is allocated is first charged here.
  bool Afford(std::uint64_t bytes) {
    if (bytes > memory_left_) {
      in_.Fail("it would take far more memory than its length", ErrorCode::kUnsupported);
    }
    if (in_.ok()) memory_left_ -= bytes;
    return in_.ok();
  }

  // The schema is a tree, flattened depth first.
  void ReadSchema(ThriftType list) {
    struct Group {
      std::size_t path_size;
      std::int64_t children_left;
    };
    std::vector<Group> open;
    std::string path;

    const std::size_t count = in_.StructList(list);
    if (std::exchange(has_schema_, count > 0)) in_.Fail("it has two schemas");
    if (Afford(count * sizeof(std::string))) footer_.columns.reserve(count);
    for (std::size_t i = 0; i < count && in_.ok(); ++i) {
      std::string_view name;
      std::int64_t children = 0;
      bool typed = false;
      in_.Struct([&](std::uint64_t id, ThriftType type) {
        typed |= id == 1;
        if (id == 4) {
          name = in_.String(type);
        } else if (id == 5) {
          children = in_.Integer(type);
        } else {
          in_.Skip(type);
        }
      });
      if (children < 0 || (i > 0 && open.empty())) {
        in_.Fail("its schema is not a tree");
        return;
      }
      if (i > 0) {  // The root's name is in no path.
        --open.back().children_left;
        path.resize(open.back().path_size);
        if (open.size() > 1) path += '.';
        path += name;
        if (children == 0 && typed && Afford(path.size())) footer_.columns.push_back(path);
      }
      if (children > 0) open.push_back({path.size(), children});
      if (open.size() > kMaxSchemaDepth + 1) {
        in_.Fail("its schema is nested too deeply", ErrorCode::kUnsupported);
      }
      while (!open.empty() && open.back().children_left == 0) open.pop_back();
    }
    if (!open.empty()) in_.Fail("its schema is not a tree");
  }

  void ReadRowGroups(ThriftType list) {
    if (footer_.row_groups != 0) in_.Fail("it has two lists of row groups");
    footer_.row_groups = in_.StructList(list);
    for (std::size_t group = 0; group < footer_.row_groups && in_.ok(); ++group) {
      in_.Struct([&](std::uint64_t id, ThriftType type) {
        if (id == 1) {
          ReadChunks(group, type);
        } else {
          in_.Skip(type);
        }
      });
    }
  }

  void ReadChunks(std::size_t group, ThriftType list) {
    const std::size_t count = in_.StructList(list);
    if (group == 0 && chunk_count_ == 0) {
      chunk_count_ = count * footer_.row_groups;
      if (Afford(chunk_count_ * sizeof(ByteRange))) footer_.chunks.reserve(chunk_count_);
    }
    if (count * footer_.row_groups != chunk_count_ || footer_.chunks.size() != group * count) {
      in_.Fail("its row groups differ in their columns");
    }
    for (std::size_t i = 0; i < count && in_.ok(); ++i) Keep(ReadChunk());
  }

  ChunkClaims ReadChunk() {
    ChunkClaims chunk;
    in_.Struct([&](std::uint64_t id, ThriftType type) {
      if (id == 1) {
        chunk.in_other_file = !in_.String(type).empty();
      } else if (id == 3) {
        in_.Expect(type == ThriftType::kStruct);
        ReadColumnMetaData(chunk);
      } else if (id >= 4 && id <= 7) {
        Claim& index = id <= 5 ? chunk.offset_index : chunk.column_index;
        (id % 2 == 0 ? index.offset : index.length) = in_.Integer(type);
      } else if (id == 8) {
        in_.Fail("its columns are encrypted", ErrorCode::kUnsupported);
      } else {
        in_.Skip(type);
      }
    });
    return chunk;
  }

  void ReadColumnMetaData(ChunkClaims& chunk) {
    chunk.described = true;
    in_.Struct([&](std::uint64_t id, ThriftType type) {
      if (id == 7) {
        chunk.pages.length = in_.Integer(type);
      } else if (id == 9 || id == 11) {
        // The first data page or the dictionary. Some writers say "none" with a zero.
        const std::int64_t offset = in_.Integer(type);
        if (offset > 0 && (chunk.pages.offset == 0 || offset < chunk.pages.offset)) {
          chunk.pages.offset = offset;
        }
      } else if (id == 14) {
        chunk.bloom_filter.offset = in_.Integer(type);
      } else if (id == 15 && type != ThriftType::kList) {  // Dremio has a list of its own there.
        chunk.bloom_filter.length = in_.Integer(type);
      } else {
        in_.Skip(type);
      }
    });
  }

  void Keep(const ChunkClaims& chunk) {
    if (chunk.in_other_file) {
      footer_.chunks.emplace_back();
      return;
    }
    if (!chunk.described) in_.Fail("a column chunk has no metadata");
    KeepExtra(chunk.column_index, footer_.column_indexes);
    KeepExtra(chunk.offset_index, footer_.offset_indexes);
    KeepExtra(chunk.bloom_filter, footer_.bloom_filters);
    has_unsized_filter_ |= chunk.bloom_filter.offset > 0 && chunk.bloom_filter.length == 0;
    footer_.chunks.push_back(Checked(chunk.pages));
  }

  void KeepExtra(Claim claim, std::vector<ByteRange>& ranges) {
    if (claim.offset <= 0) return;
    if (ranges.empty() && Afford(chunk_count_ * sizeof(ByteRange))) ranges.resize(chunk_count_);
    if (in_.ok()) ranges[footer_.chunks.size()] = Checked(claim);
  }

  // Requires: claim.offset >= 0.
  ByteRange Checked(Claim claim) {
    const ByteRange range{static_cast<std::uint64_t>(claim.offset),
                          static_cast<std::uint64_t>(claim.length)};
    if (claim.length < 0 || range.end() > place_.end()) in_.Fail("a column lies outside the file");
    return range;
  }

  // Writers before format 2.10 gave a filter no length. It ends where the next known thing begins.
  void SizeBloomFilters() {
    const auto kinds = {&footer_.chunks, &footer_.column_indexes, &footer_.offset_indexes,
                        &footer_.bloom_filters};
    std::size_t count = 2;
    for (const auto* ranges : kinds) count += ranges->size();
    if (!Afford(count * sizeof(std::uint64_t))) return;
    std::vector<std::uint64_t> starts{place_.offset, place_.end()};
    starts.reserve(count);
    for (const auto* ranges : kinds) {
      for (const ByteRange range : *ranges) starts.push_back(range.offset);
    }
    std::ranges::sort(starts);
    for (ByteRange& filter : footer_.bloom_filters) {
      if (filter.offset == 0 || filter.length != 0) continue;
      const auto next = std::ranges::upper_bound(starts, filter.offset);
      if (next != starts.end()) filter.length = *next - filter.offset;
    }
  }

  ThriftReader in_;
  const ByteRange place_;  // The footer's, which ends the file.
  std::uint64_t memory_left_;
  Footer footer_;
  std::size_t chunk_count_ = 0;  // As the first row group implies.
  bool has_schema_ = false;
  bool has_unsized_filter_ = false;
};

}  // namespace

Result<ByteRange> LocateFooter(std::span<const std::byte> tail, std::uint64_t file_size) {
  if (tail.size() < kTrailerBytes || file_size < kMagicBytes + kTrailerBytes) {
    return Error{ErrorCode::kUnsupported, "not a Parquet file: it is too short"};
  }
  const std::span<const std::byte> trailer = tail.last(kTrailerBytes);
  const std::string_view magic(reinterpret_cast<const char*>(&trailer[4]), kMagicBytes);
  if (magic == "PARE") return Error{ErrorCode::kUnsupported, "the Parquet footer is encrypted"};
  if (magic != "PAR1") {
    return Error{ErrorCode::kUnsupported, "not a Parquet file: it does not end with PAR1"};
  }
  std::uint64_t length = kTrailerBytes;
  for (unsigned i = 0; i < 4; ++i) length += static_cast<std::uint64_t>(trailer[i]) << (8 * i);
  if (length > file_size - kMagicBytes) {
    return Error{ErrorCode::kCorrupt, "the Parquet footer is longer than its file"};
  }
  if (length > kMaxFooterBytes) {
    return Error{ErrorCode::kUnsupported,
                 fmt::format("the Parquet footer takes {}, and the limit is {}", FormatSize(length),
                             FormatSize(kMaxFooterBytes))};
  }
  return ByteRange{.offset = file_size - length, .length = length};
}

Result<Footer> ParseFooter(std::span<const std::byte> bytes, std::uint64_t file_size) {
  const Result<ByteRange> place = LocateFooter(bytes, file_size);
  if (!place) return place.error();
  if (bytes.size() < place->length) {
    return Error{ErrorCode::kCorrupt, "the Parquet footer is longer than the bytes given"};
  }
  return FooterParser(bytes.last(place->length).first(place->length - kTrailerBytes), *place)
      .Parse();
}

}  // namespace ebbcache::parquet
