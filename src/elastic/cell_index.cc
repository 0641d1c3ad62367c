#include "elastic/cell_index.h"

#include "base/check.h"

namespace ebbcache::elastic {

CellIndex::CellIndex() { table_ = &tables_[LevelFor(0)]; }

void CellIndex::Add(std::uint64_t hash, Cell cell) {
  AddTo(tables_[level_], hash, cell);
  ++count_;
}

void CellIndex::AddTo(const Table& table, std::uint64_t hash, Cell cell) {
  for (std::size_t i = table.Home(hash);; i = table.Next(i)) {
    Bucket& bucket = table[i];
    const std::uint64_t tags = bucket.tags.load(std::memory_order_relaxed);
    if (const std::uint64_t empty = Matches(tags, 0); empty != 0) {
      const unsigned place = std::countr_zero(empty) / 8;
      bucket.cells[place].store(cell, std::memory_order_release);
      bucket.tags.store(tags | TagOf(hash) << (8 * place), std::memory_order_release);
      return;
    }
    if (tags < kStuck) bucket.tags.store(tags + kOneOverflow, std::memory_order_release);
  }
}

void CellIndex::Remove(std::uint64_t hash, Cell cell) {
  const Table& table = tables_[level_];
  EBB_CHECK(Probe(table, hash, [&](Bucket& bucket, unsigned place) {
    if (bucket.cells[place].load(std::memory_order_relaxed) != cell) return false;
    bucket.tags.store(bucket.tags & ~(std::uint64_t{255} << (8 * place)),
                      std::memory_order_release);
    for (std::size_t i = table.Home(hash); &table[i] != &bucket; i = table.Next(i)) {
      const std::uint64_t tags = table[i].tags;
      if (tags < kStuck) table[i].tags.store(tags - kOneOverflow, std::memory_order_release);
    }
    return true;
  }));
  --count_;
}

std::size_t CellIndex::LevelFor(std::size_t count) {
  for (std::size_t level = 0;; ++level) {
    if (level == tables_.size()) {
      tables_.push_back({.size = level == 0 ? 128 : tables_.back().size * 4 / 3});
    }
    Table& table = tables_[level];
    if (table.Limit() <= count) continue;
    if (table.memory.data() == nullptr) {
      table.memory = Mapping(table.size * sizeof(Bucket), Mapping::Pages::kHugeIfPossible);
    }
    return level;
  }
}

void CellIndex::Resize(const std::function<void(const Adder&)>& list) {
  const std::size_t level = LevelFor(count_ + count_ / 8);
  if (level == level_) return;
  const Table& table = tables_[level];
  list([&](std::uint64_t hash, Cell cell) { AddTo(table, hash, cell); });
  table_.store(&table, std::memory_order_release);

  Table& old = tables_[std::exchange(level_, level)];
  if (old.memory.Release(0, old.memory.size())) return;
  for (std::size_t i = 0; i < old.size; ++i) old[i].tags.store(0, std::memory_order_relaxed);
}

}  // namespace ebbcache::elastic
