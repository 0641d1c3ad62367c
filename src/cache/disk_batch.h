// One round of changes to the sparse files, planned under the lock and carried out without it.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "cache/fill.h"

namespace ebbcache::cache {

// A last-read time as the index keeps it.
inline std::uint64_t MillisecondsOf(Instant time) {
  return std::chrono::duration_cast<std::chrono::milliseconds>(time.time_since_epoch()).count();
}

struct DiskBatch {
  struct Free {
    std::shared_ptr<Version> version;
    std::vector<BlockSpan> punches;  // None to remove the file.
    bool failed = false;
  };
  struct Write {
    std::shared_ptr<Fill> fill;
    BlockSpan blocks;
    std::vector<std::uint32_t> checksums{};  // Empty unless it was written.
  };

  std::vector<std::shared_ptr<Fill>> fills;
  std::vector<Free> frees;
  std::vector<Write> writes;
  std::uint64_t limit = 0;  // No write may take the files' allocation past this.

  std::uint64_t punched = 0;
  std::optional<Error> failure;  // The first. Writing stops there, but freeing does not.

  // Frees, then writes, keeping `allocated` and each version's share of it up to date.
  void Apply(Volume& volume, std::atomic<std::uint64_t>& allocated);
};

// Records that the volume says a version's file now takes `bytes`.
void SetAllocated(Version& version, std::uint64_t bytes, std::atomic<std::uint64_t>& total);

}  // namespace ebbcache::cache
