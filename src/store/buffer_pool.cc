#include "store/buffer_pool.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <new>

#include "store/pages.h"

namespace ebbcache::store {
namespace {

constexpr std::uint64_t kMaxSpareBytes = 32_MiB;

}  // namespace

BufferPool::~BufferPool() {
  for (Shelf& shelf : shelves_) shelf.unused = shelf.spare.size();
  Trim();
}

BufferPool::Buffer BufferPool::Lend(std::size_t size) {
  const std::size_t capacity = std::bit_ceil(std::max(size, Volume::kPageBytes));
  std::byte* data = nullptr;
  {
    const std::lock_guard lock(mutex_);
    if (Shelf& shelf = shelves_.at(std::countr_zero(capacity)); !shelf.spare.empty()) {
      data = shelf.spare.back();
      shelf.spare.pop_back();
      shelf.unused = std::min(shelf.unused, shelf.spare.size());
      spare_bytes_ -= capacity;
    }
  }
  if (data != nullptr) {
    std::memset(data + size, 0, WholePages(size) - size);
  } else {
    void* map = mmap(nullptr, capacity, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (map == MAP_FAILED) throw std::bad_alloc();
    if (capacity >= 2_MiB) madvise(map, capacity, MADV_HUGEPAGE);  // One fault instead of 512.
    data = static_cast<std::byte*>(map);
  }
  lent_bytes_ += capacity;
  return {data, Return{shared_from_this(), capacity}};
}

void BufferPool::TakeBack(std::byte* data, std::size_t capacity) {
  lent_bytes_ -= capacity;
  {
    const std::lock_guard lock(mutex_);
    if (spare_bytes_ + capacity <= kMaxSpareBytes) {
      shelves_[std::countr_zero(capacity)].spare.push_back(data);
      spare_bytes_ += capacity;
      return;
    }
  }
  munmap(data, capacity);
}

void BufferPool::Trim() {
  const std::lock_guard lock(mutex_);
  std::size_t capacity = 1;
  for (Shelf& shelf : shelves_) {
    for (; shelf.unused > 0; --shelf.unused) {
      munmap(shelf.spare.back(), capacity);
      shelf.spare.pop_back();
      spare_bytes_ -= capacity;
    }
    shelf.unused = shelf.spare.size();
    capacity *= 2;
  }
}

}  // namespace ebbcache::store
