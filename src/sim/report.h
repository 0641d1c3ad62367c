// One HTML page that needs no network.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ebbcache/result.h"
#include "sim/findings.h"
#include "sim/simulator.h"

namespace ebbcache::sim {

// The findings, and four charts of `policies`: cost against capacity, miss rate against mean size,
// size over time, and savings as rent rises. It adds what a comparison lacks: fixed GDSF, the
// optimum, and `learned` if no policy is elastic. Costs include waiting, and are for the findings'
// period. `rent` is the policies'.
Result<std::string> Report(Simulator& simulator, const std::string& title, const Findings& findings,
                           std::vector<Candidate> policies, Rent rent);

}  // namespace ebbcache::sim
