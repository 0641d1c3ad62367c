// Which cache to buy.
#pragma once

#include <optional>
#include <string>

#include "ebbcache/result.h"
#include "sim/findings.h"
#include "sim/simulator.h"

namespace ebbcache::sim {

// The list price of a gp3 volume.
inline constexpr Rent kVolumeRent{0.00011};

struct AdviceOptions {
  Rent ram_rent{};
  std::optional<Rent> disk_rent{};  // Without it, no disk is tried.
  std::string eviction{};           // If not empty, no other is tried.
  std::string model_file{};         // Where Conditions::model came from.
};

// Compares no cache, the best fixed RAM cache, elastic RAM and, given its rent, a fixed disk behind
// elastic RAM. It recommends the one whose bill and waiting add up to least, in dollars a month.
// It is true to the server only under Conditions::whole_pages. Fails if the window has no length to
// scale from.
Result<Findings> Advise(Simulator& simulator, const AdviceOptions& options);

}  // namespace ebbcache::sim
