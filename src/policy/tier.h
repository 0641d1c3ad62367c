// What stays in one tier of a cache, and for how long.
//
// Linear elastic caching (Kumar, Lipcon, Purohit, Sarlos, CIDR 2025): a rental policy gives a page
// a TTL at every access, and an eviction policy acts only when the tier is full. The server, the
// library and the simulator all decide through this class.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "ebbcache/result.h"
#include "ebbcache/units.h"

namespace ebbcache::policy {

// Names a resident page. Slots are small, dense and reused.
using Slot = std::uint32_t;
inline constexpr Slot kNoSlot = UINT32_MAX;

struct Access {
  std::uint64_t key = 0;  // The same for every access to a page, resident or not.
  std::uint64_t size = 0;
  Money miss_cost;
  std::uint8_t operation = 0;
  Instant now;  // An instant earlier than one already seen is taken as that one.
  // Nobody has asked for the page yet. Until it is touched, it is evicted before all others.
  bool speculative = false;
};

struct TierOptions {
  std::uint64_t capacity = UINT64_MAX;
  Rent rent;
  std::string rental = "breakeven";
  std::string eviction = "lru";
  std::uint64_t seed = 1;
};

// Keeps the books only: its owner holds the bytes, and drops the pages that it names. It owns no
// clock, thread or file, and is not thread-safe.
class Tier {
 public:
  // Fails, listing the choices, if a policy is unknown.
  static Result<Tier> Create(const TierOptions& options);

  // Records a miss, and makes the page resident. Returns kNoSlot if the page is not admitted.
  // It evicts nothing: call PopVictim first.
  Slot Insert(const Access& access);
  // Records a hit, and sets a new TTL.
  void Touch(Slot slot, const Access& access);
  // Removes a page for the owner's own reasons.
  void Erase(Slot slot, Instant now);

  // Removes a page whose TTL ended before `now`, and returns its key.
  std::optional<std::uint64_t> PopExpired(Instant now);
  // Removes a page, and returns its key, unless `incoming` more bytes fit already.
  std::optional<std::uint64_t> PopVictim(std::uint64_t incoming, Instant now);

  void SetCapacity(std::uint64_t capacity);
  void SetRent(Rent rent, Instant now);

  std::uint64_t resident_bytes() const;
  // The integral of resident bytes up to `now`. An expired page counts until its TTL ended.
  double ByteSeconds(Instant now) const;

  // What the rental policy has learned, in a versioned format. Empty if it does not learn.
  std::string SaveModel() const;
  Result<void> LoadModel(std::string_view saved);
};

}  // namespace ebbcache::policy
