// The learned policy's model: a shallow decision tree from features to a TTL.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "ebbcache/result.h"
#include "policy/feature_codes.h"
#include "policy/gap_log.h"

namespace ebbcache::policy {

// The root is node 1, and node i leads to 2i if its test holds, or else to 2i + 1. A new tree is
// one leaf, with the break-even TTL.
struct Tree {
  static constexpr int kDepth = 6;

  struct Node {
    bool leaf() const { return feature == kFeatureCount; }
    // An operation is tested for equality, and a number for being at most the code.
    bool Holds(Code value) const { return feature == kOperation ? value == code : value <= code; }

    Feature feature = kFeatureCount;
    Code code = 0;
    Bin ttl = kBreakEvenBin;
    std::uint32_t gaps = 0;  // How many sampled gaps reached it.
  };

  // The tree of least expected cost for `gaps`, as they stand at `now`.
  static Tree Fit(std::span<const Gap> gaps, Instant now);
  // Fails with kCorrupt, or for a newer format with kUnsupported.
  static Result<Tree> Parse(std::string_view saved);
  std::string Save() const;

  std::array<Node, 2U << kDepth> nodes{};
  std::uint32_t settled_gaps = 0;  // How many of its gaps had begun a break-even or more before.
};

}  // namespace ebbcache::policy
