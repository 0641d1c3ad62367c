// Page-aligned memory for bytes in flight.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

namespace ebbcache::store {

// Lends out anonymous mappings, keeps a few for reuse, and gives idle ones back to the operating
// system. It counts what is out, and its callers keep that within their budget. Thread-safe.
class BufferPool : public std::enable_shared_from_this<BufferPool> {
 public:
  struct Return {
    std::shared_ptr<BufferPool> pool;
    std::size_t capacity;
    void operator()(std::byte* data) const { pool->TakeBack(data, capacity); }
  };
  using Buffer = std::unique_ptr<std::byte, Return>;

  BufferPool() = default;
  BufferPool(const BufferPool&) = delete;
  BufferPool& operator=(const BufferPool&) = delete;
  ~BufferPool();

  // At least `size` bytes, followed by zeros up to the next page. The rest holds anything.
  Buffer Lend(std::size_t size);

  // Unmaps the spare buffers that nobody has needed since the last call.
  void Trim();

  std::uint64_t lent_bytes() const { return lent_bytes_.load(std::memory_order_relaxed); }

 private:
  struct Shelf {
    std::vector<std::byte*> spare;
    std::size_t unused = 0;  // The fewest spares since the last Trim.
  };

  void TakeBack(std::byte* data, std::size_t capacity);

  std::atomic<std::uint64_t> lent_bytes_ = 0;
  std::mutex mutex_;
  std::array<Shelf, 40> shelves_;  // By the logarithm of the capacity.
  std::uint64_t spare_bytes_ = 0;
};

}  // namespace ebbcache::store
