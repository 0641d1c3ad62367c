#include "elastic/page_allocator.h"

#include <algorithm>
#include <bit>

#include "base/check.h"
#include "ebbcache/units.h"

namespace ebbcache::elastic {

PageAllocator::PageAllocator() {
  const std::size_t page = PageBytes();
  for (std::size_t size = 16; size <= 1_MiB;) {
    const std::size_t step = std::max<std::size_t>(16, std::bit_floor(size) / 8);
    // A block that straddles pages keeps its neighbours' from being released.
    const bool nearly_whole = size % page != 0 && page - size % page <= size / 14;
    if (!nearly_whole) classes_.try_emplace(size, size);
    size += step;
  }
}

void* PageAllocator::Allocate(std::size_t size) {
  const auto found = classes_.lower_bound(size);
  if (found == classes_.end()) {
    Mapping mapping(size);
    void* block = mapping.data();
    const std::lock_guard lock(regions_mutex_);
    regions_.emplace(block, Region{nullptr, std::move(mapping)});
    return block;
  }
  SizeClass& size_class = found->second;
  const std::lock_guard lock(size_class.mutex);
  const Cell cell = size_class.cells.Take();
  std::byte* block = size_class.cells.Address(cell);
  if (CellPool::BeginsChunk(cell)) {
    const std::lock_guard regions_lock(regions_mutex_);
    regions_.try_emplace(block, Region{&size_class});
  }
  return block;
}

const PageAllocator::Region& PageAllocator::RegionOf(const void* block) const {
  const auto after = regions_.upper_bound(block);
  EBB_CHECK(after != regions_.begin());
  return std::prev(after)->second;
}

void PageAllocator::Free(void* block) {
  std::shared_lock regions_lock(regions_mutex_);
  SizeClass* size_class = RegionOf(block).size_class;
  regions_lock.unlock();
  if (size_class == nullptr) {
    std::unique_lock lock(regions_mutex_);
    const auto unmapped_at_return = regions_.extract(block);
    lock.unlock();
    return;
  }
  const std::lock_guard lock(size_class->mutex);
  size_class->cells.Free(size_class->cells.CellAt(block));
}

std::size_t PageAllocator::SizeOf(const void* block) const {
  const std::shared_lock lock(regions_mutex_);
  const Region& region = RegionOf(block);
  return region.size_class != nullptr ? region.size_class->cells.cell_bytes()
                                      : region.large_block.size();
}

void PageAllocator::ReleasePages() {
  for (auto& [size, size_class] : classes_) size_class.cells.ReleasePages(size_class.mutex);
}

}  // namespace ebbcache::elastic
