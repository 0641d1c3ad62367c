#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <deque>
#include <mutex>
#include <span>
#include <thread>

#include "elastic/cell_pool.h"

namespace ebbcache::elastic {

// Entries that were hit, waiting for the policy to hear of it. The idea is Caffeine's, but nothing
// is dropped: an entry is added once however often it is hit, which bounds the length. Thread-safe,
// for one taker at a time.
class alignas(64) HitBuffer {
 public:
  static constexpr std::size_t kBatch = 64;
  using Batch = std::array<Cell, kBatch>;

  std::size_t size() const { return size_.load(std::memory_order_relaxed); }

  // Returns the new size.
  std::size_t Add(Cell cell) {
    const std::lock_guard lock(lock_);
    cells_.push_back(cell);
    return SetSize(size() + 1);
  }

  // Moves up to a batch, from `position` on, into `batch`. Requires: position <= size().
  std::span<const Cell> Take(std::size_t position, Batch& batch) {
    const std::lock_guard lock(lock_);
    const std::size_t count = std::min(kBatch, size() - position);
    const auto first = cells_.begin() + static_cast<std::ptrdiff_t>(position);
    const auto last = first + static_cast<std::ptrdiff_t>(count);
    std::copy(first, last, batch.begin());
    cells_.erase(first, last);
    SetSize(size() - count);
    return {batch.data(), count};
  }

 private:
  // A buffer belongs to few threads, and is locked for nanoseconds.
  class SpinLock {
   public:
    void lock() {
      while (locked_.exchange(true, std::memory_order_acquire)) std::this_thread::yield();
    }
    void unlock() { locked_.store(false, std::memory_order_release); }

   private:
    std::atomic<bool> locked_ = false;
  };

  std::size_t SetSize(std::size_t size) {
    size_.store(size, std::memory_order_relaxed);
    return size;
  }

  SpinLock lock_;
  std::atomic<std::size_t> size_ = 0;
  std::deque<Cell> cells_;
};

}  // namespace ebbcache::elastic
