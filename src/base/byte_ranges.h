#pragma once

#include <algorithm>
#include <vector>

#include "ebbcache/units.h"

namespace ebbcache {

// The same bytes, as sorted ranges that are not empty and do not touch.
inline std::vector<ByteRange> MergedRanges(std::vector<ByteRange> ranges) {
  std::ranges::sort(ranges, {}, &ByteRange::offset);
  std::vector<ByteRange> merged;
  for (const ByteRange range : ranges) {
    if (range.length == 0) continue;
    if (merged.empty() || merged.back().end() < range.offset) merged.push_back(range);
    merged.back().length = std::max(merged.back().end(), range.end()) - merged.back().offset;
  }
  return merged;
}

}  // namespace ebbcache
