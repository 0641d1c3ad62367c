// Hits a second, and memory an entry: ElasticCache beside RocksDB's caches.
//
// Keys have 16 bytes and are drawn uniformly; values are pointers. A hit is a lookup, a read of the
// value, and a release. Usage: elastic_hits [ENTRIES...]
#include <fmt/core.h>
#include <malloc.h>
#include <rocksdb/cache.h>

#include <array>
#include <chrono>
#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "base/check.h"
#include "base/text.h"
#include "ebbcache/elastic_cache.h"
#include "support/process_memory.h"
#include "turns.h"

namespace ebbcache {
namespace {

constexpr std::size_t kEntryCharge = 100;

using HitKey = std::array<std::uint64_t, 2>;

// Reads all 16 bytes, as the peers' hashes do.
struct HitKeyHash {
  std::size_t operator()(const HitKey& key) const {
    const __uint128_t product =
        __uint128_t{key[0] ^ 0x9e3779b97f4a7c15} * (key[1] ^ 0xd1b54a32d192ed03);
    return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64U);
  }
};

HitKey KeyNumber(std::uint64_t number) { return {0x1234567, number}; }
rocksdb::Slice SliceOf(const HitKey& key) {
  return {reinterpret_cast<const char*>(key.data()), sizeof(key)};
}

// A filled cache: makes `count` hits, with keys drawn from `seed`.
using Hitter = std::function<void(std::uint64_t count, std::uint64_t seed)>;

template <typename Hit>
Hitter Repeating(std::uint64_t entries, const Hit& hit) {
  return [=](std::uint64_t count, std::uint64_t seed) {
    for (; count > 0; --count) {
      seed = seed * 6364136223846793005 + 1442695040888963407;
      EBB_CHECK(hit(KeyNumber(((seed >> 32U) * entries) >> 32U)) != nullptr);
    }
  };
}

Hitter FillElastic(std::uint64_t entries) {
  using Cache = ElasticCache<HitKey, void*, HitKeyHash>;
  const auto cache = std::make_shared<Cache>(*Cache::Create({.capacity = 64_GiB}));
  for (std::uint64_t i = 0; i < entries; ++i) {
    cache->Insert(KeyNumber(i), cache.get(), {.size = kEntryCharge});
  }
  return Repeating(entries, [cache](const HitKey& key) {
    const Cache::Handle handle = cache->Lookup(key);
    return handle ? *handle : nullptr;
  });
}

Hitter FillRocksDb(const std::shared_ptr<rocksdb::Cache>& cache, std::uint64_t entries) {
  for (std::uint64_t i = 0; i < entries; ++i) {
    const auto keep = [](const rocksdb::Slice&, void*) {};
    EBB_CHECK(cache->Insert(SliceOf(KeyNumber(i)), cache.get(), kEntryCharge, keep).ok());
  }
  return Repeating(entries, [cache](const HitKey& key) -> void* {
    rocksdb::Cache::Handle* handle = cache->Lookup(SliceOf(key));
    if (handle == nullptr) return nullptr;
    void* value = cache->Value(handle);
    cache->Release(handle);
    return value;
  });
}

double HitsPerSecond(const Hitter& hit, std::uint64_t count, int threads, int round) {
  const auto start = std::chrono::steady_clock::now();
  {
    std::vector<std::jthread> running;
    running.reserve(threads);
    for (int thread = 0; thread < threads; ++thread) {
      running.emplace_back(hit, count, 1 + round * threads + thread);
    }
  }
  return static_cast<double>(count * threads) / Seconds(std::chrono::steady_clock::now() - start);
}

void CompareHits(std::uint64_t entries) {
  const auto lru = [=](int shard_bits) {
    return FillRocksDb(rocksdb::NewLRUCache(64_GiB, shard_bits, false, 0), entries);
  };
  const auto clock = [=] {
    const rocksdb::HyperClockCacheOptions options(entries * kEntryCharge * 5 / 4, kEntryCharge, 0,
                                                  false, nullptr,
                                                  rocksdb::kDontChargeCacheMetadata);
    return FillRocksDb(options.MakeSharedCache(), entries);
  };
  const std::vector<std::pair<std::string, std::function<Hitter()>>> caches{
      {"ElasticCache", [=] { return FillElastic(entries); }},
      {"LRUCache, 64 shards", [=] { return lru(6); }},
      {"LRUCache, 1024 shards", [=] { return lru(10); }},
      {"HyperClockCache", clock}};

  struct Contender {
    Hitter hit;
    std::int64_t bytes;
    double fill_seconds;
  };
  std::vector<Contender> contenders;
  const std::uint64_t count = entries >= 1'000'000 ? 1'000'000 : 3'000'000;
  for (const auto& [name, fill] : caches) {
    malloc_trim(0);
    const std::int64_t before = testing::AnonymousBytes();
    const auto start = std::chrono::steady_clock::now();
    Hitter hit = fill();
    const double fill_seconds = Seconds(std::chrono::steady_clock::now() - start);
    hit(count, 0);
    malloc_trim(0);
    contenders.push_back({std::move(hit), testing::AnonymousBytes() - before, fill_seconds});
  }
  const auto rates =
      bench::MediansOfTurns(2 * caches.size(), [&](std::size_t i, std::size_t round) {
        return HitsPerSecond(contenders[i % caches.size()].hit, count, i < caches.size() ? 1 : 2,
                             static_cast<int>(round));
      });
  for (std::size_t i = 0; i < caches.size(); ++i) {
    const auto& [hit, bytes, fill_seconds] = contenders[i];
    const double each = static_cast<double>(bytes) / static_cast<double>(entries);
    fmt::print("{:>10}  {:<22}{:>12.1f}{:>12.1f}{:>12.1f}{:>12.1f}\n", entries, caches[i].first,
               rates[i] / 1e6, rates[caches.size() + i] / 1e6,
               static_cast<double>(entries) / fill_seconds / 1e6,
               each - sizeof(HitKey) - sizeof(void*));
  }
  std::fflush(stdout);
}

}  // namespace
}  // namespace ebbcache

int main(int argc, char** argv) {
  std::vector<std::string> sizes(argv + 1, argv + argc);
  if (sizes.empty()) sizes = {"10000", "1000000", "10000000"};
  fmt::print("Millions of hits (medians) and of inserts a second; bytes beyond key and value\n");
  fmt::print("{:>10}  {:<22}{:>12}{:>12}{:>12}{:>12}\n", "entries", "cache", "1 thread",
             "2 threads", "inserts", "overhead");
  for (const std::string& size : sizes) ebbcache::CompareHits(std::stoull(size));
}
