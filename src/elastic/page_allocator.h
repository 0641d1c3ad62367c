// A heap whose idle pages go back to the operating system, which malloc's mostly do not.
#pragma once

#include <cstddef>
#include <map>
#include <mutex>
#include <shared_mutex>

#include "elastic/cell_pool.h"
#include "elastic/mapping.h"

namespace ebbcache::elastic {

// Sizes are rounded up by at most an eighth, to whole pages where that is near enough, and each has
// a CellPool. Larger blocks are mapped one by one. Thread-safe.
class PageAllocator {
 public:
  PageAllocator();

  // Aligned to 16 bytes. Throws std::bad_alloc.
  void* Allocate(std::size_t size);
  void Free(void* block);
  // What the block really takes.
  std::size_t SizeOf(const void* block) const;

  // Gives back the pages that Free has emptied.
  void ReleasePages();

 private:
  struct SizeClass {
    explicit SizeClass(std::size_t size) : cells(size) {}

    std::mutex mutex;
    CellPool cells;
  };

  // A pool's chunk, or one large block.
  struct Region {
    SizeClass* size_class;
    Mapping large_block{};
  };

  const Region& RegionOf(const void* block) const;  // Requires: `regions_mutex_` is held.

  std::map<std::size_t, SizeClass> classes_;  // By size. Fixed.
  mutable std::shared_mutex regions_mutex_;
  std::map<const void*, Region> regions_;  // By address.
};

}  // namespace ebbcache::elastic
