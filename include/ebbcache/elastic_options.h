// How an ElasticCache is set up, and what it reports.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "ebbcache/clock.h"
#include "ebbcache/prices.h"
#include "ebbcache/units.h"

namespace ebbcache {

struct ElasticOptions {
  // A ceiling on the sum of the entries' sizes. The rent decides how much of it is used.
  std::uint64_t capacity = 1_GiB;
  Rent rent = Prices{}.ram_rent;   // With none, entries stay until they are evicted.
  std::string rental = "learned";  // Or "breakeven", "randomized", or "ttl:DURATION".
  std::string eviction = "lru";    // Or "gdsf", or "s3fifo".
  // The contents of a file from `ebbcache train`, for "learned" to start from.
  std::string model{};
  // What "learned" may remember of keys, present or gone, for each entry that the cache has held at
  // its fullest. It remembers a key in 16 bytes. If empty, 8, or in a RocksDbCache 128.
  std::optional<std::uint32_t> history_bytes_per_entry{};

  // Each shard has its own lock and an equal share of the capacity; a larger entry is not kept.
  // At most 64. With 0 there is one a core, up to 16, but none with a share under 64 MiB.
  std::size_t shards = 0;
  // Whether a thread of the cache's own calls Maintain, 20 times a second.
  bool background = true;
  // Whether Maintain calls malloc_trim(3) once the cache has shrunk by an eighth, and by 8 MiB.
  // Without it, glibc keeps most of what the values free.
  bool trim_heap = true;
  // With a clock, or without `background`, every hit reads the time and TTLs are exact. Otherwise
  // no hit does, and an entry may outlast its TTL: by a tenth of a second, or when very many
  // entries are hit at once, by up to 7 seconds for each million in its shard.
  std::shared_ptr<Clock> clock{};
};

// What the policies know of an entry.
struct EntryCost {
  std::uint64_t size = 1;              // The bytes that it pays rent on, and takes of the capacity.
  Money miss_cost = Prices{}.per_get;  // What it costs to make again.
  std::uint8_t operation = 0;          // A kind of your own, 0 to 15, that "learned" tells apart.
};

// Counters start at zero when the cache is created.
struct ElasticStats {
  // These two include what only a handle keeps alive.
  std::uint64_t entries = 0;
  std::uint64_t bytes = 0;

  std::uint64_t hits = 0;
  std::uint64_t misses = 0;
  std::uint64_t inserts = 0;  // Loads included.
  std::uint64_t expired = 0;
  std::uint64_t evicted = 0;
  std::uint64_t too_large = 0;  // Inserts that no shard had room for.

  double byte_seconds = 0;
  Money rent;
  Money miss_costs;  // Of every insert.

  Money bill() const { return rent + miss_costs; }
};

}  // namespace ebbcache
