// Loads blocks from the disk tier, and believes none of them until its checksum matches.
#pragma once

#include <cstdint>
#include <deque>
#include <list>
#include <memory>
#include <vector>

#include "cache/fill.h"
#include "cache/locked.h"

namespace ebbcache::cache {

// A load that fails drops the blocks at fault, so that its readers go to the origin when they look
// again. While a read is stalled, nobody is sent to the disk.
class DiskReader {
 public:
  static constexpr std::size_t kMaxReads = 16;  // At once, each on an executor's thread.
  static constexpr std::uint64_t kLoadBytes = 1_MiB;

  explicit DiskReader(Core& core) : core_(core) {}

  // Starts fills for `blocks`, and appends them to `fills`. Requires: they are all on disk.
  void Load(Locked& lock, Version& version, BlockSpan blocks, Purpose purpose,
            std::vector<std::shared_ptr<Fill>>& fills);

  bool usable() const { return stalled_ == 0 && !resting_; }
  void Maintain(Locked& lock);

 private:
  struct Job {
    std::shared_ptr<Fill> fill;
    std::vector<std::uint32_t> checksums;
    Instant started{};
    bool stalled = false;
  };

  void Work(std::list<Job>::iterator job);
  std::list<Job>::iterator TakeNext(Locked& lock);

  Core& core_;
  std::list<Job> waiting_;
  std::list<Job> reading_;
  std::size_t stalled_ = 0;
  bool resting_ = false;  // Until the next Maintain, since the process was short of descriptors.
};

}  // namespace ebbcache::cache
