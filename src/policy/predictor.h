// A tree in the form that is quickest to ask.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "policy/tree.h"

namespace ebbcache::policy {

// For each value of each feature, the set of leaves that it leaves possible. The one leaf in all of
// an access's sets is the tree's answer, found with no branch and no chain of loads (QuickScorer:
// Lucchese et al., SIGIR 2015). Takes 8 KiB.
class Predictor {
 public:
  explicit Predictor(const Tree& tree = {}) {
    for (auto& by_code : possible_) by_code.fill(~Leaves{0});
    Add(tree, 1, 0, kLeaves);
  }

  Bin Predict(const Features& features) const {
    Leaves leaves = ~Leaves{0};
    for (std::size_t f = 0; f < kFeatureCount; ++f) leaves &= possible_[f][features[f]];
    return ttls_[std::countr_zero(leaves)];
  }

 private:
  using Leaves = std::uint64_t;
  static constexpr unsigned kLeaves = 1U << Tree::kDepth;
  static_assert(kLeaves <= 64);

  // In a full tree, node `i` would lead to `count` leaves from `first`.
  void Add(const Tree& tree, std::size_t i, unsigned first, unsigned count) {
    const Tree::Node& node = tree.nodes[i];
    if (node.leaf()) {
      std::fill_n(&ttls_[first], count, node.ttl);
      return;
    }
    const unsigned half = count / 2;
    const Leaves yes = ((Leaves{1} << half) - 1) << first;
    for (Code code = 0; code <= kLastCode; ++code) {
      possible_[node.feature][code] &= ~(node.Holds(code) ? yes << half : yes);
    }
    Add(tree, 2 * i, first, half);
    Add(tree, 2 * i + 1, first + half, half);
  }

  std::array<std::array<Leaves, kLastCode + 1>, kFeatureCount> possible_;
  std::array<Bin, kLeaves> ttls_{};
};

}  // namespace ebbcache::policy
