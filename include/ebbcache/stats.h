// What an ObjectCache holds and what it has cost. Counters start at zero when the cache opens.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ebbcache/origin.h"
#include "ebbcache/units.h"

namespace ebbcache {

struct Bill {
  Money requests;
  Money transfer;
  Money ram_rent;
  Money disk_rent;
  Money waiting;  // Modelled from the prices. Nobody bills it, so it is not in the total.

  Money total() const { return requests + transfer + ram_rent + disk_rent; }
};

struct CacheStats {
  std::uint64_t ram_bytes = 0;        // Blocks in the RAM tier.
  std::uint64_t disk_bytes = 0;       // Allocated on disk, index included.
  std::uint64_t disk_data_bytes = 0;  // The blocks among those.
  std::uint64_t disk_files = 0;       // Sparse files: one for each object version on disk.
  std::uint64_t in_flight_bytes = 0;  // Buffers in use.
  std::uint64_t unwritten_bytes = 0;  // Blocks waiting to be written to disk and recorded.
  bool disk_healthy = true;           // False while the disk is being avoided.

  std::uint64_t reads = 0;           // GETs answered with a body.
  std::uint64_t heads = 0;           // HEADs answered, and GETs answered "not modified".
  std::uint64_t hits = 0;            // Reads that needed no byte from the origin when they arrived.
  std::uint64_t bytes_from_ram = 0;  // Bytes handed to readers, by where they were found.
  std::uint64_t bytes_from_disk = 0;
  std::uint64_t bytes_from_origin = 0;

  std::uint64_t origin_gets = 0;
  std::uint64_t origin_heads = 0;
  std::uint64_t origin_bytes = 0;
  std::uint64_t origin_errors = 0;     // Requests that the origin failed to answer.
  Duration origin_wait{};              // Time to the first byte, summed over GETs and HEADs.
  std::uint64_t versions_changed = 0;  // Cached versions found overwritten or deleted.

  std::uint64_t read_ahead_bytes = 0;       // Fetched before anybody asked for them.
  std::uint64_t read_ahead_used_bytes = 0;  // Of those, read later.

  std::uint64_t ram_expired_bytes = 0;
  std::uint64_t ram_evicted_bytes = 0;
  std::uint64_t disk_expired_bytes = 0;
  std::uint64_t disk_evicted_bytes = 0;
  std::uint64_t disk_writes = 0;
  std::uint64_t disk_written_bytes = 0;
  std::uint64_t disk_punches = 0;
  std::uint64_t disk_errors = 0;     // Failed or stalled calls.
  std::uint64_t corrupt_blocks = 0;  // Blocks that failed their checksum, and were fetched again.
  // Fetched bytes that the disk had evicted lately: those that twice the disk would have held.
  std::uint64_t refetched_bytes = 0;

  double ram_byte_seconds = 0;
  double disk_byte_seconds = 0;
  Bill bill;           // The cache's own GETs and HEADs, and its rents. Listings are the caller's.
  Bill bill_uncached;  // The same reads and HEADs, each sent straight to the origin.
};

// Traffic for the objects in one folder, such as "bucket/events/".
struct PrefixStats {
  std::string prefix;
  std::uint64_t reads = 0;
  std::uint64_t bytes_read = 0;
  std::uint64_t origin_gets = 0;
  std::uint64_t origin_heads = 0;  // Confirmations, which trusting the prefix would save.
  std::uint64_t origin_bytes = 0;
};

struct ObjectStatus {
  ObjectName name;
  std::uint64_t size = 0;
  std::uint64_t cached_bytes = 0;  // In either tier.
  std::uint64_t ram_bytes = 0;
  std::uint64_t disk_bytes = 0;
};

struct ColumnStatus {
  std::string name;
  std::uint64_t size = 0;  // Over all row groups.
  std::uint64_t cached_bytes = 0;
};

}  // namespace ebbcache
