// What a cache keeps in front of each item.
#pragma once

#include <atomic>
#include <cstdint>

#include "base/check.h"
#include "policy/access.h"

namespace ebbcache::elastic {

// Never constructed: a free cell's state is zero, whether or not its page was given back.
//
// Invariants: kFindable and kHeld change only under the shard's lock. Only a findable or pinned
// entry can gain a pin. A held entry loses its last pin only under that lock.
struct Entry {
  static constexpr std::uint32_t kMaxPins = (1U << 29U) - 1;
  static constexpr std::uint32_t kHit = 1U << 29U;       // Since the tier last heard of it.
  static constexpr std::uint32_t kHeld = 1U << 30U;      // Not in the tier: only pins keep it.
  static constexpr std::uint32_t kFindable = 1U << 31U;  // In the index.

  static std::uint32_t Pins(std::uint32_t state) { return state & kMaxPins; }

  static Entry& Of(void* item) { return static_cast<Entry*>(item)[-1]; }
  void* item() { return this + 1; }

  bool Is(std::uint32_t flag) const { return (state.load(std::memory_order_relaxed) & flag) != 0; }

  // Pins it if it is findable.
  bool TryPin() {
    std::uint32_t seen = state.load(std::memory_order_relaxed);
    while ((seen & kFindable) != 0 && Pins(seen) != kMaxPins) {
      if (state.compare_exchange_weak(seen, seen + 1, std::memory_order_acquire,
                                      std::memory_order_relaxed)) {
        return true;
      }
    }
    return false;
  }

  // Requires: it is pinned, or findable under the shard's lock.
  void Pin(std::uint32_t pins = 1) {
    EBB_CHECK(Pins(state.fetch_add(pins, std::memory_order_relaxed)) + pins <= kMaxPins);
  }

  // False, with nothing done, for a held entry's last pin.
  bool TryUnpin() {
    std::uint32_t seen = state.load(std::memory_order_relaxed);
    while ((seen & (kHeld | kMaxPins)) != (kHeld | 1U)) {
      if (state.compare_exchange_weak(seen, seen - 1, std::memory_order_release,
                                      std::memory_order_relaxed)) {
        return true;
      }
    }
    return false;
  }

  // Replaces the state with `change(state)`, and returns what it was.
  template <typename Change>
  std::uint32_t Update(Change change) {
    std::uint32_t seen = state.load(std::memory_order_relaxed);
    while (!state.compare_exchange_weak(seen, change(seen), std::memory_order_acq_rel)) {
    }
    return seen;
  }

  std::atomic<std::uint32_t> state;
  policy::Slot slot;  // kNoSlot if held. Guarded by the shard's lock.
};

}  // namespace ebbcache::elastic
