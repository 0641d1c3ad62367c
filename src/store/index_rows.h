// What the index's rows mean. docs/disk-format.md gives the bytes.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ebbcache/file_system.h"
#include "ebbcache/options.h"
#include "ebbcache/origin.h"

namespace ebbcache::store {

// Blocks are recorded in groups of this many consecutive numbers, a row for each group.
inline constexpr std::uint32_t kBlocksPerRow = 64;

// File ids run from 1 up to, but not including, this.
inline constexpr FileId kFileIdLimit = FileId{1} << 40U;

struct ObjectRecord {
  ObjectName name;
  std::string etag;
  std::uint64_t size = 0;
  BlockSizes blocks;
};

struct BlockRecord {
  std::uint32_t index = 0;
  std::uint32_t checksum = 0;
  std::uint64_t last_read_ms = 0;  // Since 1970, in 48 bits.
};

IndexChange PutObject(FileId file, const ObjectRecord& object);
IndexChange DeleteObject(FileId file);
// Replaces a group's row, and deletes it if there are no blocks. Requires: they are in order.
IndexChange PutBlocks(FileId file, std::uint32_t group, std::span<const BlockRecord> blocks);
IndexChange PutModel(std::uint32_t tier, std::string model);

struct IndexVisitor {
  // An object and its blocks, in order. Returning false ends the scan.
  std::function<bool(FileId, const ObjectRecord&, std::span<const BlockRecord>)> object;
  std::function<void(std::uint32_t tier, std::string_view model)> model;
  // A row that cannot be read, or that belongs to no object.
  std::function<void(std::string_view key)> stray;
};

Result<void> ReadIndex(Volume& volume, const IndexVisitor& visitor);

}  // namespace ebbcache::store
