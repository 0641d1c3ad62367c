// The `learned` rental policy.
#pragma once

#include <memory>

#include "policy/rental.h"

namespace ebbcache::policy {

// It falls back on break-even, or on `randomized`, while their shadow bills are the lower.
std::unique_ptr<Rental> MakeLearner(const TierOptions& options, std::unique_ptr<Rental> randomized);

}  // namespace ebbcache::policy
