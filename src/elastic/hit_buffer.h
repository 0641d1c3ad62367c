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

// Entries that were hit, in order, waiting for the tier to hear of it. The idea is Caffeine's.
// Thread-safe.
class alignas(64) HitBuffer {
 public:
  static constexpr std::size_t kBatch = 64;
  using Batch = std::array<Cell, kBatch>;

  std::size_t size() const { return size_.load(std::memory_order_relaxed); }

  void Add(Cell cell) {
    const std::lock_guard lock(lock_);
    cells_.push_back(cell);
    size_.store(size() + 1, std::memory_order_relaxed);
  }

  // Moves the oldest into `batch`.
  std::span<const Cell> Take(Batch& batch) {
    const std::lock_guard lock(lock_);
    const std::size_t count = std::min(kBatch, size());
    std::copy_n(cells_.begin(), count, batch.begin());
    cells_.erase(cells_.begin(), cells_.begin() + static_cast<std::ptrdiff_t>(count));
    size_.store(size() - count, std::memory_order_relaxed);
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

  SpinLock lock_;
  std::atomic<std::size_t> size_ = 0;
  std::deque<Cell> cells_;
};

}  // namespace ebbcache::elastic
