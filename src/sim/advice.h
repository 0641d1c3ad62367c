// Which cache to buy.
#pragma once

#include <optional>

#include "ebbcache/result.h"
#include "sim/findings.h"
#include "sim/simulator.h"

namespace ebbcache::sim {

// The list price of a gp3 volume.
inline constexpr Rent kVolumeRent{0.00011};

// Compares no cache, the best fixed RAM cache, elastic RAM and, given its rent, a fixed disk behind
// elastic RAM. It recommends the one whose bill and waiting add up to least, in dollars a month.
// Fails if the window has no length to scale from.
Result<Findings> Advise(Simulator& simulator, Rent ram_rent, std::optional<Rent> disk_rent);

}  // namespace ebbcache::sim
