// Scores `learned` on the second half of real traces, against the optimum and two baselines.
//
//   learner_score FOLDER [SEED]
//
// FOLDER holds TRACE.csv.zst files and second-half.csv, whose columns are trace, rent, opt,
// breakeven, randomized, paper_best and static_best. A miss costs 1.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>
#include <string>
#include <vector>

#include "base/check.h"
#include "sim/simulator.h"

namespace ebbcache {
namespace {

struct Baselines {
  Rent rent;
  double opt = 0;
  double breakeven = 0;
  double randomized = 0;
  double paper_best = 0;
  double static_best = 0;
};

// Break-even is close to the optimum on these, so ratios of waste would say little.
bool IsPeriodic(const std::string& trace) {
  return trace == "tencent_25155" || trace == "alibaba_821";
}

Result<std::map<std::string, std::vector<Baselines>>> ReadBaselines(const std::string& path) {
  std::ifstream file(path);
  std::string line;
  if (!std::getline(file, line)) return Error{ErrorCode::kNotFound, "cannot read " + path};
  std::map<std::string, std::vector<Baselines>> by_trace;
  while (std::getline(file, line)) {
    std::ranges::replace(line, ',', ' ');
    std::string trace;
    Baselines row;
    if (!(std::istringstream(line) >> trace >> row.rent.usd_per_gib_hour >> row.opt >>
          row.breakeven >> row.randomized >> row.paper_best >> row.static_best)) {
      return Error{ErrorCode::kInvalidArgument, fmt::format("{} has a bad row: {}", path, line)};
    }
    by_trace[trace].push_back(row);
  }
  return by_trace;
}

Result<void> Score(const std::filesystem::path& folder, std::uint64_t seed) {
  const auto by_trace = ReadBaselines(folder / "second-half.csv");
  EBB_TRY(by_trace);
  const sim::Candidate learned = *sim::Candidate::Parse("learned");
  double paper_score = 1;
  double static_score = 1;
  int scored = 0;
  double worst = 0;
  fmt::print("| Trace | Rent | Cost | Over opt | Over paper_best | Over static_best |\n");
  fmt::print("|---|---|---|---|---|---|\n");
  for (const auto& [name, rows] : *by_trace) {
    const auto trace = trace::Trace::Open({folder / (name + ".csv.zst")}, {}, {});
    EBB_TRY(trace);
    sim::Simulator simulator(*trace, {.miss_cost = Money{1},
                                      .window = {.from_request = trace->summary().requests / 2},
                                      .seed = seed});
    double waste = 0;
    double paper_waste = 0;
    double static_waste = 0;
    for (const Baselines& row : rows) {
      const auto outcomes = simulator.Run({learned.WithRent(row.rent)});
      EBB_TRY(outcomes);
      const double cost = outcomes->front().total().usd;
      const auto over = [&](double other) { return 100 * (cost / other - 1); };
      fmt::print("| {} | {:.0f} | {:.0f} | {:+.1f}% | {:+.1f}% | {:+.1f}% |\n", name,
                 row.rent.usd_per_gib_hour, cost, over(row.opt), over(row.paper_best),
                 over(row.static_best));
      worst = std::max(worst, cost / row.paper_best);
      waste += cost / row.opt - 1;
      paper_waste += row.paper_best / row.opt - 1;
      static_waste += row.static_best / row.opt - 1;
    }
    if (IsPeriodic(name)) continue;
    paper_score *= paper_waste / waste;
    static_score *= static_waste / waste;
    ++scored;
  }
  fmt::print(
      "\nScore: {:.2f}x paper_best, {:.2f}x static_best; worst row {:+.1f}% over paper_best\n",
      std::pow(paper_score, 1.0 / scored), std::pow(static_score, 1.0 / scored), 100 * (worst - 1));
  return {};
}

}  // namespace
}  // namespace ebbcache

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  if (argc < 2) {
    fmt::print("Skipped: run `learner_score FOLDER [SEED]` to score real traces.\n");
    return 0;
  }
  const auto scored = ebbcache::Score(argv[1], argc > 2 ? std::stoull(argv[2]) : 1);
  if (!scored) fmt::print(stderr, "{}\n", scored.error().message);
  return scored ? 0 : 1;
}
