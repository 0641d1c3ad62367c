// Fits a survival tree. Each node estimates the hazard of reuse in each bin from gaps of which many
// are censored (the Kaplan-Meier estimator, shrunk toward the node's parent). That gives the
// expected cost of every TTL, and a leaf takes the least. A gap counts in proportion to its miss
// cost, or else the many cheap blocks of a long read would decide for the few dear ones.
#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>
#include <vector>

#include "policy/tree.h"

namespace ebbcache::policy {
namespace {

constexpr std::size_t kSmallestLeaf = 16;
constexpr float kLeastGain = 0.5F;  // In Purity.

// A node's parent counts as this many of its gaps, and as this many of its periods. Gaps that
// began in one burst tend to end alike, so a node that has seen few bursts leans on its parent.
constexpr float kParentGaps = 8;
constexpr double kParentPeriods = 4;
constexpr double kPeriod = 1.0 / 16;
constexpr std::size_t kPeriods = 1024;

// Splits are judged at these few TTLs, which is quicker and less noisy than at all of them.
constexpr std::array kProbes{1.0 / 32, 1.0 / 8, 0.25, 0.5, 0.75, 1.0, 1.5};
constexpr std::size_t kSpans = kProbes.size();

// How many probes lie below a bin's gaps. Every probe is the upper edge of a bin.
constexpr auto kSpanOfBin = [] {
  std::array<std::uint8_t, kBinCount + 1> spans{};
  for (Bin bin = 0; bin <= kBinCount; ++bin) {
    spans[bin] = std::ranges::count_if(kProbes, [&](double probe) { return probe < TtlOf(bin); });
  }
  return spans;
}();

struct Row {
  Features features;
  Bin bin;               // Where the gap closed, or was censored.
  std::uint8_t outcome;  // Twice the span between probes where it did so, plus 1 if it closed.
  bool settled;          // It began a break-even or more ago, and was followed that long.
  std::uint16_t period;  // When it began, in steps of about kPeriod, modulo kPeriods.
  float position;        // How far through the bin.
  float weight;          // In proportion to its miss cost. A node's rows have a mean of 1.
};

Row RowOf(const Gap& gap, Instant now) {
  const double age = gap.state == Gap::State::kForgotten ? gap.length : gap.AgeAt(now);
  const double length = gap.state == Gap::State::kOpen ? age : gap.length;
  const Bin bin = BinOf(length);
  const int span = kSpanOfBin[bin];
  const bool closed = gap.state == Gap::State::kClosed;
  const double position = (length - LowerEdgeOf(bin)) / (TtlOf(bin) - LowerEdgeOf(bin));
  const auto period =
      static_cast<std::uint64_t>(gap.start.time_since_epoch().count()) >>
      (std::bit_width(static_cast<std::uint64_t>(std::min(gap.unit * kPeriod, 0x1p62)) | 1U) - 1);
  return {gap.features,
          bin,
          static_cast<std::uint8_t>(2 * span + (closed ? 1 : 0)),
          age >= 1,
          static_cast<std::uint16_t>(period % kPeriods),
          static_cast<float>(position),
          gap.miss_cost()};
}

void NormaliseWeights(std::span<Row> rows) {
  double sum = 0;
  for (const Row& row : rows) sum += row.weight;
  const double scale = static_cast<double>(rows.size()) / sum;
  for (Row& row : rows) row.weight = std::max(static_cast<float>(row.weight * scale), 1e-9F);
}

struct Survival {
  std::array<double, kBinCount> hazard;    // The share of gaps reaching a bin that close in it.
  std::array<double, kBinCount> position;  // How far through it they do so, on average.
};

// Where nothing has been seen, reuse is taken to be likely up to break-even, and unlikely after.
Survival BreakEvenPrior() {
  Survival prior{};
  for (Bin bin = 0; bin < kBinCount; ++bin) {
    const double rate = bin <= kBreakEvenBin ? 3 : 0.3;
    prior.hazard[bin] = 1 - std::exp(-rate * (TtlOf(bin) - LowerEdgeOf(bin)));
    prior.position[bin] = 0.5;
  }
  return prior;
}

// The chance that two of the rows began in the same period.
double Crowding(std::span<const Row> rows) {
  std::array<std::uint64_t, kPeriods> counts{};
  std::uint64_t pairs = 0;
  for (const Row& row : rows) pairs += 2 * counts[row.period]++;
  return static_cast<double>(pairs) / static_cast<double>(rows.size() * rows.size());
}

// `parent` counts as `parent_gaps`, and as `parent_share` of the gaps at risk in each bin.
Survival Estimate(std::span<const Row> rows, const Survival& parent, double parent_gaps,
                  double parent_share) {
  // By bin: first the censored gaps, then the closed.
  std::array<std::array<double, 2>, kBinCount + 1> count{};
  std::array<std::array<double, 2>, kBinCount + 1> positions{};
  for (const Row& row : rows) {
    count[row.bin][row.outcome % 2] += row.weight;
    positions[row.bin][row.outcome % 2] += row.weight * row.position;
  }
  Survival survival{};
  double at_risk = count[kBinCount][0] + count[kBinCount][1];
  for (Bin bin = kBinCount; bin-- > 0;) {
    const auto [censored, closed] = count[bin];
    at_risk += closed;
    const double weight = parent_gaps + parent_share * at_risk;
    survival.hazard[bin] = (closed + weight * parent.hazard[bin]) / (at_risk + weight);
    survival.position[bin] = (positions[bin][1] + 0.1 * parent.position[bin]) / (closed + 0.1);
    at_risk += censored;
  }
  return survival;
}

Bin CheapestBin(const Survival& survival) {
  Bin best = 0;
  double least = INFINITY;
  double open = 1;
  double hits_cost = 0;
  for (Bin bin = 0; bin < kBinCount; ++bin) {
    const double closed = open * survival.hazard[bin];
    hits_cost += closed * std::lerp(LowerEdgeOf(bin), TtlOf(bin), survival.position[bin]);
    open -= closed;
    if (const double cost = hits_cost + open * (TtlOf(bin) + 1); cost < least) {
      least = cost;
      best = bin;
    }
  }
  return best;
}

// How many rows had each outcome.
using Outcomes = std::array<float, 2 * (kSpans + 1)>;
using SpanValues = std::array<float, kSpans>;

// How many rows were at risk in each span, and how many there are.
std::pair<SpanValues, float> AtRisk(const Outcomes& outcomes) {
  SpanValues at_risk{};
  float rows = outcomes[2 * kSpans] + outcomes[2 * kSpans + 1];
  for (std::size_t span = kSpans; span-- > 0;) {
    at_risk[span] = rows + outcomes[2 * span + 1];
    rows = at_risk[span] + outcomes[2 * span];
  }
  return {at_risk, rows};
}

// The rows' count, times the mean square of what each probe saves over a miss. As in a regression
// tree, a split raises the sum of this by as much as it explains the savings.
float Purity(const Outcomes& outcomes, const SpanValues& parent_hazard) {
  const auto [at_risk, rows] = AtRisk(outcomes);
  float open = 1;
  float hits_cost = 0;
  float squares = 0;
  float lower = 0;
  for (std::size_t span = 0; span < kSpans; ++span) {
    const auto probe = static_cast<float>(kProbes[span]);
    const float closed = open * ((outcomes[2 * span + 1] + kParentGaps * parent_hazard[span]) /
                                 (at_risk[span] + kParentGaps));
    hits_cost += closed * (lower + probe) / 2;
    open -= closed;
    const float saving = 1 - hits_cost - open * (probe + 1);
    squares += saving * saving;
    lower = probe;
  }
  return rows * squares / kSpans;
}

std::optional<Tree::Node> BestSplit(std::span<const Row> rows) {
  std::vector<std::array<Outcomes, kLastCode + 1>> by_code(kFeatureCount);
  std::array<std::array<std::uint32_t, kLastCode + 1>, kFeatureCount> rows_by_code{};
  Outcomes all{};
  for (const Row& row : rows) {
    all[row.outcome] += row.weight;
    for (std::size_t f = 0; f < kFeatureCount; ++f) {
      by_code[f][row.features[f]][row.outcome] += row.weight;
      ++rows_by_code[f][row.features[f]];
    }
  }
  SpanValues hazard = AtRisk(all).first;
  for (std::size_t span = 0; span < kSpans; ++span) {
    hazard[span] = all[2 * span + 1] / std::max(hazard[span], 1.0F);
  }

  std::optional<Tree::Node> best;
  float best_purity = Purity(all, hazard) + kLeastGain;
  for (std::size_t f = 0; f < kFeatureCount; ++f) {
    Outcomes yes{};
    std::size_t count = 0;
    for (Code code = 0; code < kLastCode; ++code) {
      const Outcomes& here = by_code[f][code];
      if (rows_by_code[f][code] == 0) continue;
      if (f == kOperation) yes = {};
      count = (f == kOperation ? 0 : count) + rows_by_code[f][code];
      Outcomes no{};
      for (std::size_t i = 0; i < all.size(); ++i) {
        yes[i] += here[i];
        no[i] = std::max(all[i] - yes[i], 0.0F);
      }

      if (std::min(count, rows.size() - count) < kSmallestLeaf) continue;
      if (const float purity = Purity(yes, hazard) + Purity(no, hazard); purity > best_purity) {
        best_purity = purity;
        best = {.feature = static_cast<Feature>(f), .code = code};
      }
    }
  }
  return best;
}

void GrowNode(Tree& tree, std::size_t i, std::span<Row> rows, const Survival& parent) {
  NormaliseWeights(rows);
  const Survival survival =
      i == 1 ? Estimate(rows, parent, 2, 0)
             : Estimate(rows, parent, kParentGaps, kParentPeriods * Crowding(rows));
  const bool may_split = 2 * i < tree.nodes.size() && rows.size() >= 2 * kSmallestLeaf;
  Tree::Node& node = tree.nodes[i];
  if (const auto split = may_split ? BestSplit(rows) : std::nullopt) {
    node = *split;
    const auto holds = [&](const Row& row) { return node.Holds(row.features[node.feature]); };
    const std::span<Row> no = std::ranges::partition(rows, holds);
    GrowNode(tree, 2 * i, rows.first(rows.size() - no.size()), survival);
    GrowNode(tree, 2 * i + 1, no, survival);
    const Tree::Node& left = tree.nodes[2 * i];
    const Tree::Node& right = tree.nodes[2 * i + 1];
    if (left.leaf() && right.leaf() && left.ttl == right.ttl) node = left;
  } else {
    node.ttl = CheapestBin(survival);
  }
  node.gaps = static_cast<std::uint32_t>(rows.size());
}

}  // namespace

Tree Tree::Fit(std::span<const Gap> gaps, Instant now) {
  std::vector<Row> rows;
  rows.reserve(gaps.size());
  for (const Gap& gap : gaps) rows.push_back(RowOf(gap, now));
  Tree tree;
  tree.settled_gaps = static_cast<std::uint32_t>(std::ranges::count(rows, true, &Row::settled));
  // Young gaps cannot show what break-even's hits are worth, so it stands until enough have
  // settled.
  if (tree.settled_gaps >= std::clamp<std::size_t>(rows.size() / 32, 32, 200)) {
    GrowNode(tree, 1, rows, BreakEvenPrior());
  }
  return tree;
}

}  // namespace ebbcache::policy
