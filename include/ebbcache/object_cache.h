// A read cache for an object store: an elastic RAM tier over sparse files.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ebbcache/options.h"
#include "ebbcache/origin.h"
#include "ebbcache/reader.h"
#include "ebbcache/result.h"
#include "ebbcache/stats.h"

namespace ebbcache {

namespace cache {
class Pin;
}  // namespace cache

// What a reader will need of one object. With neither ranges nor columns, it is the whole object.
struct Declaration {
  ObjectName name;
  std::vector<Range> ranges{};
  // Parquet columns by dotted path; a group stands for all below it. Declaring any also declares
  // the footer and at least the last 64 KiB.
  std::vector<std::string> columns{};
};

struct WarmReport {
  std::uint64_t declared_bytes = 0;
  std::uint64_t requests = 0;       // GETs for what was missing.
  std::uint64_t fetched_bytes = 0;  // What those GETs bring.
  Money cost;                       // What they are billed.
  std::uint64_t capacity = 0;       // The most that the cache can keep, of all objects.
};

struct PurgeReport {
  std::uint64_t objects = 0;
  std::uint64_t bytes = 0;
};

// One range of a batch, and where its bytes go.
struct RangeBuffer {
  std::uint64_t offset = 0;
  std::span<std::byte> out;
};

// Keeps the declared blocks of one version on disk: no eviction, overwrite or purge touches them
// while it lives. Thread-safe. It must not outlive its cache.
class Lease {
 public:
  const ObjectInfo& info() const;
  // What was declared: sorted, and merged where ranges touch.
  const std::vector<ByteRange>& ranges() const;

  // Fills `out` from `offset`, checksums checked. Blocks. Fails with kInvalidRange if any of those
  // bytes was not declared.
  Result<void> Read(std::uint64_t offset, std::span<std::byte> out) const;

  // The sparse file itself, as long as the object, to hand to an ordinary reader. Only ranges() are
  // valid in it: elsewhere it may read as zeros, and nothing checks what is read.
  std::filesystem::path UncheckedPath() const;

 private:
  friend class ObjectCache;
  explicit Lease(std::shared_ptr<cache::Pin> pin);

  std::shared_ptr<cache::Pin> pin_;
};

// Every read gives the exact bytes of one version of an object, or fails. Trouble with the cache's
// disk costs misses, not errors. docs/consistency.md says when a read asks the origin.
//
// Thread-safe. Calls that block must not be made from a callback or an executor's job.
class ObjectCache {
 public:
  static Result<std::unique_ptr<ObjectCache>> Open(std::shared_ptr<Origin> origin,
                                                   CacheOptions options);

  // Ends what is under way with kCancelled, and writes what is waiting to disk.
  // Requires: no Reader or Lease is left.
  ~ObjectCache();
  ObjectCache(const ObjectCache&) = delete;
  ObjectCache& operator=(const ObjectCache&) = delete;

  // Reading.

  // Opens the object, as a HEAD does: later reads see every write that finished before. Blocks.
  Result<ObjectInfo> Stat(const ObjectName& name);

  // Reads up to out.size() bytes from `offset`, and returns how many there were. Blocks.
  Result<std::size_t> Read(const ObjectName& name, std::uint64_t offset, std::span<std::byte> out);
  // The same without blocking. `out` must stay valid until `done` is called.
  void Read(const ObjectName& name, std::uint64_t offset, std::span<std::byte> out,
            Callback<std::size_t> done);

  // Fills every buffer from one version, with the fetches planned together. A range that passes the
  // object's end fails with kInvalidRange. Blocks.
  Result<void> ReadBatch(const ObjectName& name, std::span<const RangeBuffer> ranges);
  // The same without blocking. The bytes that `ranges` point to must stay valid until `done`.
  void ReadBatch(const ObjectName& name, std::span<const RangeBuffer> ranges,
                 const Callback<void>& done);

  // Begins a GET or a HEAD. `done` is called once the version is settled and the first bytes are on
  // their way. A failed If-Match or If-Unmodified-Since is kPreconditionFailed.
  void OpenReader(const ReadRequest& request, Callback<Reader> done);
  // The same if it would succeed from RAM without asking anybody, and otherwise empty. It allocates
  // nothing, and takes no lock that other threads' hits take.
  std::optional<Reader> TryOpenReader(const ReadRequest& request);

  // Declaring. An unknown column is kInvalidArgument, with near matches in the message. These
  // block.

  // Fetches what is missing, verifies the rest, and pins it all on disk. Fails with kNoSpace, at
  // once, if it cannot fit beside the other leases.
  Result<Lease> Declare(const Declaration& declaration);
  // Fetches what is missing, and pins nothing.
  Result<WarmReport> Warm(const Declaration& declaration);
  // What Warm would do. It fetches nothing but the footer, and that only for columns.
  Result<WarmReport> PlanWarm(const Declaration& declaration);

  // Telling the cache what passed it by.

  // A moment in the cache's order of events.
  struct Ticket {
    std::uint64_t order = 0;
    Instant time{};
  };
  // Take one just before sending a listing to the origin.
  Ticket TakeTicket();
  // A listing opens its objects, confirms or unconfirms those in its interval, and guides
  // read-ahead. Call this before the listing's reader can act on it.
  void Listed(const Listing& listing, Ticket sent);
  // The object was written or deleted, or may have been. Call this once the origin has answered and
  // before the writer hears of it: the next read of any version then asks, trusted or not.
  void Invalidate(const ObjectName& name);

  // Looking inside.

  CacheStats Stats();
  // The busiest folders, most reads first.
  std::vector<PrefixStats> TopPrefixes(std::size_t count);
  // The cached objects under `prefix`, in key order.
  std::vector<ObjectStatus> Status(std::string_view bucket, std::string_view prefix);
  // How much of each Parquet column is cached. Empty unless the footer is. It never asks the
  // origin, and does not count as a read. Blocks.
  std::vector<ColumnStatus> Columns(const ObjectName& name);
  // Forgets the objects under `prefix`. Leased blocks go when their leases do.
  PurgeReport Purge(std::string_view bucket, std::string_view prefix);

  // Returns once what has been fetched so far is in the tiers, or has been given up on. Blocks.
  void Flush();

  // Does what is due: expiry, index writes, timeouts. The cache calls it several times a second,
  // unless it was given an executor.
  void Maintain();

 private:
  struct Owned;
  ObjectCache(std::unique_ptr<Owned> owned, std::shared_ptr<cache::Core> core);

  std::unique_ptr<Owned> owned_;
  std::shared_ptr<cache::Core> core_;
};

}  // namespace ebbcache
