// The CPU time and memory that a Tier's bookkeeping takes.
#include <fmt/format.h>
#include <malloc.h>

#include <ctime>
#include <functional>

#include "support/workloads.h"

namespace ebbcache::testing {
namespace {

double CpuNanoseconds(const std::function<void()>& work) {
  const std::clock_t start = std::clock();
  work();
  return static_cast<double>(std::clock() - start) * 1e9 / CLOCKS_PER_SEC;
}

double HeapBytes() {
  const auto heap = mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd);
}

// Inserts `pages`, touches them at random with prefetching, and evicts them. Training is timed
// apart.
void ShowSpeed(policy::TierOptions options, std::uint32_t pages) {
  constexpr int kTouches = 10'000'000;
  double training = 0;
  double longest_fit = 0;
  options.learner.post = [&](const std::function<void()>& job) {
    const double fit = CpuNanoseconds(job);
    training += fit;
    longest_fit = std::max(longest_fit, fit);
  };
  const double heap_before = HeapBytes();
  policy::Tier tier = *policy::Tier::Create(options);
  policy::Access access = PageRead(0, 0);
  const auto next = [&](std::uint64_t key) -> const policy::Access& {
    access.key = key;
    access.now += std::chrono::microseconds(1);
    return access;
  };
  const double inserting = CpuNanoseconds([&] {
    for (std::uint32_t page = 0; page < pages; ++page) tier.Insert(next(page));
  });
  const double insert_training = std::exchange(training, 0);
  std::minstd_rand random(pages);
  const double touching = CpuNanoseconds([&] {
    std::array<policy::Slot, 8> ahead{};
    for (int i = 0; i < kTouches; ++i) {
      policy::Slot& page = ahead[i % ahead.size()];
      tier.Touch(page, next(page));
      page = static_cast<policy::Slot>(random() % pages);
      tier.Prefetch(page, page);
    }
  });
  const double bytes = HeapBytes() - heap_before;
  const double removing = CpuNanoseconds([&] {
    while (tier.PopVictim(UINT64_MAX, access.now)) continue;
  });
  fmt::print("| {} | {} | {} | {:.0f} | {:.0f} | {:.0f} | {:.0f} | {:.1f} | {:.1f} |\n",
             options.rent == Rent{} ? "no rent" : options.rental, options.eviction, pages,
             (inserting - insert_training) / pages, (touching - training) / kTouches,
             removing / pages, training / kTouches, longest_fit / 1e6, bytes / pages);
}

}  // namespace
}  // namespace ebbcache::testing

int main() {  // NOLINT(bugprone-exception-escape)
  using ebbcache::testing::kUnitRent;
  using ebbcache::testing::ShowSpeed;
  fmt::print(
      "| Rental | Eviction | Pages | Insert, ns | Touch, ns | Evict, ns | Training, ns a touch "
      "| Longest fit, ms | Bytes a page |\n|---|---|---|---|---|---|---|---|---|\n");
  ShowSpeed({}, 10'000'000);
  for (const char* eviction : {"lru", "s3fifo", "gdsf"}) ShowSpeed({.eviction = eviction}, 100'000);
  for (const char* rental : {"breakeven", "learned"}) {
    ShowSpeed({.rent = kUnitRent, .rental = rental}, 100'000);
  }
}
