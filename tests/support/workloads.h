// Generated access patterns, and what they cost through a Tier.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <random>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/text.h"
#include "policy/tier.h"

namespace ebbcache::testing {

// At this rent, a page of kPageBytes whose miss costs 1 breaks even in one second.
inline constexpr std::uint64_t kPageBytes = 16_KiB;
inline constexpr Rent kUnitRent{3600.0 * 1_GiB / kPageBytes};

inline Instant AtSecond(double seconds) { return Instant(Duration(std::llround(seconds * 1e9))); }

inline policy::Access PageRead(std::uint64_t key, double seconds) {
  return {.key = key, .size = kPageBytes, .miss_cost = {1}, .now = AtSecond(seconds)};
}

using Workload = std::vector<policy::Access>;

inline Workload InTimeOrder(Workload reads) {
  std::ranges::stable_sort(reads, {}, &policy::Access::now);
  return reads;
}

// Adds `pages` new pages, evenly from second `from` to `to`. Each is read `times`, `gap` apart.
inline void AddPages(Workload& reads, int pages, double from, double to, int times, double gap) {
  for (int page = 0; page < pages; ++page) {
    const std::uint64_t key = reads.size();
    for (int i = 0; i < times; ++i) {
      reads.push_back(PageRead(key, from + (to - from) * page / pages + gap * i));
    }
  }
}

// Miss costs are spread evenly in their logarithm from 0.1 to 10. The chance that a read is
// followed by another, and how soon, depend only on its operation, which is drawn afresh each time.
inline Workload CostsAndOperations(int pages, std::uint64_t seed) {
  struct Reuse {
    double chance;
    double mean_seconds;
  };
  constexpr std::array<Reuse, 3> kByOperation{{{0.7, 0.5}, {0.98, 0.2}, {0.05, 2}}};
  std::mt19937_64 random(seed);
  std::uniform_real_distribution<double> uniform;
  Workload reads;
  for (int page = 0; page < pages; ++page) {
    const Money cost{0.1 * std::pow(100, uniform(random))};
    for (double seconds = page / 200.0;;) {
      reads.push_back(PageRead(page, seconds));
      reads.back().miss_cost = cost;
      reads.back().operation = static_cast<std::uint8_t>(random() % kByOperation.size());
      const Reuse reuse = kByOperation[reads.back().operation];
      if (uniform(random) >= reuse.chance) break;
      seconds -= reuse.mean_seconds * std::log1p(-uniform(random));
    }
  }
  return InTimeOrder(std::move(reads));
}

// Independent reads of `pages`, whose popularity follows Zipf's law.
inline Workload ZipfReads(int reads, int pages, double per_second, std::uint64_t seed) {
  std::vector<double> weights(pages);
  for (int page = 0; page < pages; ++page) weights[page] = std::pow(page + 1, -0.9);
  std::discrete_distribution<int> choose(weights.begin(), weights.end());
  std::mt19937_64 random(seed);
  Workload workload(reads);
  for (int i = 0; i < reads; ++i) workload[i] = PageRead(choose(random), i / per_second);
  return workload;
}

// The owner of a Tier, with its bill.
class BilledTier {
 public:
  explicit BilledTier(const policy::TierOptions& options)
      : tier(*policy::Tier::Create(options)), rent_(options.rent) {}
  explicit BilledTier(const char* rental) : BilledTier({.rent = kUnitRent, .rental = rental}) {}

  void Expire(Instant now) {
    now_ = now;
    while (const auto key = tier.PopExpired(now)) slots.erase(*key);
  }

  // Returns whether it hit.
  bool Read(const policy::Access& access) {
    Expire(access.now);
    if (const auto found = slots.find(access.key); found != slots.end()) {
      tier.Touch(found->second, access);
      return true;
    }
    misses_ += access.miss_cost;
    while (const auto key = tier.PopVictim(access)) slots.erase(*key);
    if (const policy::Slot slot = tier.Insert(access); slot != policy::kNoSlot) {
      slots[access.key] = slot;
    }
    return false;
  }

  // Returns what these reads added to the bill.
  double Play(std::span<const policy::Access> reads) {
    const double before = bill();
    for (const policy::Access& access : reads) Read(access);
    return bill() - before;
  }

  // Returns the TTL that the read was given, in seconds.
  double TtlAfter(const policy::Access& access) {
    Read(access);
    return Seconds(tier.ExpiryOf(slots.at(access.key)) - access.now);
  }

  double bill() const { return (misses_ + rent_.For(tier.ByteSeconds(now_))).usd; }

  policy::Tier tier;
  std::unordered_map<std::uint64_t, policy::Slot> slots;

 private:
  Rent rent_;
  Money misses_;
  Instant now_;
};

// The least that `reads` can cost at kUnitRent, to one who knows the future.
inline double OptimalBill(std::span<const policy::Access> reads) {
  std::unordered_map<std::uint64_t, Instant> last_read;
  Money bill;
  for (const policy::Access& access : reads) {
    const auto [last, is_new] = last_read.try_emplace(access.key, access.now);
    const double byte_seconds =
        static_cast<double>(access.size) * Seconds(access.now - last->second);
    bill += is_new ? access.miss_cost : std::min(access.miss_cost, kUnitRent.For(byte_seconds));
    last->second = access.now;
  }
  return bill.usd;
}

}  // namespace ebbcache::testing
