#include "ebbcache/elastic_cache.h"

#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <map>
#include <random>

#include "policy/tier.h"
#include "support/expect.h"
#include "support/fake_clock.h"
#include "support/process_memory.h"

namespace ebbcache {
namespace {

using namespace std::chrono_literals;
using testing::Fails;
using Strings = ElasticCache<std::string, std::string>;

// At a rent of $1 a GiB-hour, this breaks even after ten minutes.
constexpr EntryCost kTenMinutes{.size = 1_MiB, .miss_cost = {1.0 / 6 / 1024}};

class Elastic : public ::testing::Test {
 protected:
  template <typename Cache = Strings>
  Cache Make() {
    return *Cache::Create(options_);
  }

  std::shared_ptr<testing::FakeClock> clock_ = std::make_shared<testing::FakeClock>();
  ElasticOptions options_{
      .rent = {1}, .rental = "breakeven", .shards = 1, .background = false, .clock = clock_};
};

TEST_F(Elastic, InsertReplacesAndEraseRemoves) {
  auto cache = Make();
  EXPECT_FALSE(cache.Lookup("key"));
  const auto first = cache.Insert("key", "first", kTenMinutes);
  cache.Insert("key", "second", kTenMinutes);
  EXPECT_EQ(*cache.Lookup("key"), "second");
  EXPECT_TRUE(cache.Erase("key"));
  EXPECT_FALSE(cache.Erase("key"));
  EXPECT_FALSE(cache.Lookup("key"));
  EXPECT_EQ(*first, "first");
  EXPECT_EQ(cache.Stats().bytes, 1_MiB);
}

TEST_F(Elastic, IdleEntryLeavesOnceRentExceedsAMiss) {
  auto cache = Make();
  cache.Insert("key", "value", kTenMinutes);
  for (int hit = 0; hit < 3; ++hit) {
    clock_->Advance(9min);
    EXPECT_TRUE(cache.Lookup("key"));
  }
  clock_->Advance(11min);
  EXPECT_FALSE(cache.Lookup("key"));

  const ElasticStats stats = cache.Stats();
  EXPECT_EQ(stats.hits, 3U);
  EXPECT_EQ(stats.misses, 1U);
  EXPECT_EQ(stats.expired, 1U);
  EXPECT_NEAR(stats.bill() / kTenMinutes.miss_cost, 1 + 3.7, 1e-4);
}

TEST_F(Elastic, PinnedEntryOutlastsItsTtlAndPaysRent) {
  auto cache = Make();
  auto idle = cache.Insert("idle", "a", kTenMinutes);
  auto busy = cache.Insert("busy", "b", kTenMinutes);
  for (int minute = 0; minute < 60; ++minute) {
    clock_->Advance(1min);
    cache.Maintain();
  }
  EXPECT_TRUE(cache.Lookup("busy"));
  EXPECT_NEAR(cache.Stats().byte_seconds / 2_MiB, 3600, 60);
  idle = busy = {};
  EXPECT_FALSE(cache.Lookup("idle"));
  EXPECT_TRUE(cache.Lookup("busy"));
}

TEST_F(Elastic, FullCacheEvictsAroundPins) {
  options_.capacity = 3_MiB;
  auto cache = Make();
  const auto pin = cache.Insert("pinned", "", kTenMinutes);
  cache.Insert("hit", "", kTenMinutes);
  cache.Insert("cold", "", kTenMinutes);
  EXPECT_TRUE(cache.Lookup("hit"));
  cache.Insert("new", "", kTenMinutes);
  EXPECT_FALSE(cache.Lookup("cold"));
  EXPECT_TRUE(cache.Lookup("pinned") && cache.Lookup("hit") && cache.Lookup("new"));
  cache.SetCapacity(0);
  EXPECT_EQ(cache.Stats().bytes, 1_MiB);
}

TEST_F(Elastic, EntryLargerThanTheCacheEvictsNothing) {
  auto cache = Make();
  cache.Insert("small", "", kTenMinutes);
  EXPECT_EQ(*cache.Insert("huge", "value", {.size = UINT64_MAX}), "value");
  EXPECT_FALSE(cache.Lookup("huge"));
  EXPECT_TRUE(cache.Lookup("small"));
  EXPECT_EQ(cache.Stats().too_large, 1U);
}

TEST_F(Elastic, NewPricesChangeTtlsAndOnlyTheBillToCome) {
  auto cache = Make();
  cache.Insert("key", "", kTenMinutes);
  clock_->Advance(6min);
  ASSERT_OK(cache.SetPrices({4}, 2));  // Four minutes are left, and become two.
  clock_->Advance(119s);
  EXPECT_EQ(cache.Stats().entries, 1U);
  clock_->Advance(2s);
  EXPECT_EQ(cache.Stats().entries, 0U);
  cache.Insert("key", "", kTenMinutes);
  EXPECT_NEAR(cache.Stats().rent / kTenMinutes.miss_cost, 0.6 + 0.8, 1e-4);
  EXPECT_NEAR(cache.Stats().miss_costs / kTenMinutes.miss_cost, 1 + 2, 1e-4);
}

TEST_F(Elastic, WrongOptionsAreNamed) {
  constexpr auto kInvalid = ErrorCode::kInvalidArgument;
  EXPECT_TRUE(Fails(Strings::Create({.rental = "psychic"}), kInvalid, "psychic"));
  EXPECT_TRUE(Fails(Strings::Create({.eviction = "coin"}), kInvalid, "coin"));
  EXPECT_TRUE(Fails(Strings::Create({.rent = {-1}}), kInvalid, "rent"));
  EXPECT_TRUE(Fails(Strings::Create({.shards = 65}), kInvalid, "shards"));
  EXPECT_TRUE(Fails(Make().SetPrices({NAN}), kInvalid, "rent"));
  EXPECT_TRUE(Fails(Make().SetPrices({1}, 0), kInvalid, "factor"));
}

TEST_F(Elastic, LoadErrorsAndExceptionsAreNotCached) {
  auto cache = Make();
  const auto fail = []() -> Result<Strings::Loaded> { return Error{ErrorCode::kIo, "down"}; };
  EXPECT_TRUE(Fails(cache.GetOrLoad("key", fail), ErrorCode::kIo, "down"));
  EXPECT_THROW((void)cache.GetOrLoad("key", []() -> Strings::Loaded { throw std::exception(); }),
               std::exception);
  EXPECT_EQ(**cache.GetOrLoad("key", [] { return Strings::Loaded{"value", kTenMinutes}; }),
            "value");
  EXPECT_EQ(**cache.GetOrLoad("key", fail), "value");
}

TEST_F(Elastic, WriteDuringALoadWins) {
  auto cache = Make();
  const auto load_while = [&](const std::function<void()>& write) {
    cache.Clear();
    return **cache.GetOrLoad("key", [&] {
      write();
      return Strings::Loaded{"stale", kTenMinutes};
    });
  };
  EXPECT_EQ(load_while([&] { cache.Erase("key"); }), "stale");
  EXPECT_FALSE(cache.Lookup("key"));
  EXPECT_EQ(load_while([&] { cache.Clear(); }), "stale");
  EXPECT_FALSE(cache.Lookup("key"));
  EXPECT_EQ(load_while([&] { cache.Insert("key", "fresh", kTenMinutes); }), "stale");
  EXPECT_EQ(*cache.Lookup("key"), "fresh");
}

TEST_F(Elastic, LoadOfItsOwnKeyFailsInsteadOfHanging) {
  auto cache = Make();
  const auto outcome = cache.GetOrLoad("key", [&]() -> Result<Strings::Loaded> {
    return cache.GetOrLoad("key", [] { return Strings::Loaded{}; }).error();
  });
  EXPECT_TRUE(Fails(outcome, ErrorCode::kInvalidArgument, "that it is loading"));
}

TEST_F(Elastic, ValuesMayBeMoveOnlyAlignedAndCallTheCacheAsTheyDie) {
  struct alignas(64) Value {
    std::unique_ptr<int, std::function<void(int*)>> number;
  };
  auto cache = Make<ElasticCache<int, Value>>();
  int number = 0;
  cache.Insert(2, {}, kTenMinutes);
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(&*cache.Lookup(2)) % 64, 0U);
  cache.Insert(1, {{&number, [&](int*) { cache.Erase(2); }}}, kTenMinutes);
  cache.Erase(1);
  EXPECT_EQ(cache.Stats().entries, 0U);
}

TEST_F(Elastic, CollidingHashesKeepValuesAndCountsExact) {
  struct OneBit {
    std::size_t operator()(int key) const { return key % 2; }
  };
  auto cache = Make<ElasticCache<int, int, OneBit>>();
  for (int key = 0; key < 700; ++key) cache.Insert(key, -key, {});
  for (int key = 0; key < 700; key += 3) cache.Erase(key);
  for (int key = 0; key < 700; ++key) {
    const auto found = cache.Lookup(key);
    ASSERT_EQ(found ? *found : 1, key % 3 == 0 ? 1 : -key);
  }
  for (int hit = 0; hit < 1000; ++hit) cache.Lookup(1);
  EXPECT_EQ(cache.Stats().hits, 466U + 1000U);
  clock_->Advance(1000h);
  EXPECT_EQ(cache.Stats().expired, 466U);
}

// The simulator drives a bare Tier in just this way.
TEST_F(Elastic, EveryPolicyDecidesAsItsTierDoes) {
  for (const auto& [rental, eviction] : std::map<std::string, std::string>{
           {"breakeven", "lru"}, {"randomized", "gdsf"}, {"ttl:20m", "s3fifo"}}) {
    SCOPED_TRACE(rental);
    options_.capacity = 300_MiB;
    options_.rental = rental;
    options_.eviction = eviction;
    auto cache = Make<ElasticCache<std::uint64_t, int>>();
    auto tier = *policy::Tier::Create(
        {.capacity = options_.capacity, .rent = {1}, .rental = rental, .eviction = eviction});
    std::map<std::uint64_t, policy::Slot> slots;
    std::mt19937 random(7);
    for (int step = 0; step < 20'000; ++step) {
      clock_->Advance(1ms + random() % (step / 5000 % 2 == 0 ? 1000 : 9000) * 1ms);
      const std::uint64_t key = random() % (1 + random() % 1500);
      const EntryCost cost{.size = (1 + key % 7) * 256_KiB, .miss_cost = {(1 + key % 3) / 8192.0}};
      const policy::Access access{
          .key = key, .size = cost.size, .miss_cost = cost.miss_cost, .now = clock_->Now()};
      while (const auto gone = tier.PopExpired(access.now)) slots.erase(*gone);
      ASSERT_EQ(static_cast<bool>(cache.Lookup(key)), slots.contains(key)) << step;
      if (slots.contains(key)) {
        tier.Touch(slots[key], access);
        continue;
      }
      while (const auto gone = tier.PopVictim(access)) slots.erase(*gone);
      slots[key] = tier.Insert(access);
      cache.Insert(key, 0, cost);
    }
    const ElasticStats stats = cache.Stats();
    EXPECT_DOUBLE_EQ(stats.byte_seconds, tier.ByteSeconds(clock_->Now()));
    EXPECT_GT(std::min(stats.expired, stats.evicted), 100U);
  }
}

template <typename Value>
void ExpectMemoryToComeBack(ElasticOptions options, testing::FakeClock& clock, const Value& value) {
  options.capacity = UINT64_MAX;
  auto cache = *ElasticCache<int, Value>::Create(options);
  const std::int64_t before = testing::AnonymousBytes();
  for (int key = 0; key < 4096; ++key) cache.Insert(key, value, kTenMinutes);
  clock.Advance(9min);
  for (int key = 0; key < 4096; key += 8) cache.Lookup(key);
  cache.Maintain();
  EXPECT_GT(testing::AnonymousBytes() - before, 60_MiB);
  clock.Advance(2min);
  cache.Maintain();
  EXPECT_LT(testing::AnonymousBytes() - before, std::int64_t{14_MiB});
  for (int key = 0; key < 4096; key += 8) ASSERT_TRUE(*cache.Lookup(key) == value);
}

TEST_F(Elastic, ExpiredMemoryGoesBackToTheSystem) {
  if (testing::kSanitized) GTEST_SKIP();
  std::array<char, 16_KiB> in_place{};
  in_place.fill('x');
  ExpectMemoryToComeBack(options_, *clock_, in_place);
  ExpectMemoryToComeBack(options_, *clock_, std::string(16_KiB, 'x'));
}

}  // namespace
}  // namespace ebbcache
