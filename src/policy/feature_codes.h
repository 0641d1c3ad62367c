// What the learned policy knows about an access, and the TTLs that it chooses from.
//
// Gaps and TTLs are measured in break-even TTLs, so that a miss costs 1 and rent costs its length.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <string_view>

namespace ebbcache::policy {

enum Feature : std::uint8_t {
  kSize,
  kMissCost,
  kBreakEven,
  kOperation,
  kRecentReads,
  kLastGap,
  kGapBefore,
  kMeanGap,
  kFeatureCount,
};

struct FeatureInfo {
  std::string_view name;
  std::string_view meaning;
  int least_exponent;  // Values up to 2 to this power share code 0.
};

// Saved models depend on this table, and on the codes and bins below.
inline constexpr std::array<FeatureInfo, kFeatureCount> kFeatures{{
    {"size", "bytes", 3},
    {"miss_cost", "dollars", -25},
    {"break_even", "seconds: miss_cost / (size x rent)", -6},
    {"operation", "0 range, 1 footer, 2 whole object, 3 declared, 4 read-ahead, up to 15", 0},
    {"recent_reads", "of this page, this one included, each fading by e in 8 break-evens", -1},
    {"last_gap", "since the page's last read, in break-evens; infinite if none", -16},
    {"gap_before", "the gap before that one; likewise", -16},
    {"mean_gap", "a moving mean of its gaps, each counted as at most 2; likewise", -16},
}};

// A number rounded up to one of four steps in each doubling. An operation is its own code.
using Code = std::uint8_t;
inline constexpr Code kLastCode = 127;
inline constexpr Code kLastOperation = 15;
using Features = std::array<Code, kFeatureCount>;

constexpr std::int64_t FirstStep(Feature feature) {
  return (1023 + kFeatures[feature].least_exponent) * 4;
}

// For a code below kLastCode, Encode(f, value) <= code exactly when value <= Decode(f, code).
constexpr Code Encode(Feature feature, double value) {
  const std::int64_t step = ((std::bit_cast<std::int64_t>(value) - 1) >> 50) + 1;
  return static_cast<Code>(std::clamp<std::int64_t>(step - FirstStep(feature), 0, kLastCode));
}
constexpr double Decode(Feature feature, int code) {
  return std::bit_cast<double>((code + FirstStep(feature)) << 50);
}

// Gaps fall in bins, whose upper edges are the TTLs: doublings from 1/4096 to 1/16, and then every
// code up to 2. Longer gaps are in bin kBinCount.
using Bin = std::uint8_t;
inline constexpr Bin kBinCount = 29;
inline constexpr Bin kBreakEvenBin = 24;

constexpr Bin BinOf(double gap) {
  const int code = Encode(kLastGap, gap);
  return static_cast<Bin>(std::clamp<int>(std::max((code - 13) / 4, code - 40), 0, kBinCount));
}
constexpr double TtlOf(Bin bin) { return Decode(kLastGap, std::min(16 + 4 * bin, 40 + bin)); }
constexpr double LowerEdgeOf(Bin bin) { return bin == 0 ? 0 : TtlOf(bin - 1); }
static_assert(TtlOf(kBreakEvenBin) == 1 && BinOf(1) == kBreakEvenBin && TtlOf(kBinCount - 1) == 2);

}  // namespace ebbcache::policy
