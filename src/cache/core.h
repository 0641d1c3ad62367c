// The parts of an ObjectCache, and the steps that involve several of them.
//
// A read becomes an Opening, which settles the version (Fetcher, Freshness), and then a
// BlockStream, which takes each block from RAM, a Fill under way, the disk or the origin. Fills end
// up in the tiers. A read that RAM can answer skips all of that, and the lock too.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "cache/catalog.h"
#include "cache/disk_reader.h"
#include "cache/disk_tier.h"
#include "cache/fetcher.h"
#include "cache/lanes.h"
#include "cache/locked.h"
#include "cache/ram_tier.h"
#include "cache/read_ahead.h"
#include "cache/transit.h"

namespace ebbcache::cache {

// Everything here needs the lock unless it says otherwise.
class Core : public std::enable_shared_from_this<Core> {
 public:
  // What could have failed to open.
  struct Parts {
    policy::Tier ram_policy;
    policy::Tier disk_policy;
    store::MemoryFile memory;
    std::shared_ptr<Volume> volume;
  };

  // Requires: the options have a clock and an executor, and `source` lives until Close returns.
  Core(Origin& source, CacheOptions cache_options, Parts parts);

  // These take the lock themselves.
  void Maintain();
  // Blocks until nothing more will be asked of the origin, and the disk has all that it is owed.
  void Close();
  // Calls `done` once what has been fetched so far is stored, or given up on.
  void Flush(std::function<void()> done);
  // Blocks until the index has loaded, or for `at_most`.
  void AwaitReady(Duration at_most);

  // The hit path (hit_path.cc). These must not be called under the lock.
  std::optional<Reader> TryOpenReader(const ReadRequest& request);
  std::optional<std::size_t> TryRead(const ReadRequest& request, std::byte* out);
  // Hands `sink` what RAM has from the start of `range`. Returns the bytes offered and taken.
  std::pair<std::size_t, std::size_t> SendFromRam(Version& version, ByteRange range,
                                                  ByteSink& sink);

  Ticket TakeTicket(Locked& lock) { return {++last_order_, lock.now()}; }
  void BecomeReady(Locked& lock);

  // Counts a read that was answered, and tells the tiers of it.
  void NoteRead(Locked& lock, Version& version, ByteRange range, Operation operation, Instant time);
  // Tells the tiers of an access to `blocks`. Those fetched on a guess now stay, and reach the
  // disk.
  void Touch(Locked& lock, Version& version, BlockSpan blocks, Purpose purpose, Instant time);
  // The part of Touch that concerns fills under way. Returns whether any of it was a guess.
  bool WantFills(Locked& lock, Version& version, BlockSpan blocks, Purpose purpose);
  // Drops the entry's version, if it has one.
  void Retire(Locked& lock, Entry& entry);

  // Passes on at most a line every few seconds.
  void Warn(Locked& lock, std::string_view message);

  // These need no lock.
  const CacheOptions options;
  Origin& origin;
  const std::shared_ptr<Clock> clock;
  const std::shared_ptr<Executor> executor;
  std::atomic<bool> ready = false;  // Until the index has loaded, reads are passed through.
  std::atomic<bool> closing = false;
  Lanes lanes;

  CacheStats stats;  // The counters that are kept under the lock.
  Catalog catalog;
  Transit transit;
  RamTier ram;
  DiskTier disk;
  DiskReader disk_reader;
  Fetcher fetcher;
  ReadAhead read_ahead;

 private:
  friend class Locked;

  // The entry and what `request` selects, if RAM can answer it. Requires: a lane's state.
  Entry* FindHit(const ReadRequest& request, Instant now, Selection& selection, Bytes& bytes);
  void NoteHit(Locked& lock, const Hit& hit);

  std::mutex mutex_;
  std::atomic<int> deferring_ = 0;  // Threads that are running deferred actions.
  std::vector<Hit> replayed_;
  std::uint64_t last_order_ = 0;
  std::vector<std::function<void()>> when_ready_;
  Instant warned_ = kNever;
};

}  // namespace ebbcache::cache
