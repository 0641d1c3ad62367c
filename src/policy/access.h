// What the policies are told about a read.
#pragma once

#include <algorithm>
#include <cstdint>

#include "ebbcache/units.h"

namespace ebbcache::policy {

// Names a resident page. Slots are small, dense and reused.
using Slot = std::uint32_t;
inline constexpr Slot kNoSlot = UINT32_MAX;

struct Access {
  std::uint64_t key = 0;  // The same for every access to a page, resident or not.
  std::uint64_t size = 0;
  Money miss_cost;
  std::uint8_t operation = 0;  // An Operation, or a trace's own. All from 15 up are one type.
  Instant now;                 // An instant earlier than one already seen is taken as that one.
  // Nobody has asked for the page yet. Until it is touched, it is evicted before all others.
  bool speculative = false;
  bool block = false;  // One of an object's, which reads take several at a time.
};

// The idle time, in nanoseconds, after which the page's rent equals a miss. Requires: rent > 0.
constexpr double BreakEvenNanoseconds(const Access& access, Rent rent) {
  const auto size = static_cast<double>(std::max<std::uint64_t>(access.size, 1));
  return std::max(0.0, access.miss_cost.usd) * (3600e9 * 1_GiB) / (size * rent.usd_per_gib_hour);
}

}  // namespace ebbcache::policy
