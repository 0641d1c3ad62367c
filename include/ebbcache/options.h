// How an ObjectCache is set up.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ebbcache/clock.h"
#include "ebbcache/prices.h"
#include "ebbcache/result.h"
#include "ebbcache/units.h"

namespace ebbcache {

class FileSystem;  // See ebbcache/file_system.h.

// How objects are cut into blocks. All three sizes are powers of two, from 4 KiB to 4 MiB.
struct BlockSizes {
  // Blocks within `edge_span` of either end, where formats keep their metadata, have this size.
  std::uint32_t edge = 16_KiB;
  std::uint32_t edge_span = 256_KiB;
  // The blocks between grow with the object, to about 1/16384 of it, from `edge` up to this size.
  std::uint32_t largest = 1_MiB;

  // Reads "EDGE,EDGE_SPAN,LARGEST", as in "16KiB,256KiB,1MiB", or one size for all blocks.
  static Result<BlockSizes> Parse(std::string_view text);
  bool operator==(const BlockSizes&) const = default;
};

// The user's word that the objects whose "bucket/key" matches `glob` do not change for `duration`
// after the origin confirmed them. In the glob, * also matches "/".
struct TrustRule {
  std::string glob;
  Duration duration = kForever;

  // Reads "GLOB=DURATION" or "GLOB=forever".
  static Result<TrustRule> Parse(std::string_view text);
};

// Why a block was read: a feature of the learned rental policy.
enum class Operation : std::uint8_t { kRange, kFooter, kWhole, kDeclared, kReadAhead };

// One read that the cache answered. The views last for the call.
struct ReadEvent {
  Instant time;
  std::string_view bucket;
  std::string_view key;
  std::string_view etag;
  std::uint64_t object_size = 0;
  ByteRange range;
  Operation operation = Operation::kRange;
};

// Runs the cache's background jobs, which may block on the disk. Thread-safe.
class Executor {
 public:
  virtual ~Executor() = default;
  // Runs `job` later, never within this call.
  virtual void Post(std::function<void()> job) = 0;
  // Called by the cache's blocking calls while they wait. An executor with no threads of its own
  // runs one job here. Returns false if it ran none.
  virtual bool RunOne() { return false; }
};

struct CacheOptions {
  // Created if missing. Refused if it holds other files, is in use, or belongs to another origin.
  // Unused when `disk_bytes` is 0.
  std::filesystem::path directory{};
  std::uint64_t disk_bytes = 10_GiB;  // Allocated bytes, index included. 0 for no disk tier.
  std::uint64_t ram_bytes = 256_MiB;  // 0 for no RAM tier.
  // Buffers for bytes on their way from the origin or the disk, beyond `ram_bytes`.
  std::uint64_t in_flight_bytes = 256_MiB;

  Prices prices{};
  std::string rental = "learned";  // For each tier that has a rent.
  std::string eviction = "lru";
  std::filesystem::path model{};  // A model from `ebbcache train` for `learned` to start from.
  BlockSizes blocks{};
  bool read_ahead = true;
  bool read_ahead_across_objects = true;  // Turn off where other caches own the other objects.

  // How long the origin's confirmation of a version lets ranged reads go unasked.
  Duration lease = std::chrono::seconds(10);
  std::vector<TrustRule> trust{};  // The first match counts.

  // Called for each read, in batches and one call at a time. It must not block or call the cache.
  std::function<void(const ReadEvent&)> on_read{};
  // Called with a line about trouble that the cache survived, such as a failing disk. Likewise.
  std::function<void(std::string_view)> on_warning{};

  // Each is the real thing when null. With an executor the cache starts no thread of its own, and
  // its owner calls ObjectCache::Maintain.
  std::shared_ptr<Clock> clock{};
  std::shared_ptr<FileSystem> file_system{};
  std::shared_ptr<Executor> executor{};
};

}  // namespace ebbcache
