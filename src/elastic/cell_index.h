// A hash table of cells that readers search without a lock.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>

#include "elastic/cell_pool.h"
#include "elastic/mapping.h"

namespace ebbcache::elastic {

// Buckets of tags with a count of overflows, as in Folly's F14, so that removal leaves no
// tombstone. It takes 7 to 9 bytes a cell while it grows.
//
// One writer at a time. A reader that races with it may miss a cell, or be shown one that has gone,
// but never faults: a table that is given up stays mapped, as zeros.
class CellIndex {  // NOLINT(clang-analyzer-optin.performance.Padding): it parts the cache lines.
 public:
  CellIndex();

  // Calls `accept(cell)` for the cells that may have this hash, until it returns true.
  template <typename Accept>
  bool Find(std::uint64_t hash, Accept accept) const {
    return Probe(*table_.load(std::memory_order_acquire), hash,
                 [&](Bucket& bucket, unsigned place) {
                   return accept(bucket.cells[place].load(std::memory_order_acquire));
                 });
  }

  // Requires: !full().
  void Add(std::uint64_t hash, Cell cell);
  // Requires: it was added with this hash.
  void Remove(std::uint64_t hash, Cell cell);

  bool full() const { return count_ >= tables_[level_].Limit(); }
  bool sparse() const { return level_ > 0 && count_ < tables_[level_].Limit() / 4; }
  // Moves to the smallest table that has room. `list(add)` must call `add` for each cell.
  using Adder = std::function<void(std::uint64_t hash, Cell cell)>;
  void Resize(const std::function<void(const Adder& add)>& list);

 private:
  static constexpr unsigned kPlaces = 6;
  static constexpr std::uint64_t kLowBits = 0x010101010101;
  static constexpr std::uint64_t kOneOverflow = std::uint64_t{1} << (8 * kPlaces);
  static constexpr std::uint64_t kStuck = ~(kOneOverflow - 1);  // A count too high to change.

  struct Bucket {
    // A tag for each place, 0 where it is empty, under a count of the cells that passed it by.
    std::atomic<std::uint64_t> tags;
    std::array<std::atomic<Cell>, kPlaces> cells;
  };

  struct Table {
    std::size_t Limit() const { return size * kPlaces * 4 / 5; }
    Bucket& operator[](std::size_t i) const { return reinterpret_cast<Bucket*>(memory.data())[i]; }
    std::size_t Home(std::uint64_t hash) const { return ((hash & UINT32_MAX) * size) >> 32U; }
    std::size_t Next(std::size_t i) const { return i + 1 == size ? 0 : i + 1; }

    std::size_t size = 0;
    Mapping memory{};
  };

  static std::uint64_t TagOf(std::uint64_t hash) {
    const std::uint64_t tag = (hash >> 32U) & 255U;
    return tag + (tag == 0 ? 1 : 0);
  }
  // The top bit of each place that holds `tag`.
  static std::uint64_t Matches(std::uint64_t tags, std::uint64_t tag) {
    const std::uint64_t differences = tags ^ (tag * kLowBits);
    return ~(((differences & kLowBits * 127) + kLowBits * 127) | differences) & kLowBits * 128;
  }

  template <typename Visit>
  static bool Probe(const Table& table, std::uint64_t hash, Visit visit) {
    std::size_t i = table.Home(hash);
    for (std::size_t left = table.size; left > 0; --left, i = table.Next(i)) {
      const std::uint64_t tags = table[i].tags.load(std::memory_order_acquire);
      for (std::uint64_t found = Matches(tags, TagOf(hash)); found != 0; found &= found - 1) {
        if (visit(table[i], std::countr_zero(found) / 8)) return true;
      }
      if (tags < kOneOverflow) break;
    }
    return false;
  }

  static void AddTo(const Table& table, std::uint64_t hash, Cell cell);
  // The lowest level whose table holds more than `count` cells, mapped.
  std::size_t LevelFor(std::size_t count);

  std::atomic<const Table*> table_;       // The one at `level_`. All others are zeros.
  alignas(64) std::deque<Table> tables_;  // Each a third larger than the last.
  std::size_t level_ = 0;
  std::size_t count_ = 0;
};

}  // namespace ebbcache::elastic
