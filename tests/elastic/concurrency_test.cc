// Worth running under ThreadSanitizer.
#include <gtest/gtest.h>

#include <atomic>
#include <cstring>
#include <latch>
#include <random>
#include <thread>
#include <vector>

#include "ebbcache/elastic_cache.h"
#include "elastic/page_allocator.h"
#include "support/expect.h"
#include "support/fake_clock.h"
#include "support/in_parallel.h"

namespace ebbcache {
namespace {

using namespace std::chrono_literals;

using testing::InParallel;

// No load ends before every thread has missed.
TEST(ConcurrentLoads, AreSharedAndSurviveALoaderThatThrows) {
  using Cache = ElasticCache<int, int>;
  for (const bool first_throws : {false, true}) {
    auto cache = *Cache::Create({.rent = {0}});
    std::atomic<int> loads = 0;
    std::atomic<int> sum = 0;
    InParallel(8, [&](int) {
      try {
        sum += **cache.GetOrLoad(1, [&] {
          const bool first = ++loads == 1;
          while (cache.Stats().misses < 8) std::this_thread::yield();
          if (first && first_throws) throw std::runtime_error("lost");
          return Cache::Loaded{10, {}};
        });
      } catch (const std::runtime_error&) {
        sum += 1;
      }
    });
    EXPECT_EQ(loads, first_throws ? 2 : 1);
    EXPECT_EQ(sum, first_throws ? 71 : 80);
  }
}

struct Versioned {
  int key;
  int version;
  std::shared_ptr<int> census;  // Counts the values that are alive.
};

// Each key has one writer, which publishes a version once it is written. No later read may see an
// older one, another key's, or one that has been destroyed.
void MixReadersWritersAndExpiry(const ElasticOptions& options, testing::FakeClock& clock) {
  using Cache = ElasticCache<int, Versioned>;
  constexpr int kThreads = 4;
  constexpr int kKeys = 4000;
  const auto census = std::make_shared<int>();
  std::vector<std::atomic<int>> in_store(kKeys);
  std::vector<std::atomic<int>> published(kKeys);
  std::atomic<std::uint64_t> lookups = 0;
  auto cache = *Cache::Create(options);

  InParallel(kThreads, [&](int thread) {
    std::mt19937 random(thread);
    std::vector<std::pair<int, Cache::Handle>> pins(16);
    for (int step = 0; step < 40'000; ++step) {
      const int key = static_cast<int>(random() % (random() % 2 == 0 ? 20 : kKeys));
      const EntryCost cost{.size = 1 + random() % 100, .miss_cost = {1e-15 * (random() % 400)}};
      const auto dice = random() % 1000;
      if (dice < 800) {
        const int oldest = published[key];
        const auto load = [&] { return Cache::Loaded{{key, in_store[key], census}, cost}; };
        const auto found = dice < 400 ? cache.Lookup(key) : *cache.GetOrLoad(key, load);
        ++lookups;
        if (!found) continue;
        ASSERT_EQ(found->key, key);
        ASSERT_GE(found->version, oldest);
        auto& [pinned_key, pin] = pins[random() % (dice % 50 == 0 ? 16 : 2)];
        ASSERT_TRUE(!pin || (pin->key == pinned_key && pin->census == census));
        pinned_key = key;
        pin = found;
      } else if (dice < 990) {
        const int own = key - key % kThreads + thread;
        const int version = ++in_store[own];
        if (dice % 3 == 0) {
          cache.Erase(own);
        } else {
          cache.Insert(own, {own, version, census}, cost);
        }
        published[own] = version;
      } else if (dice < 998) {
        clock.Advance(500us);
        cache.Maintain();
      } else if (step % 8 == 0) {
        cache.Clear();
      } else {
        cache.SetCapacity(random() % 200'000);
        ASSERT_OK(cache.SetPrices({1.0 + random() % 3}));
      }
    }
  });

  const ElasticStats stats = cache.Stats();
  EXPECT_EQ(stats.hits + stats.misses, lookups);
  EXPECT_GT(std::min({stats.hits, stats.expired, stats.evicted}), 0U);
  cache.Clear();
  EXPECT_EQ(cache.Stats().bytes, 0U);
  {
    const Cache gone = std::move(cache);
  }
  EXPECT_EQ(census.use_count(), 1);
}

TEST(ConcurrentUse, WithExactTime) {
  const auto clock = std::make_shared<testing::FakeClock>();
  MixReadersWritersAndExpiry({.rent = {1}, .eviction = "s3fifo", .shards = 3, .clock = clock},
                             *clock);
}

TEST(ConcurrentUse, WithTheSystemClock) {
  testing::FakeClock unused;
  MixReadersWritersAndExpiry({.rent = {1}, .shards = 2}, unused);
}

TEST(ConcurrentUse, HitsAreCountedWhateverTheNumberOfThreads) {
  auto cache = *ElasticCache<int, int>::Create({.rent = {0}});
  cache.Insert(1, 1, {});
  std::latch all_alive(100);
  InParallel(100, [&](int) {
    cache.Lookup(1);
    all_alive.arrive_and_wait();
    for (int hit = 1; hit < 1000; ++hit) cache.Lookup(1);
  });
  EXPECT_EQ(cache.Stats().hits, 100'000U);
}

TEST(ConcurrentUse, HitsThatOverflowTheBuffersStillSaveTheirEntries) {
  constexpr int kKeys = 60'000;
  auto cache = *ElasticCache<int, int>::Create({.capacity = kKeys, .rent = {0}});
  for (int key = 0; key < kKeys; ++key) cache.Insert(key, 0, {});
  for (int key = 0; key < kKeys; key += 2) cache.Lookup(key);
  for (int key = kKeys; key < kKeys * 3 / 2; ++key) cache.Insert(key, 0, {});
  for (int key = 0; key < kKeys; ++key) ASSERT_EQ(!cache.Lookup(key), key % 2 == 1) << key;
}

TEST(ConcurrentUse, HitsNeverMissWhileTheIndexGrows) {
  auto cache = *ElasticCache<int, int>::Create({.rent = {0}, .shards = 1});
  constexpr int kKeys = 40'000;
  std::atomic<int> inserted = 0;
  InParallel(3, [&](int thread) {
    if (thread == 0) {
      for (int key = 0; key < kKeys; inserted = ++key) cache.Insert(key, -key, {});
      return;
    }
    std::mt19937 random(thread);
    for (int after = 0; after < kKeys; after += inserted == kKeys ? 1 : 0) {
      if (inserted == 0) continue;
      const int key = static_cast<int>(random() % inserted);
      const auto found = cache.Lookup(key);
      ASSERT_TRUE(found && *found == -key);
    }
  });
  EXPECT_EQ(cache.Stats().misses, 0U);
}

TEST(PageAllocator, ReleasingPagesSparesEveryLiveBlock) {
  elastic::PageAllocator heap;
  InParallel(3, [&](int thread) {
    std::mt19937 random(thread);
    std::vector<std::pair<void*, std::string>> blocks(1000);
    for (int step = 0; step < 8000; ++step) {
      auto& [block, contents] = blocks[random() % blocks.size()];
      if (block != nullptr) {
        ASSERT_EQ(std::memcmp(block, contents.data(), contents.size()), 0);
        heap.Free(std::exchange(block, nullptr));
      } else {
        const std::size_t size = step % 200 == 0 ? random() % 2_MiB : 700 << (random() % 4);
        contents.assign(size, static_cast<char>(1 + random() % 100));
        block = std::memcpy(heap.Allocate(size), contents.data(), size);
        ASSERT_GE(heap.SizeOf(block), size);
        ASSERT_LE(heap.SizeOf(block), size + size / 7 + 16);
      }
      if (step % 100 == 0) heap.ReleasePages();
    }
  });
}

}  // namespace
}  // namespace ebbcache
