// Declarations: warming, and leases. All of these block.
#pragma once

#include <memory>
#include <vector>

#include "cache/catalog.h"

namespace ebbcache::cache {

// A declaration, once the version and its footer are known.
struct Declared {
  std::shared_ptr<const ObjectInfo> info;
  std::shared_ptr<Version> version;
  std::vector<ByteRange> ranges;  // Sorted and merged.
  std::vector<BlockSpan> blocks;  // Likewise.
  WarmReport footer;              // What it took to read the footer.
};

// A Lease's hold on the disk tier.
class Pin {
 public:
  // Requires: the disk tier has pinned the blocks.
  Pin(Core& core, Declared declared) : core_(core), declared_(std::move(declared)) {}
  Pin(const Pin&) = delete;
  Pin& operator=(const Pin&) = delete;
  ~Pin();

  Core& core() const { return core_; }
  const Declared& declared() const { return declared_; }

 private:
  Core& core_;
  const Declared declared_;
};

Result<WarmReport> Warm(Core& core, const Declaration& declaration, bool dry_run);
Result<std::shared_ptr<Pin>> Declare(Core& core, const Declaration& declaration);

}  // namespace ebbcache::cache
