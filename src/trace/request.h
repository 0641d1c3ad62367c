// One row of a trace, and what is known of them all.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>

#include "ebbcache/units.h"

namespace ebbcache::trace {

// No size, offset or object in a trace may be larger.
inline constexpr std::uint64_t kMaxBytes = 1ULL << 45U;

// Operations are numbered as the Operation enum, then by a trace's own words, and last as this.
inline constexpr std::uint8_t kOtherOperation = 15;

struct Request {
  Instant time;
  std::uint64_t key = 0;   // A hash of the name.
  std::uint64_t size = 0;  // Never 0.
  // If `has_offset`, the request reads `size` bytes from `offset`, within `object_size`.
  std::uint64_t offset = 0;
  std::uint64_t object_size = 0;
  Money cost;  // What a miss costs, if `has_cost`.
  std::uint8_t operation = 0;
  bool has_offset = false;  // The same for every request of a trace.
  bool has_cost = false;
  bool partial = false;  // Whether the trace says, other than by offsets, that this is a range.
};

// Takes the next requests. The span lasts for the call.
using Consumer = std::function<void(std::span<const Request>)>;

struct Summary {
  std::uint64_t requests = 0;
  std::uint64_t bytes = 0;
  Instant first = Instant::max();
  Instant last = Instant::min();
  bool has_offsets = false;
  bool has_costs = false;
  bool lacks_object_sizes = false;  // Some rows give an offset and no object size.
  std::uint64_t out_of_order = 0;   // Rows that are earlier than a row above them.
  // Every row that was skipped or interpreted: what was done, and how many times.
  std::map<std::string, std::uint64_t, std::less<>> notes;
  std::map<std::uint8_t, std::string> operations;  // The words of the `op` column.
};

// A key that depends on both, with its bits well spread.
constexpr std::uint64_t CombineKeys(std::uint64_t a, std::uint64_t b) {
  const auto spread = [](std::uint64_t x) {  // SplitMix64's finalizer.
    x = (x ^ (x >> 30U)) * 0xbf58476d1ce4e5b9ULL;
    x = (x ^ (x >> 27U)) * 0x94d049bb133111ebULL;
    return x ^ (x >> 31U);
  };
  return spread(spread(a) + b * 0x9e3779b97f4a7c15ULL);
}

}  // namespace ebbcache::trace
