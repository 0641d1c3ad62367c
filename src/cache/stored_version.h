#pragma once

#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "cache/catalog.h"
#include "store/index_rows.h"

namespace ebbcache::cache {

// The version that an object's rows describe, with an entry that does not yet point back at it.
// Null if they make no sense, or name no block.
inline std::shared_ptr<Version> StoredVersion(FileId id, const store::ObjectRecord& object,
                                              std::span<const store::BlockRecord> records) {
  if (records.empty() || !policy::Validate(object.blocks) ||
      object.size > policy::BlockLayout::kMaxObjectBytes) {
    return nullptr;
  }
  const policy::BlockLayout layout(object.size, object.blocks);
  if (records.back().index >= layout.count()) return nullptr;
  auto version = std::make_shared<Version>(id, std::make_shared<Entry>(NameView::Of(object.name)),
                                           object.etag, layout);
  version->recorded = true;
  version->disk_blocks = static_cast<std::uint32_t>(records.size());
  std::vector<Block> blocks;
  blocks.reserve(records.size());
  for (const store::BlockRecord& record : records) {
    Block& block = blocks.emplace_back(Block{.index = record.index, .checksum = record.checksum});
    block.last_read_ms = record.last_read_ms;
    block.disk = OnDisk::kYes;
  }
  version->blocks.Adopt(std::move(blocks));
  return version;
}

}  // namespace ebbcache::cache
