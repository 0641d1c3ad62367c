#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <vector>

namespace ebbcache::bench {

// The median of `measure(contender, round)` for each contender. They take turns, since a virtual
// machine's cores move nearer and further apart.
inline std::vector<double> MediansOfTurns(
    std::size_t contenders, const std::function<double(std::size_t, std::size_t)>& measure) {
  constexpr std::size_t kRounds = 9;
  std::vector<std::vector<double>> figures(contenders);
  for (std::size_t round = 0; round < kRounds; ++round) {
    for (std::size_t i = 0; i < contenders; ++i) figures[i].push_back(measure(i, round));
  }
  std::vector<double> medians;
  for (std::vector<double>& rounds : figures) {
    std::ranges::sort(rounds);
    medians.push_back(rounds[kRounds / 2]);
  }
  return medians;
}

}  // namespace ebbcache::bench
