// Three ways to keep ranges of objects on a disk, compared.
#pragma once

#include <cstdint>

#include "ebbcache/options.h"
#include "ebbcache/result.h"
#include "trace/trace.h"

namespace ebbcache::sim {

struct LayoutUse {
  std::uint64_t gets = 0;
  std::uint64_t fetched_bytes = 0;
  std::uint64_t disk_bytes = 0;  // In pages of 4 KiB.
  std::uint64_t inodes = 0;
};

struct LayoutComparison {
  LayoutUse no_cache;
  LayoutUse whole_objects;
  LayoutUse file_per_range;  // A hit needs the very same range.
  LayoutUse sparse_files;    // The server's blocks and fetch plans.
};

// Over the whole trace, each keeping all that it fetches. Takes about 15 bytes for each distinct
// range and block. Requires: the trace has offsets.
Result<LayoutComparison> CompareLayouts(const trace::Trace& trace, const BlockSizes& blocks);

}  // namespace ebbcache::sim
