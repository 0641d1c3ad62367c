// Finds a resident page's slot by its key.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "policy/tier.h"

namespace ebbcache::sim {

// Linear probing over 8-byte entries, which a replay can prefetch since it knows the keys to come.
// The tier holds the keys, which must be well spread.
//
// Invariants: at most half the entries are used; none is parted from its home by an unused one.
class SlotIndex {
 public:
  policy::Slot Find(std::uint64_t key, const policy::Tier& tier) const {
    for (std::size_t i = Home(Tag(key));; i = Next(i)) {
      const Entry entry = entries_[i];
      if (entry.slot == policy::kNoSlot) return policy::kNoSlot;
      if (entry.tag == Tag(key) && tier.KeyOf(entry.slot) == key) return entry.slot;
    }
  }

  // Requires: `key` is absent.
  void Insert(std::uint64_t key, policy::Slot slot) {
    if (++used_ > entries_.size() / 2) {
      for (const Entry entry : std::exchange(entries_, std::vector<Entry>(2 * entries_.size()))) {
        if (entry.slot != policy::kNoSlot) Place(entry);
      }
    }
    Place({Tag(key), slot});
  }

  // Requires: it was inserted.
  void Erase(std::uint64_t key, policy::Slot slot) {
    const std::size_t mask = entries_.size() - 1;
    std::size_t hole = Home(Tag(key));
    while (entries_[hole].slot != slot) hole = Next(hole);
    for (std::size_t i = Next(hole); entries_[i].slot != policy::kNoSlot; i = Next(i)) {
      if (((i - Home(entries_[i].tag)) & mask) < ((i - hole) & mask)) continue;
      entries_[hole] = entries_[i];
      hole = i;
    }
    entries_[hole] = {};
    --used_;
  }

  void Prefetch(std::uint64_t key) const { __builtin_prefetch(&entries_[Home(Tag(key))]); }
  // Usually the slot that Find will give, without touching the tier's memory.
  policy::Slot Guess(std::uint64_t key) const {
    const std::size_t home = Home(Tag(key));
    const Entry entry = entries_[entries_[home].tag == Tag(key) ? home : Next(home)];
    return entry.tag == Tag(key) ? entry.slot : policy::kNoSlot;
  }

 private:
  struct Entry {
    std::uint32_t tag = 0;
    policy::Slot slot = policy::kNoSlot;
  };

  static std::uint32_t Tag(std::uint64_t key) { return static_cast<std::uint32_t>(key); }
  std::size_t Home(std::uint32_t tag) const { return tag & (entries_.size() - 1); }
  std::size_t Next(std::size_t i) const { return (i + 1) & (entries_.size() - 1); }

  void Place(Entry entry) {
    std::size_t i = Home(entry.tag);
    while (entries_[i].slot != policy::kNoSlot) i = Next(i);
    entries_[i] = entry;
  }

  std::vector<Entry> entries_ = std::vector<Entry>(1024);
  std::size_t used_ = 0;
};

}  // namespace ebbcache::sim
