// One part of an ElasticCache: its entries, and the tier that decides which stay.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "ebbcache/detail/untyped_cache.h"
#include "elastic/cell_index.h"
#include "elastic/cell_pool.h"
#include "elastic/entry.h"
#include "elastic/hit_buffer.h"
#include "policy/column.h"
#include "policy/tier.h"

namespace ebbcache::elastic {

// Users' hashes may be poor; std::hash of an integer is the integer. SplitMix64's finalizer.
constexpr std::uint64_t Spread(std::uint64_t hash) {
  hash = (hash ^ (hash >> 30U)) * 0xbf58476d1ce4e5b9;
  return (hash ^ (hash >> 27U)) * 0x94d049bb133111eb;
}

// What the learner of a shard may remember until the entries are many.
inline constexpr std::uint64_t kFirstHistoryBytes = 16_KiB;

struct ShardOptions {
  ItemType type;
  const Clock* clock;
  bool exact_time;  // Whether hits read the clock. If not, they count when they are drained.
  std::uint32_t history_bytes_per_entry;
  std::size_t buffers;  // A power of two.
  std::uint64_t capacity;
  Rent rent;
};

// A hit takes no lock: it finds a cell in the index, pins it, and only then compares its key, as a
// cell may be reused at any moment. It marks the entry, and if it was the first to do so, lists it
// in a buffer, which the next write or Maintain drains into the tier. When hits outrun that, they
// only mark, and Maintain sweeps for the marks at its own pace. Either way a marked entry that the
// tier gives up goes back in.
//
// All else is done under one mutex. An entry that the tier gives up while it is pinned is "held":
// it still takes room and pays rent, and outlasts its last pin only if it was hit meanwhile.
//
// The calls are UntypedCache's, with hashes that have been Spread. Thread-safe.
class Shard {  // NOLINT(clang-analyzer-optin.performance.Padding): it parts the cache lines.
 public:
  Shard(const ShardOptions& options, policy::Tier tier);
  Shard(const Shard&) = delete;
  Shard& operator=(const Shard&) = delete;
  ~Shard();

  void* Lookup(KeyRef key) {
    if (exact_time_) [[unlikely]] {
      FollowClock();
    }
    Cell cell = 0;
    Entry* entry = nullptr;
    const bool found = index_.Find(key.hash, [&](Cell candidate) {
      cell = candidate;
      entry = &At(cell);
      if (!entry->TryPin()) return false;
      if (type_.has_key(entry->item(), key.key)) return true;
      if (!entry->TryUnpin()) Release(*entry, false);
      return false;
    });
    if (!found) return LookupLocked(key);
    if (!entry->Is(Entry::kHit)) MarkHit(cell);
    return entry->item();
  }
  void* Insert(KeyRef key, const NewItem& item, bool must_fit);
  Result<void*> Load(KeyRef key, const std::function<Result<NewItem>()>& load);
  bool Erase(KeyRef key);
  void Clear(bool pinned_too);
  bool Release(Entry& entry, bool erase_if_last);

  void ForEach(const std::function<void(const void* item)>& visit);
  std::uint64_t PinnedBytes();

  void SetCapacity(std::uint64_t capacity);
  void SetPrices(Rent rent, double miss_cost_factor);
  void AddTo(ElasticStats& stats);
  void Maintain();

 private:
  // A miss cost, as a float whose last four bits are the operation.
  class Price {
   public:
    Price() = default;
    explicit Price(const EntryCost& cost);
    policy::Access For(std::uint64_t hash, std::uint64_t size, Instant now) const;

   private:
    std::uint32_t bits_ = 0;
  };

  struct Held {
    Cell cell;
    std::uint64_t size;
    Price price;
    std::uint64_t* counter;  // Of the reason why the tier gave it up.
  };

  struct PendingLoad;
  using Loads = std::unordered_multimap<std::uint64_t, std::shared_ptr<PendingLoad>>;

  // The shard's lock. Items that die under it are destroyed once it is let go.
  class Lock {
   public:
    explicit Lock(Shard& shard) : shard_(shard), lock_(shard.mutex_) {}
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;
    ~Lock();

    void Doom(Cell cell) { doomed_.push_back(cell); }
    // Bounds the search for an entry that was not hit, when nearly all were.
    bool MaySpareVictim() { return ++spared_ <= 64; }

   private:
    Shard& shard_;
    std::unique_lock<std::mutex> lock_;
    std::vector<Cell> doomed_;
    int spared_ = 0;
  };

  Entry& At(Cell cell) const { return Entry::Of(cells_.Address(cell) + item_offset_); }
  std::uint64_t HashOf(Entry& entry) const { return Spread(type_.hash(entry.item())); }

  void MarkHit(Cell cell);
  void FollowClock();
  void* LookupLocked(KeyRef key);
  void* FinishLoad(PendingLoad& load, const Result<NewItem>* outcome);
  // Calls `visit(cell, lock)` for each findable entry, letting go of the lock now and then.
  void Walk(const std::function<void(Cell, Lock&)>& visit);

  // All of these require the lock.
  std::optional<Cell> Find(KeyRef key) const;
  Loads::iterator FindLoad(KeyRef key);
  bool Findable(Cell cell) const;
  void ResizeIndex();
  // Reads the clock, tells the tier of all hits, and drops what has expired. False if it left some
  // for later.
  bool CatchUp(Lock& lock);
  void SetTime(Instant now);
  void DrainHits();
  void SweepForHits();
  void Touch(std::span<const Cell> cells);
  void* Add(Lock& lock, KeyRef key, const NewItem& item, bool must_fit);
  void* AddUnfindable(const NewItem& item);
  Cell Construct(const NewItem& item);
  bool Admit(Entry& entry, const policy::Access& access, Price price);
  void MakeRoom(Lock& lock, const policy::Access& incoming);
  bool EvictOne(Lock& lock, std::uint64_t incoming);
  // Removes the entry, if any, that `pop()` takes from the tier.
  template <typename Pop>
  bool DropPopped(Lock& lock, std::uint64_t& counter, Pop pop);
  void Hold(Entry& entry, const Held& held);
  void Unlink(Lock& lock, std::uint64_t hash, Cell cell);
  bool ForgetKey(Lock& lock, KeyRef key);
  double ByteSeconds() const { return tier_.ByteSeconds(now_) + held_byte_seconds_; }

  // What hits read.
  const ItemType type_;
  const std::size_t item_offset_;
  const bool exact_time_;
  const Clock& clock_;
  std::vector<HitBuffer> buffers_;
  CellPool cells_;
  alignas(64) CellIndex index_;

  alignas(64) std::atomic<bool> unlisted_hits_ = false;  // Since the sweep began.
  alignas(64) std::atomic<Instant> now_;                 // Written under the lock.
  std::mutex mutex_;
  policy::Tier tier_;
  policy::Column<Price> prices_;  // By slot.
  std::unordered_map<const Entry*, Held> held_;
  Loads loads_;       // Under way, for keys that have not been written since they began.
  Cell unswept_ = 0;  // The sweep goes down from here.
  std::uint64_t capacity_;
  std::uint64_t held_bytes_ = 0;
  double held_byte_seconds_ = 0;
  const std::uint32_t history_bytes_per_entry_;
  std::uint64_t history_bytes_ = kFirstHistoryBytes;
  Rent rent_;
  double miss_cost_factor_ = 1;
  ElasticStats stats_;  // Its rent and byte-seconds reach to the last change of prices.
};

}  // namespace ebbcache::elastic
