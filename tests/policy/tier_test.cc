#include "policy/tier.h"

#include <gtest/gtest.h>

#include <map>
#include <numbers>
#include <random>
#include <set>

#include "policy/per_page.h"
#include "support/expect.h"
#include "support/workloads.h"

namespace ebbcache::policy {
namespace {

using namespace std::chrono_literals;
using testing::AtSecond;
using testing::BilledTier;
using testing::Fails;
using testing::kPageBytes;
using testing::kUnitRent;
using testing::OptimalBill;
using testing::PageRead;
using testing::Workload;
using Keys = std::vector<std::uint64_t>;

const std::array kEvictions{"lru", "gdsf", "s3fifo"};

Access Sized(std::uint64_t key, std::uint64_t size, double cost = 1) {
  return {.key = key, .size = size, .miss_cost = {cost}};
}

Access ReadAhead(std::uint64_t key) { return {.key = key, .size = 1, .speculative = true}; }

Keys EvictAll(Tier& tier) {
  Keys keys;
  while (const auto key = tier.PopVictim(UINT64_MAX, {})) keys.push_back(*key);
  return keys;
}

TEST(Tier, UnknownPoliciesAreRefusedWithTheChoices) {
  const auto refused = [](const TierOptions& options, const std::string& words) {
    return Fails(Tier::Create(options), ErrorCode::kInvalidArgument, words);
  };
  EXPECT_TRUE(refused({.rental = "clever"}, "breakeven, randomized"));
  EXPECT_TRUE(refused({.eviction = "fifo"}, "lru, gdsf or s3fifo"));
  EXPECT_TRUE(refused({.rental = "ttl:soon"}, "ttl:soon"));
  EXPECT_TRUE(refused({.rental = "perpage-breakeven"}, "only the simulator"));
}

TEST(Expiry, AGapEqualToTheTtlIsAHitAndOneNanosecondMoreIsAMiss) {
  BilledTier cache("breakeven");
  cache.Read(PageRead(7, 0));
  EXPECT_EQ(cache.tier.NextExpiry(), AtSecond(1));
  EXPECT_TRUE(cache.Read(PageRead(7, 1)));
  EXPECT_TRUE(cache.Read(PageRead(7, 2)));
  EXPECT_FALSE(cache.Read(PageRead(7, 3.000000001)));
}

TEST(Expiry, RentStopsWhenTheTtlEndsHoweverLateThePageIsRemoved) {
  BilledTier cache("ttl:5s");
  cache.Read(PageRead(1, 10));
  EXPECT_EQ(cache.tier.ByteSeconds(AtSecond(12)), 2 * kPageBytes);
  EXPECT_EQ(cache.tier.ByteSeconds(AtSecond(99)), 5 * kPageBytes);
  cache.Expire(AtSecond(99));
  EXPECT_EQ(cache.tier.ByteSeconds(AtSecond(200)), 5 * kPageBytes);
  EXPECT_EQ(cache.tier.NextExpiry(), Instant::max());
}

TEST(Expiry, NothingExpiresWithoutARentOrAtAVanishingOne) {
  for (const Rent rent : {Rent{}, Rent{1e-300}}) {
    for (const char* rental : {"breakeven", "randomized", "learned"}) {
      BilledTier cache({.rent = rent, .rental = rental});
      cache.Read(PageRead(1, 0));
      EXPECT_TRUE(cache.Read(PageRead(1, 4e9))) << rental;
    }
  }
}

TEST(Expiry, AClockThatStepsBackShortensNoTtl) {
  BilledTier cache("breakeven");
  cache.Read(PageRead(1, 100));
  EXPECT_EQ(cache.TtlAfter(PageRead(2, 40)), 61);
}

TEST(Expiry, ANewRentRescalesWhatIsLeft) {
  BilledTier cache(TierOptions{});
  cache.Read(PageRead(1, 0));
  const Slot slot = cache.slots.at(1);
  cache.tier.SetRent(kUnitRent, AtSecond(10));
  EXPECT_EQ(cache.tier.ExpiryOf(slot), AtSecond(11));
  cache.tier.SetRent({kUnitRent.usd_per_gib_hour / 4}, AtSecond(10.5));
  EXPECT_EQ(cache.tier.ExpiryOf(slot), AtSecond(12.5));
  cache.tier.SetRent({}, AtSecond(12));
  EXPECT_TRUE(cache.Read(PageRead(1, 1000)));
}

TEST(Expiry, RestoredPagesKeepTheirOrderAndTheirAge) {
  Tier tier = *Tier::Create({.rent = kUnitRent, .rental = "learned"});
  for (const int key : {1, 2, 3}) tier.Restore(PageRead(key, key));
  EXPECT_EQ(tier.PopExpired(AtSecond(2.5)), 1U);
  EXPECT_EQ(tier.PopExpired(AtSecond(2.5)), std::nullopt);
  EXPECT_EQ(EvictAll(tier), (Keys{2, 3}));
}

TEST(Eviction, GdsfKeepsWhatIsSmallDearOrOftenRead) {
  BilledTier cache({.eviction = "gdsf"});
  for (const Access& access : {Sized(1, 100, 9), Sized(2, 20), Sized(3, 100), Sized(3, 100),
                               Sized(4, 100), Sized(5, 100), Sized(6, 1000)}) {
    cache.Read(access);
  }
  EXPECT_EQ(EvictAll(cache.tier), (Keys{6, 4, 5, 3, 2, 1}));
}

TEST(Eviction, GdsfLetsGoOfAFormerFavourite) {
  BilledTier cache({.capacity = 2, .eviction = "gdsf"});
  for (int i = 0; i < 5; ++i) cache.Read(Sized(0, 1));
  for (int key = 1; key <= 5; ++key) cache.Read(Sized(key, 1));
  EXPECT_TRUE(cache.slots.contains(0));
  cache.Read(Sized(6, 1));
  EXPECT_FALSE(cache.slots.contains(0));
}

TEST(Eviction, S3FifoKeepsPagesWithTwoHitsAndReturningGhostsThroughAScan) {
  BilledTier cache({.capacity = 10, .eviction = "s3fifo"});
  for (const int key : {1, 1, 1, 2, 2, 3}) cache.Read(Sized(key, 1));
  for (int key = 10; key < 20; ++key) cache.Read(Sized(key, 1));
  EXPECT_FALSE(cache.Read(Sized(3, 1)));
  for (int key = 20; key < 100; ++key) cache.Read(Sized(key, 1));
  EXPECT_TRUE(cache.slots.contains(1));
  EXPECT_FALSE(cache.slots.contains(2));
  EXPECT_TRUE(cache.slots.contains(3));
}

TEST(Eviction, APageThatIsNotAdmittedEvictsNothing) {
  for (const auto& [eviction, size] : {std::pair("lru", 101), {"gdsf", 101}, {"s3fifo", 11}}) {
    BilledTier cache({.capacity = 100, .eviction = eviction});
    for (int key = 0; key < 10; ++key) cache.Read(Sized(key, 10));
    cache.Read(Sized(99, size));
    EXPECT_FALSE(cache.slots.contains(99)) << eviction;
    EXPECT_EQ(cache.tier.resident_bytes(), 100U) << eviction;
  }
}

TEST(Eviction, SpeculativePagesGoFirstUntilTheyAreRead) {
  for (const char* eviction : kEvictions) {
    BilledTier cache({.eviction = eviction});
    for (const Access& access :
         {Sized(1, 1), ReadAhead(2), ReadAhead(3), ReadAhead(4), Sized(3, 1)}) {
      cache.Read(access);
    }
    EXPECT_EQ(EvictAll(cache.tier), (Keys{2, 4, 1, 3})) << eviction;
  }
}

TEST(Eviction, ReadAheadTakesAQuarterOfAFullTier) {
  for (const char* eviction : kEvictions) {
    BilledTier cache({.capacity = 40, .eviction = eviction});
    for (int key = 0; key < 40; ++key) cache.Read(Sized(key, 1));
    for (int key = 100; key < 200; ++key) cache.Read(ReadAhead(key));
    const Keys order = EvictAll(cache.tier);
    EXPECT_EQ(order[0], 190U) << eviction;
    EXPECT_EQ(order[10], 10U) << eviction;
  }
}

// What a tier should hold, kept the slow way.
struct PlainBooks {
  struct Entry {
    Slot slot;
    std::uint64_t size;
    Instant since;
    Instant expiry;
  };

  void Set(const Tier& tier, Slot slot, const Access& access) {
    if (pages.contains(access.key)) Remove(access.key, access.now);
    pages[access.key] = {slot, access.size, access.now, tier.ExpiryOf(slot)};
    by_expiry.emplace(tier.ExpiryOf(slot), access.key);
    bytes += access.size;
  }

  void Remove(std::uint64_t key, Instant now) {
    const Entry page = pages.at(key);
    byte_seconds +=
        static_cast<double>(page.size) * Seconds(std::min(now, page.expiry) - page.since);
    bytes -= page.size;
    by_expiry.erase({page.expiry, key});
    pages.erase(key);
  }

  std::map<std::uint64_t, Entry> pages;
  std::set<std::pair<Instant, std::uint64_t>> by_expiry;
  std::uint64_t bytes = 0;
  double byte_seconds = 0;
};

void CheckRandomOperations(const TierOptions& options) {
  SCOPED_TRACE(options.rental + "+" + options.eviction);
  Tier tier = *Tier::Create(options);
  PlainBooks books;
  std::mt19937_64 random(options.seed);
  std::uint64_t capacity = options.capacity;
  Instant now;
  for (int step = 1; step <= 30'000; ++step) {
    // A long pause empties the tier, which then frees its memory and starts again.
    now += step % 12'000 == 0 ? 100h : Duration(random() % 3 * 100us);
    if (step % 7000 == 0) tier.SetCapacity(capacity = options.capacity >> (random() % 6));
    while (const auto key = tier.PopExpired(now)) {
      ASSERT_LT(books.pages.at(*key).expiry, now);
      books.Remove(*key, now);
    }
    const Instant earliest = books.pages.empty() ? Instant::max() : books.by_expiry.begin()->first;
    ASSERT_GE(earliest, now);
    ASSERT_LE(tier.NextExpiry(), earliest);
    while (const auto key = tier.PopVictim(0, now)) books.Remove(*key, now);

    const std::uint64_t key = random() % (1 + random() % 20'000);
    const std::uint64_t size = key % 1000 == 7 ? 5_GiB : key % 64 * 1_MiB;
    Access access{.key = key, .size = size, .miss_cost = {1.0 * (key % 5000)}, .now = now};
    if (const auto found = books.pages.find(key); found == books.pages.end()) {
      access.speculative = random() % 8 == 0;
      while (const auto victim = tier.PopVictim(access)) {
        ASSERT_EQ(tier.last_removed(), books.pages.at(*victim).slot);
        books.Remove(*victim, now);
      }
      const Slot slot = tier.Insert(access);
      ASSERT_EQ(slot != kNoSlot, tier.Admits(size));
      if (slot != kNoSlot) books.Set(tier, slot, access);
    } else if (random() % 8 == 0) {
      tier.Erase(found->second.slot, now);
      books.Remove(key, now);
    } else {
      ASSERT_EQ(tier.KeyOf(found->second.slot), key);
      tier.Touch(found->second.slot, access);
      books.Set(tier, found->second.slot, access);
    }
    ASSERT_EQ(tier.resident_bytes(), books.bytes);
    ASSERT_EQ(tier.resident_pages(), books.pages.size());
    ASSERT_LE(books.bytes, capacity);
  }
  while (!books.pages.empty()) books.Remove(books.pages.begin()->first, now + 1s);
  EXPECT_NEAR(tier.ByteSeconds(now + 1s) / books.byte_seconds, 1, 1e-9);
}

TEST(Tier, AgreesWithPlainBooksUnderEveryPairOfPolicies) {
  std::uint64_t seed = 0;
  for (const char* rental : {"breakeven", "randomized", "ttl:3s", "learned"}) {
    for (const char* eviction : kEvictions) {
      CheckRandomOperations({.capacity = 200_GiB,
                             .rent = {kUnitRent.usd_per_gib_hour / 4},
                             .rental = rental,
                             .eviction = eviction,
                             .seed = ++seed});
    }
  }
}

// A few pages of differing sizes and costs, read at gaps of around `scale` seconds.
Workload RandomGaps(std::uint64_t seed, double scale) {
  std::mt19937_64 random(seed);
  Workload reads;
  double seconds = 0;
  for (int i = 0; i < 300; ++i) {
    seconds += std::exponential_distribution(1 / scale)(random);
    const std::uint64_t key = random() % 5;
    reads.push_back({.key = key,
                     .size = kPageBytes << (key % 3),
                     .miss_cost = {1.0 + key % 2},
                     .now = AtSecond(seconds)});
  }
  return reads;
}

// With the rent that the last TTLs run up.
double WholeBill(const TierOptions& options, const Workload& reads) {
  BilledTier cache(options);
  cache.Play(reads);
  cache.Expire(reads.back().now + 1h);
  return cache.bill();
}

TEST(Rental, BreakEvenCostsAtMostTwiceTheOptimum) {
  double worst = 0;
  for (int seed = 0; seed < 100; ++seed) {
    const Workload reads = RandomGaps(seed, 0.001 * std::pow(1.12, seed));
    const double ratio = WholeBill({.rent = kUnitRent}, reads) / OptimalBill(reads);
    EXPECT_GE(ratio, 1) << seed;
    worst = std::max(worst, ratio);
  }
  EXPECT_NEAR(worst, 2, 0.01);
  EXPECT_LE(worst, 2 + 1e-9);
}

TEST(Rental, RandomizedGivesTheBlocksOfOneReadOneDraw) {
  BilledTier tier({.rent = kUnitRent, .rental = "randomized"});
  const auto ttl_of_block = [&](std::uint64_t key, double seconds) {
    Access access = PageRead(key, seconds);
    access.block = true;
    return tier.TtlAfter(access);
  };
  const double first = ttl_of_block(1, 10);
  EXPECT_EQ(ttl_of_block(2, 10), first);
  EXPECT_NE(ttl_of_block(3, 20), first);
}

TEST(Rental, RandomizedCostsEOverEMinusOneTimesTheOptimumAtEveryGap) {
  constexpr double kBound = std::numbers::e / (std::numbers::e - 1);
  for (const double gap : {0.2, 0.5, 0.99, 1.01, 10.0}) {
    Workload reads;
    testing::AddPages(reads, 1, 0, 0, 20'000, gap);
    const double bill = WholeBill({.rent = kUnitRent, .rental = "randomized"}, reads);
    EXPECT_NEAR(bill / OptimalBill(reads), kBound, 0.03) << gap;
  }
  for (int seed = 0; seed < 5; ++seed) {
    const Workload reads = RandomGaps(seed, 0.03 * std::pow(3, seed));
    double mean = 0;
    for (std::uint64_t draw = 0; draw < 100; ++draw) {
      mean += WholeBill({.rent = kUnitRent, .rental = "randomized", .seed = draw}, reads) / 100;
    }
    EXPECT_LE(mean / OptimalBill(reads), kBound + 0.03) << seed;
  }
}

TEST(Rental, PerPageTtlsAreTheCheapestInHindsightAndUnseenPagesFallBack) {
  PerPageTrainer trainer;
  for (const Access& access : {PageRead(1, 0), PageRead(2, 0), PageRead(3, 0), PageRead(1, 0.1),
                               PageRead(1, 0.3), PageRead(1, 2), PageRead(3, 5), PageRead(9, 9)}) {
    trainer.Observe(access);
  }
  TierOptions options{
      .rent = kUnitRent, .rental = "perpage-breakeven", .per_page = trainer.Fit(kUnitRent)};
  BilledTier cache(options);
  EXPECT_DOUBLE_EQ(cache.TtlAfter(PageRead(1, 10)), 0.2);
  EXPECT_EQ(cache.TtlAfter(PageRead(2, 10)), 0);
  EXPECT_EQ(cache.TtlAfter(PageRead(3, 10)), 0);
  EXPECT_EQ(cache.TtlAfter(PageRead(4, 10)), 1);

  options.rental = "perpage-randomized";
  BilledTier randomized(options);
  EXPECT_DOUBLE_EQ(randomized.TtlAfter(PageRead(1, 10)), 0.2);
  EXPECT_NE(randomized.TtlAfter(PageRead(4, 10)), randomized.TtlAfter(PageRead(5, 10)));
}

}  // namespace
}  // namespace ebbcache::policy
