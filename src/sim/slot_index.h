// Finds a resident page's slot by its key.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "policy/memory_hints.h"
#include "policy/tier.h"

namespace ebbcache::sim {

// Linear probing over 8-byte entries, which a replay can prefetch since it knows the keys to come.
// The tier holds the keys, which must be well spread. A victim's key cannot be foreseen, so its
// entry is left to go stale, and the table is built afresh when it fills.
//
// Invariants: at most 3/8 of the entries are used; each live slot has an entry.
class SlotIndex {
 public:
  policy::Slot Find(std::uint64_t key, const policy::Tier& tier) const {
    for (std::size_t i = Home(key);; i = Next(i)) {
      const Entry entry = entries_[i];
      if (entry.slot == policy::kNoSlot) return policy::kNoSlot;
      if (entry.tag == Tag(key) && live_[entry.slot] && tier.KeyOf(entry.slot) == key) {
        return entry.slot;
      }
    }
  }

  // Requires: the tier has just put `key` in `slot`.
  void Insert(std::uint64_t key, policy::Slot slot, const policy::Tier& tier) {
    if (slot >= live_.size()) live_.resize(slot + 1024);
    if (used_ >= entries_.size() / 8 * 3) Rebuild(tier);
    live_[slot] = true;
    Place(key, slot);
  }
  void Erase(policy::Slot slot) { live_[slot] = false; }

  void Prefetch(std::uint64_t key) const {
    policy::PrefetchLine(&entries_[Home(key)]);
    policy::PrefetchLine(&entries_[Home(key + 2)]);  // The probes may run into the next line.
  }
  // Usually the slot that Find will give, without touching the tier's memory.
  policy::Slot Guess(std::uint64_t key) const {
    std::size_t i = Home(key);
    for (int probes = 0; probes < 2; ++probes) {
      i = (i + static_cast<std::size_t>(entries_[i].tag != Tag(key))) & (entries_.size() - 1);
    }
    const policy::Slot slot = entries_[i].slot;
    return slot == policy::kNoSlot ? 0 : slot;  // Any real slot spares the tier a wrong branch.
  }

 private:
  struct Entry {
    std::uint32_t tag = 0;
    policy::Slot slot = policy::kNoSlot;
  };

  static std::uint32_t Tag(std::uint64_t key) { return key >> 32U; }
  std::size_t Home(std::uint64_t key) const { return key & (entries_.size() - 1); }
  std::size_t Next(std::size_t i) const { return (i + 1) & (entries_.size() - 1); }

  void Place(std::uint64_t key, policy::Slot slot) {
    std::size_t i = Home(key);
    while (entries_[i].slot != policy::kNoSlot) i = Next(i);
    entries_[i] = {Tag(key), slot};
    ++used_;
  }

  void Rebuild(const policy::Tier& tier) {
    const std::size_t size = std::bit_ceil(4 * live_.size());
    if (size != entries_.size()) {
      entries_ = std::vector<Entry>();  // Never hold both tables.
      entries_.reserve(size);
      policy::AskForHugePages(entries_.data(), size * sizeof(Entry));
    }
    entries_.assign(size, {});
    used_ = 0;
    for (policy::Slot slot = 0; slot < live_.size(); ++slot) {
      if (slot + 16 < live_.size() && live_[slot + 16]) Prefetch(tier.KeyOf(slot + 16));
      if (live_[slot]) Place(tier.KeyOf(slot), slot);
    }
  }

  std::vector<Entry> entries_ = std::vector<Entry>(1024);
  std::vector<bool> live_;
  std::size_t used_ = 0;
};

}  // namespace ebbcache::sim
