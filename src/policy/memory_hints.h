// Hints for tables that are read at scattered places. They change only the speed.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <memory>

namespace ebbcache::policy {

inline constexpr std::size_t kHugePageBytes = 2U << 20U;

inline void PrefetchLine(const void* address) {
  __builtin_prefetch(address);
  asm volatile("");  // Or GCC finds that its callers have no effect, and drops calls to them.
}

// With small pages nearly every read would miss the TLB. Call it before the memory is touched.
inline void AskForHugePages(void* start, std::size_t bytes) {
  if (std::align(kHugePageBytes, kHugePageBytes, start, bytes) == nullptr) return;
  madvise(start, bytes, MADV_HUGEPAGE);
}

}  // namespace ebbcache::policy
