// What stays in one tier of a cache, and for how long.
//
// Linear elastic caching (Kumar, Lipcon, Purohit, Sarlos, CIDR 2025): a rental policy gives a page
// a TTL at every access, and an eviction policy acts only when the tier is full. The server, the
// library and the simulator all decide through this class.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "ebbcache/result.h"
#include "ebbcache/units.h"
#include "policy/access.h"

namespace ebbcache::policy {

class PerPageTtls;  // See policy/per_page.h.

struct LearnerOptions {
  // The most memory for what the learner remembers of pages, resident or not. Past it, it learns
  // from a sample of them.
  std::uint64_t history_bytes = 16_MiB;
  // Hides the miss cost and the operation: every page is taken to cost the mean.
  bool hide_cost_and_operation = false;
  // Runs a training job later, on any thread. The job needs no lock and may outlive the tier, and
  // at most one is outstanding. It is called within Insert or Touch. If null, they train instead.
  // Either way a result is first used by an access later in time than the one that began the job,
  // so an owner that runs its jobs before its clock moves gets the simulator's decisions.
  std::function<void(std::function<void()>)> post{};
};

struct TierOptions {
  std::uint64_t capacity = UINT64_MAX;
  Rent rent;  // With none, nothing expires, whatever the rental policy.
  std::string rental = "breakeven";
  std::string eviction = "lru";
  std::uint64_t seed = 1;
  LearnerOptions learner{};
  std::shared_ptr<const PerPageTtls> per_page{};  // Required by the perpage-* policies.
};

// Keeps the books only: its owner holds the bytes, and drops the pages that it names. It owns no
// clock, thread or file, and is not thread-safe. For each access the owner calls PopExpired until
// it is empty; then Touch on a hit, or on a miss PopVictim until it is empty, and Insert.
//
// A page takes 20 bytes, 9 more with a rent, and 18 more under GDSF. An emptied tier frees them.
class Tier {
 public:
  // Fails, listing the choices, if a policy is unknown.
  static Result<Tier> Create(const TierOptions& options);
  Tier(Tier&&) noexcept;
  Tier& operator=(Tier&&) noexcept;
  ~Tier();

  // False if a page is too large: for the tier, or under S3-FIFO for a tenth of it.
  bool Admits(std::uint64_t size) const;
  // Records a miss, and makes the page resident. Returns kNoSlot if the page is not admitted.
  // It evicts nothing: call PopVictim first.
  Slot Insert(const Access& access);
  // Like Insert, for a page that was last read at `access.now`, before a restart. It teaches the
  // rental policy nothing. Restore the oldest first, and before any call with the present time.
  Slot Restore(const Access& access);
  // Records a hit, and sets a new TTL. Requires: the key and size are those that were inserted.
  void Touch(Slot slot, const Access& access);
  // Removes a page for the owner's own reasons.
  void Erase(Slot slot, Instant now);

  // Removes a page whose TTL ended before `now`, in no set order, and returns its key.
  std::optional<std::uint64_t> PopExpired(Instant now) { return Optional(Expire(now)); }
  // Evicts a page, and returns its key, unless `incoming` fits already or will not be admitted.
  // Speculative pages go first, but not for each other until they fill a quarter of the tier.
  std::optional<std::uint64_t> PopVictim(const Access& incoming) {
    return Optional(EvictFor(incoming));
  }
  // Likewise for `incoming` bytes of any pages; 0 after SetCapacity. It may empty the tier.
  std::optional<std::uint64_t> PopVictim(std::uint64_t incoming, Instant now);
  // The slot of the page that was last removed, for an owner whose keys may collide.
  Slot last_removed() const;
  // No TTL ends before this, though perhaps none ends then. Instant::max() if none ever does.
  Instant NextExpiry() const;
  // When the page's TTL ends. It is still a hit at that instant.
  Instant ExpiryOf(Slot slot) const;
  std::uint64_t KeyOf(Slot slot) const;
  std::uint64_t SizeOf(Slot slot) const;

  void SetCapacity(std::uint64_t capacity);
  // Raises LearnerOptions::history_bytes. A lower value is ignored.
  void SetHistoryBytes(std::uint64_t bytes);
  // Scales what is left of each TTL. Takes time in proportion to the pages.
  void SetRent(Rent rent, Instant now);

  std::uint64_t resident_bytes() const;
  std::uint64_t resident_pages() const;
  // The integral of resident bytes up to `now`. An expired page counts until its TTL ended.
  double ByteSeconds(Instant now) const;

  // Hints that the page will be accessed soon. `slot` may be stale, or kNoSlot.
  void Prefetch(Slot slot, std::uint64_t key) const;

  // What the rental policy has learned, in a versioned format. Empty if it does not learn.
  std::string SaveModel() const;
  // Fails, and changes nothing, if `saved` is damaged (kCorrupt) or newer (kUnsupported). A policy
  // that does not learn ignores it.
  Result<void> LoadModel(std::string_view saved);

 private:
  struct State;
  explicit Tier(std::unique_ptr<State> state);

  // GCC returns an optional through memory, which stalls, so the hot calls build theirs inline.
  struct Popped {
    std::uint64_t key = 0;
    std::uint64_t count = 0;
  };
  static std::optional<std::uint64_t> Optional(Popped popped) {
    return popped.count == 0 ? std::nullopt : std::optional(popped.key);
  }
  Popped Expire(Instant now);
  Popped EvictFor(const Access& incoming);

  std::unique_ptr<State> state_;
};

}  // namespace ebbcache::policy
