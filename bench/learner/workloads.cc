// What `learned` costs on generated workloads: with costs and operations, and when reuse shifts.
#include "support/workloads.h"

#include <fmt/format.h>

#include <array>
#include <string_view>

namespace ebbcache::testing {
namespace {

void ShowCostAwareness() {
  const Workload reads = CostsAndOperations(200'000, 1);
  fmt::print("| Policy | Bill over opt | Miss rate: cheapest third | Middle | Dearest |\n");
  fmt::print("|---|---|---|---|---|\n");
  const auto show = [&](std::string_view name, const char* rental, bool hide) {
    BilledTier cache(
        {.rent = kUnitRent, .rental = rental, .learner = {.hide_cost_and_operation = hide}});
    std::array<double, 3> count{};
    std::array<double, 3> misses{};
    for (const policy::Access& access : reads) {
      const auto third = static_cast<std::size_t>(1.5 * std::log10(access.miss_cost.usd * 10));
      count.at(third) += 1;
      misses.at(third) += cache.Read(access) ? 0 : 1;
    }
    fmt::print("| {} | {:.3f}x | {:.3f} | {:.3f} | {:.3f} |\n", name,
               cache.bill() / OptimalBill(reads), misses[0] / count[0], misses[1] / count[1],
               misses[2] / count[2]);
  };
  show("learned", "learned", false);
  show("learned, cost and operation hidden", "learned", true);
  show("breakeven", "breakeven", false);
}

void ShowBills(std::string_view name, const Workload& unordered) {
  const Workload reads = InTimeOrder(unordered);
  const double optimal = OptimalBill(reads);
  BilledTier small({.rent = kUnitRent, .rental = "learned", .learner = {.history_bytes = 256_KiB}});
  fmt::print("| {} | {:.3f}x | {:.3f}x | {:.3f}x |\n", name,
             BilledTier("breakeven").Play(reads) / optimal,
             BilledTier("learned").Play(reads) / optimal, small.Play(reads) / optimal);
}

// Phases of 100,000 reads, in which pages are read by turns once, or ten times `gap` apart.
Workload Shifting(int phases, double phase_seconds, double gap) {
  Workload reads;
  for (int phase = 0; phase < phases; ++phase) {
    const int times = phase % 2 == 0 ? 1 : 10;
    AddPages(reads, 100'000 / times, phase * phase_seconds, (phase + 1) * phase_seconds, times,
             gap);
  }
  return reads;
}

void ShowShifts() {
  fmt::print("\n| Bill over opt | breakeven | learned | learned, 256 KiB of history |\n");
  fmt::print("|---|---|---|---|\n");
  ShowBills("Scan, then reuse at 0.01", Shifting(2, 100, 0.01));
  ShowBills("Scan, then reuse at 0.5", Shifting(2, 100, 0.5));
  ShowBills("By turns, every 100 break-evens", Shifting(10, 100, 0.1));
  ShowBills("By turns, every 2 break-evens", Shifting(10, 2, 0.1));
  for (const double rate : {1e3, 1e4, 1e5}) {
    ShowBills(fmt::format("Zipf, {} reads a break-even", rate),
              ZipfReads(2'000'000, 500'000, rate, 1));
  }
}

}  // namespace
}  // namespace ebbcache::testing

int main() {  // NOLINT(bugprone-exception-escape)
  ebbcache::testing::ShowCostAwareness();
  ebbcache::testing::ShowShifts();
}
