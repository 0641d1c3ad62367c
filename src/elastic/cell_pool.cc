#include "elastic/cell_pool.h"

#include <algorithm>
#include <new>
#include <utility>

#include "base/check.h"

namespace ebbcache::elastic {

Cell CellPool::Take() {
  if (open_groups_.empty()) {
    const unsigned chunk = ChunkOf(end());
    if (chunk == kChunks) throw std::bad_alloc();
    if (chunks_[chunk].data() == nullptr) {
      chunks_[chunk] = Mapping(cell_bytes_ << (chunk + kFirstChunkBits));
    }
    groups_.emplace_back();
    open_groups_.push(groups_.size() - 1);
  }
  Group& group = groups_[open_groups_.top()];
  const Cell cell = open_groups_.top() * kGroupCells + std::countr_one(group.taken);
  group.taken |= BitOf(cell);
  if (group.taken == UINT64_MAX) open_groups_.pop();
  return cell;
}

void CellPool::Free(Cell cell) {
  EBB_CHECK(taken(cell));
  Group& group = groups_[cell / kGroupCells];
  if (group.taken == UINT64_MAX) open_groups_.push(cell / kGroupCells);
  if (group.freed == 0) freed_groups_.push_back(cell / kGroupCells);
  group.taken &= ~BitOf(cell);
  group.freed |= BitOf(cell);
}

Cell CellPool::CellAt(const void* address) const {
  for (unsigned chunk = ChunkOf(end() - 1);; --chunk) {
    const std::size_t offset = reinterpret_cast<std::uintptr_t>(address) -
                               reinterpret_cast<std::uintptr_t>(chunks_[chunk].data());
    if (offset < chunks_[chunk].size()) return FirstOf(chunk) + offset / cell_bytes_;
    EBB_CHECK(chunk > 0);
  }
}

void CellPool::ReleasePages(std::mutex& mutex) {
  std::vector<std::uint32_t> numbers;
  {
    const std::lock_guard lock(mutex);
    numbers.swap(freed_groups_);
  }
  for (const std::uint32_t number : numbers) {
    const std::lock_guard lock(mutex);
    Group& group = groups_[number];
    for (std::uint64_t idle = std::exchange(group.freed, 0) & ~group.taken; idle != 0;) {
      const unsigned first = std::countr_zero(idle);
      ReleaseAround(number * kGroupCells + first, std::countr_one(idle >> first));
      idle &= idle + (std::uint64_t{1} << first);  // The carry clears the lowest run.
    }
  }
}

// Releases the pages of a run of free cells, but for those at its ends that a taken cell shares.
void CellPool::ReleaseAround(Cell first, unsigned count) {
  const std::size_t page = PageBytes();
  const unsigned chunk = ChunkOf(first);
  const std::size_t offset = (first - FirstOf(chunk)) * cell_bytes_;
  std::size_t from = offset / page * page;
  std::size_t to = (offset + count * cell_bytes_ + page - 1) / page * page;
  if (!PageIsFree(chunk, from)) from += page;
  if (from < to && !PageIsFree(chunk, to - page)) to -= page;
  if (from < to) chunks_[chunk].Release(from, to - from);
}

bool CellPool::PageIsFree(unsigned chunk, std::size_t offset) const {
  const std::size_t past = FirstOf(chunk) + (offset + PageBytes() - 1) / cell_bytes_ + 1;
  const auto limit = std::min<std::size_t>({past, FirstOf(chunk + 1), end()});
  for (Cell cell = FirstOf(chunk) + offset / cell_bytes_; cell < limit; ++cell) {
    if (taken(cell)) return false;
  }
  return true;
}

}  // namespace ebbcache::elastic
