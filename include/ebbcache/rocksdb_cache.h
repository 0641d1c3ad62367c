// An elastic block cache for RocksDB 7.8 or 7.9:
//
//   table_options.block_cache = ebbcache::NewRocksDbCache(8_GiB);
#pragma once

#include <rocksdb/cache.h>

#include <cstdint>
#include <memory>
#include <optional>

#include "ebbcache/elastic_options.h"
#include "ebbcache/result.h"
#include "ebbcache/units.h"

namespace ebbcache {

struct RocksDbCacheOptions {
  ElasticOptions elastic{};
  // What it costs to read a block again. If empty, the price of waiting for a local SSD.
  std::optional<Money> miss_cost{};
  bool strict_capacity_limit = false;  // As in rocksdb::LRUCacheOptions.
};

// Blocks pay rent, and leave once that is dearer than a miss. RocksDB allocates them through the
// cache's memory_allocator(), which gives their pages back to the operating system. The learned
// policy tells blocks apart by size, priority and kind. There is no secondary cache. Thread-safe.
class RocksDbCache : public rocksdb::Cache {
 public:
  // Fails, naming the cause, if an option is wrong.
  static Result<std::shared_ptr<RocksDbCache>> Create(const RocksDbCacheOptions& options);

  // These are as in ElasticCache.
  virtual Result<void> SetPrices(Rent rent, double miss_cost_factor) = 0;
  virtual ElasticStats Stats() = 0;
  virtual void Maintain() = 0;

 protected:
  using Cache::Cache;
};

// With the default prices and policies. `capacity` is a ceiling, which it uses only when that pays.
std::shared_ptr<RocksDbCache> NewRocksDbCache(std::uint64_t capacity);

}  // namespace ebbcache
