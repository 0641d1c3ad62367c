// What the tree and the simpler policies would each have paid for the same accesses.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <numbers>

namespace ebbcache::policy {

// A gap is billed when it opens, as if it ended in a miss, and refunded if it closes within the
// TTL. So the bills need no timers, and are exact for every gap that has closed or outlived them.
//
// Invariant: each bill is kept as its excess over the cheapest, up to kMemory. So however well a
// policy has done, another takes over once it has done that much better.
class ShadowBills {
 public:
  enum Policy : std::uint8_t { kTree, kBreakEven, kRandomized };
  static constexpr double kMemory = 2048;  // In mean miss costs.

  Policy cheapest() const {
    return static_cast<Policy>(std::ranges::min_element(excess_) - excess_.begin());
  }

  // Times are in break-evens, `ttl` is the tree's, and `weight` is the miss cost over the mean.
  void Open(double ttl, double weight) { Add({ttl + 1, 2, kRatio}, weight); }
  void Close(double ttl, double gap, double weight) {
    Add({gap <= ttl ? ttl + 1 - gap : 0, gap <= 1 ? 2 - gap : 0, kRatio * std::max(1 - gap, 0.0)},
        -weight);
  }
  // Takes back Open, for a gap whose end will never be known.
  void Cancel(double ttl, double weight) { Open(ttl, -weight); }

  // Restores the invariant, after all that one access opened and closed.
  void Settle() {
    const double least = std::ranges::min(excess_);
    for (double& excess : excess_) excess = std::min(excess - least, kMemory);
  }

 private:
  // Randomized is expected to pay this multiple of the optimum, for any gap.
  static constexpr double kRatio = std::numbers::e / (std::numbers::e - 1);

  void Add(const std::array<double, 3>& charges, double weight) {
    for (std::size_t i = 0; i < charges.size(); ++i) excess_[i] += charges[i] * weight;
  }

  std::array<double, 3> excess_{0, 0, kMemory};
};

}  // namespace ebbcache::policy
