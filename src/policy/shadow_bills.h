// What the tree and the simpler policies would each have paid for the same accesses.
#pragma once

#include <algorithm>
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

  // As of the last Settle. The first wins a tie.
  Policy cheapest() const { return cheapest_; }

  // Times are in break-evens, `ttl` is the tree's, and `weight` is the miss cost over the mean.
  void Open(double ttl, double weight) { Add(ttl + 1, 2, kRatio, weight); }
  void Close(double ttl, double gap, double weight) {
    // A product, as a branch on whether it hit would often guess wrong.
    const auto refund = [gap](double kept_for, double miss) {
      return static_cast<double>(gap <= kept_for) * (kept_for + miss - gap);
    };
    Add(refund(ttl, 1), refund(1, 1), kRatio * refund(1, 0), -weight);
  }
  // Takes back Open, for a gap whose end will never be known.
  void Cancel(double ttl, double weight) { Open(ttl, -weight); }

  // Restores the invariant, after all that one access opened and closed.
  void Settle() {
    const double least = std::min({tree_, break_even_, randomized_});
    const Policy simpler = break_even_ == least ? kBreakEven : kRandomized;
    cheapest_ = tree_ == least ? kTree : simpler;
    for (double* excess : {&tree_, &break_even_, &randomized_}) {
      *excess = std::min(*excess - least, kMemory);
    }
  }

 private:
  // Randomized is expected to pay this multiple of the optimum, for any gap.
  static constexpr double kRatio = std::numbers::e / (std::numbers::e - 1);

  void Add(double tree, double break_even, double randomized, double weight) {
    tree_ += tree * weight;
    break_even_ += break_even * weight;
    randomized_ += randomized * weight;
  }

  double tree_ = 0;
  double break_even_ = 0;
  double randomized_ = kMemory;
  Policy cheapest_ = kTree;
};

}  // namespace ebbcache::policy
