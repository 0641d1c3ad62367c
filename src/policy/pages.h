// The resident pages of a tier, and queues of them.
#pragma once

#include <cstdint>
#include <unordered_map>

#include "base/check.h"
#include "policy/access.h"
#include "policy/column.h"

namespace ebbcache::policy {

#pragma pack(push, 4)
struct Page {
  std::uint64_t key;
  Slot older;  // Its neighbours in a PageQueue. The eviction policy's to use otherwise.
  Slot newer;
  std::uint32_t size : 28;  // See Pages::SizeOf.
  std::uint32_t speculative : 1;
  std::uint32_t in_main : 1;  // These two are S3-FIFO's.
  std::uint32_t hits : 2;
};
#pragma pack(pop)
static_assert(sizeof(Page) == 20);

// Invariant: the free slots below `end_` form a stack, linked by `newer`.
class Pages {
 public:
  Page& operator[](Slot slot) { return pages_[slot]; }
  void Prefetch(Slot slot) const { pages_.Prefetch(slot); }

  std::uint64_t SizeOf(Slot slot) const {
    const std::uint32_t size = pages_[slot].size;
    return size == kHuge ? huge_sizes_.at(slot) : size;
  }
  std::uint32_t count() const { return count_; }
  std::uint64_t bytes() const { return bytes_; }
  // Every slot in use is below this.
  Slot end() const { return end_; }

  Slot Add(const Access& access) {
    Slot slot = free_;
    if (slot != kNoSlot) {
      free_ = pages_[slot].newer;
    } else {
      EBB_CHECK(end_ != kNoSlot);
      if (end_ == pages_.size()) pages_.Grow({});
      slot = end_++;
    }
    const auto size = static_cast<std::uint32_t>(std::min<std::uint64_t>(access.size, kHuge));
    pages_[slot] = {access.key, kNoSlot, kNoSlot, size, access.speculative, 0, 0};
    if (size == kHuge) huge_sizes_[slot] = access.size;
    ++count_;
    bytes_ += access.size;
    return slot;
  }

  void Remove(Slot slot) {
    --count_;
    bytes_ -= SizeOf(slot);
    if (pages_[slot].size == kHuge) huge_sizes_.erase(slot);
    pages_[slot].newer = free_;
    free_ = slot;
  }

  // Calls `visit(slot)` for each page.
  template <typename Visit>
  void ForEach(const Visit& visit) const {
    std::vector<bool> unused(end_);
    for (Slot slot = free_; slot != kNoSlot; slot = pages_[slot].newer) unused[slot] = true;
    for (Slot slot = 0; slot < end_; ++slot) {
      if (!unused[slot]) visit(slot);
    }
  }

 private:
  static constexpr std::uint32_t kHuge = (1U << 28U) - 1;

  Column<Page> pages_;
  std::unordered_map<Slot, std::uint64_t> huge_sizes_;
  Slot free_ = kNoSlot;
  Slot end_ = 0;
  std::uint32_t count_ = 0;
  std::uint64_t bytes_ = 0;
};

// Pages in the order they were pushed. A page is in at most one queue.
class PageQueue {
 public:
  bool empty() const { return oldest_ == kNoSlot; }
  Slot oldest() const { return oldest_; }

  void Push(Pages& pages, Slot slot) {
    Page& page = pages[slot];
    page.older = newest_;
    page.newer = kNoSlot;
    LinkAfter(pages, newest_, slot);
    newest_ = slot;
  }

  void Remove(Pages& pages, Slot slot) {
    const Slot older = pages[slot].older;
    const Slot newer = pages[slot].newer;
    LinkAfter(pages, older, newer);
    if (newer == kNoSlot) {
      newest_ = older;
    } else {
      pages[newer].older = older;
    }
  }

  // Requires: !empty().
  Slot Pop(Pages& pages) {
    const Slot slot = oldest_;
    Remove(pages, slot);
    if (!empty()) pages.Prefetch(pages[oldest_].newer);
    return slot;
  }

 private:
  void LinkAfter(Pages& pages, Slot older, Slot slot) {
    if (older == kNoSlot) {
      oldest_ = slot;
    } else {
      pages[older].newer = slot;
    }
  }

  Slot oldest_ = kNoSlot;
  Slot newest_ = kNoSlot;
};

}  // namespace ebbcache::policy
