#pragma once

#include <chrono>
#include <string_view>

#include "ebbcache/result.h"
#include "ebbcache/units.h"

namespace ebbcache {

// What everything costs. One set of prices decides how long a block stays in RAM, how long it stays
// on disk, and how much to fetch. The defaults are AWS's list prices within a region.
struct Prices {
  Money per_get{0.0004 / 1000};  // A GET or a HEAD.
  Money per_list{0.005 / 1000};  // A listing or a write.
  Money per_gib{0};              // Bytes fetched from the origin.
  Rent ram_rent{0.004445};
  Rent disk_rent{0};
  Money per_hour_waited{0.04};  // Steers decisions, but nobody bills it.

  // How long a fetch is expected to take.
  Duration origin_latency = std::chrono::milliseconds(30);
  double origin_bytes_per_second = 50.0 * 1_MiB;

  // "same-region", "cross-region" or "internet".
  static Result<Prices> Named(std::string_view name);
};

}  // namespace ebbcache
