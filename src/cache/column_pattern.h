// Infers which Parquet columns a client is reading from the ranges that it asks for.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cache/footer_reader.h"

namespace ebbcache::cache {

// The leaves of a schema by name. Files with the same leaves share one.
class Schema {
 public:
  explicit Schema(std::vector<std::string> names);

  const std::vector<std::string>& names() const { return names_; }
  std::optional<std::uint32_t> Find(std::string_view name) const;

 private:
  const std::vector<std::string> names_;
  boost::unordered_flat_map<std::string_view, std::uint32_t, std::hash<std::string_view>> numbers_;
};

// Neighbouring column chunks of one row group that were read at once.
struct ChunkRun {
  std::uint32_t group;
  std::uint32_t first;  // Columns, both included.
  std::uint32_t last;
};

// Where one file keeps each column chunk.
class ChunkMap {
 public:
  // Shares `recent` if it has the same leaves.
  ChunkMap(LocatedFooter located, const std::shared_ptr<const Schema>& recent);

  // The chunks that `range` reads, by row group. None unless it starts where a chunk does.
  std::vector<ChunkRun> RunsOf(ByteRange range) const;
  ByteRange Bytes(ChunkRun run) const;

  const std::shared_ptr<const Schema>& schema() const { return schema_; }
  std::uint32_t groups() const { return groups_; }
  ByteRange footer() const { return footer_; }
  std::uint64_t MemoryBytes() const { return memory_bytes_; }

 private:
  std::shared_ptr<const Schema> schema_;
  std::uint32_t groups_;
  ByteRange footer_;
  std::vector<ByteRange> chunks_;
  std::vector<std::uint32_t> by_offset_;
  std::uint64_t memory_bytes_;
};

// A client that reads across columns certainly wants the first and the last. Those between may be
// only a gap that it chose to bridge, so they are expected again only where they take about as few
// bytes. A run that stops recurring is forgotten.
class ColumnPattern {
 public:
  // The client has begun on another row group.
  void NoteGroup();
  // Returns whether the run begins with a column that was expected.
  bool Learn(const ChunkMap& map, ChunkRun run);
  // The ranges that the client will probably ask for in a row group.
  std::vector<ByteRange> Predict(const ChunkMap& map, std::uint32_t group) const;

 private:
  struct Run {
    std::string first;
    std::string last;
    std::uint64_t most_bytes = 0;  // That the client has read it at.
    bool split = false;            // The client has also stopped short of its end.

    float read = 1;  // In how many of the row groups since it was first seen, recent ones most.
    float groups = 1;

    bool expected() const { return 2 * read >= groups; }
  };

  void Add(const ChunkMap& map, ChunkRun run);

  std::vector<Run> runs_;
};

}  // namespace ebbcache::cache
