// RocksDB's read throughput when every block is cached. Usage: rocksdb_hits NEW_DIRECTORY
#include <array>
#include <chrono>
#include <thread>

#include "base/text.h"
#include "ebbcache/rocksdb_cache.h"
#include "turns.h"
#include "zipf_database.h"

namespace ebbcache::bench {
namespace {

constexpr std::uint32_t kCachedBlocks = 256_MiB / kBlockBytes;

double ReadsPerSecond(const Database& database, const std::vector<std::uint32_t>& reads,
                      std::size_t threads) {
  const auto start = std::chrono::steady_clock::now();
  {
    std::vector<std::jthread> running;
    running.reserve(threads);
    for (std::size_t thread = 0; thread < threads; ++thread) {
      running.emplace_back([&, thread] {
        for (std::size_t i = thread; i < reads.size(); i += threads) database.Read(reads[i]);
      });
    }
  }
  return static_cast<double>(reads.size()) / Seconds(std::chrono::steady_clock::now() - start);
}

void CompareReads(const std::filesystem::path& directory) {
  // A miss so dear that nothing expires during the run, while the policy does all its usual work.
  const auto elastic = *RocksDbCache::Create({.miss_cost = Money{1e-4}});
  const std::array<Database, 2> databases{
      Database(directory, kCachedBlocks, rocksdb::NewLRUCache(1_GiB)),
      Database(directory, kCachedBlocks, elastic)};
  for (const Database& database : databases) {
    for (std::uint32_t block = 0; block < kCachedBlocks; ++block) database.Read(block);
  }
  const std::vector<std::uint32_t> reads = DrawBlocks(ZipfShares(kCachedBlocks), 400'000, 1);
  const std::uint64_t misses = elastic->Stats().misses;

  for (const std::size_t threads : {1, 2}) {
    const auto rates = MediansOfTurns(2, [&](std::size_t database, std::size_t) {
      return ReadsPerSecond(databases[database], reads, threads);
    });
    fmt::print("{} thread(s): LRUCache {:.0f} reads/s, RocksDbCache {:.0f}, ratio {:.3f}\n",
               threads, rates[0], rates[1], rates[1] / rates[0]);
  }
  fmt::print("misses while timing: {}\n", elastic->Stats().misses - misses);
}

}  // namespace
}  // namespace ebbcache::bench

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: rocksdb_hits NEW_DIRECTORY");
  ebbcache::bench::CompareReads(argv[1]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
