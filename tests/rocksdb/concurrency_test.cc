// For ThreadSanitizer. It plays RocksDB's part itself, as the sanitizer cannot see into a database
// that was built without it.
#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <random>
#include <span>
#include <string>

#include "ebbcache/rocksdb_cache.h"
#include "support/fake_clock.h"
#include "support/in_parallel.h"

namespace ebbcache {
namespace {

// Bytes from the cache's allocator, all equal to the first of the key.
class LetteredBlock {
 public:
  LetteredBlock(rocksdb::MemoryAllocator& allocator, char letter, std::size_t size,
                std::atomic<int>& alive)
      : allocator_(allocator),
        bytes_(static_cast<char*>(allocator.Allocate(size)), size),
        alive_(alive) {
    std::ranges::fill(bytes_, letter);
    ++alive_;
  }
  LetteredBlock(const LetteredBlock&) = delete;
  LetteredBlock& operator=(const LetteredBlock&) = delete;
  ~LetteredBlock() {
    allocator_.Deallocate(bytes_.data());
    --alive_;
  }

  static void Delete(const rocksdb::Slice&, void* block) {
    delete static_cast<LetteredBlock*>(block);
  }
  static bool Matches(const rocksdb::Slice& key, void* block) {
    const std::span<char> bytes = static_cast<LetteredBlock*>(block)->bytes_;
    return bytes.front() == key[0] && bytes.back() == key[0];
  }

 private:
  rocksdb::MemoryAllocator& allocator_;
  std::span<char> bytes_;
  std::atomic<int>& alive_;
};

void ShareBlocksBetweenThreads(const ElasticOptions& options, testing::FakeClock& clock) {
  std::atomic<int> alive = 0;
  auto cache = *RocksDbCache::Create({.elastic = options, .miss_cost = Money{2e-12}});

  testing::InParallel(4, [&](int thread) {
    std::mt19937 random(thread);
    rocksdb::Cache::Handle* kept = nullptr;
    for (int step = 0; step < 10'000; ++step) {
      const unsigned number = random() % (random() % 2 == 0 ? 10 : 1000);
      std::string key = static_cast<char>('a' + number % 26) + std::to_string(number);
      key.resize(number % 2 == 0 ? 16 : 30);
      const auto dice = random() % 1000;
      if (dice < 950) {
        rocksdb::Cache::Handle* handle = dice < 850 ? cache->Lookup(key) : nullptr;
        if (handle == nullptr) {
          const std::size_t size = 1000 + random() % 4000;
          auto* block = new LetteredBlock(*cache->memory_allocator(), key[0], size, alive);
          ASSERT_TRUE(cache->Insert(key, block, size, LetteredBlock::Delete, &handle).ok());
        }
        ASSERT_TRUE(LetteredBlock::Matches(key, cache->Value(handle)));
        if (dice % 100 == 0 && cache->Ref(handle)) cache->Release(std::exchange(kept, handle));
        cache->Release(handle, dice % 30 == 0);
      } else if (dice < 980) {
        cache->Erase(key);
      } else if (dice < 997) {
        clock.Advance(std::chrono::microseconds(500));
        cache->Maintain();
      } else {
        cache->SetCapacity(random() % 500_KiB);
        cache->ApplyToAllEntries(
            [](const rocksdb::Slice& name, void* block, std::size_t, rocksdb::Cache::DeleterFn) {
              EXPECT_TRUE(LetteredBlock::Matches(name, block));
            },
            {});
      }
    }
    cache->Release(kept);
  });

  const ElasticStats stats = cache->Stats();
  EXPECT_GT(std::min({stats.hits, stats.expired, stats.evicted}), 0U);
  EXPECT_EQ(cache->GetPinnedUsage(), 0U);
  cache.reset();
  EXPECT_EQ(alive, 0);
}

TEST(ConcurrentBlocks, ReadersWritersAndExpiryWithExactTime) {
  const auto clock = std::make_shared<testing::FakeClock>();
  ShareBlocksBetweenThreads({.capacity = 100_KiB, .rent = {1}, .shards = 2, .clock = clock},
                            *clock);
}

TEST(ConcurrentBlocks, ReadersWritersAndExpiryWithTheSystemClock) {
  testing::FakeClock unused;
  ShareBlocksBetweenThreads({.capacity = 100_KiB, .rent = {1}, .shards = 2}, unused);
}

}  // namespace
}  // namespace ebbcache
