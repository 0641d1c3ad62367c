#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace ebbcache::elastic {

// The first kOwnLanes threads that are alive at a time get a lane each. The rest share the last.
inline constexpr unsigned kOwnLanes = 63;
unsigned ClaimLane(unsigned& lane);

inline unsigned ThisThreadsLane() {
  thread_local unsigned lane = UINT32_MAX;
  return lane <= kOwnLanes ? lane : ClaimLane(lane);
}

// An exact count that a thread with its own lane raises with a plain store. Thread-safe.
class HitCounter {
 public:
  void Increment() {
    const unsigned lane = ThisThreadsLane();
    std::atomic<std::uint64_t>& count = lanes_[lane].count;
    if (lane == kOwnLanes) [[unlikely]] {
      count.fetch_add(1, std::memory_order_relaxed);
    } else {
      count.store(count.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    }
  }

  std::uint64_t Sum() const;

 private:
  struct alignas(64) Lane {
    std::atomic<std::uint64_t> count = 0;
  };

  std::array<Lane, kOwnLanes + 1> lanes_;
};

}  // namespace ebbcache::elastic
