#include "elastic/hit_counter.h"

#include <bit>

namespace ebbcache::elastic {
namespace {

// Holds a lane until its thread ends.
class LaneClaim {
 public:
  explicit LaneClaim(unsigned& lane) : lane_(lane) {
    std::uint64_t seen = claimed;
    do {
      lane = std::countr_one(seen);
    } while (lane < kOwnLanes && !claimed.compare_exchange_weak(seen, seen | 1ULL << lane));
  }
  LaneClaim(const LaneClaim&) = delete;
  LaneClaim& operator=(const LaneClaim&) = delete;
  ~LaneClaim() {
    claimed &= ~(1ULL << lane_);
    lane_ = kOwnLanes;  // Other destructors of this thread may still use a cache.
  }

 private:
  static inline std::atomic<std::uint64_t> claimed = 0;

  unsigned& lane_;
};

}  // namespace

unsigned ClaimLane(unsigned& lane) {
  thread_local const LaneClaim claim(lane);
  return lane;
}

std::uint64_t HitCounter::Sum() const {
  std::uint64_t sum = 0;
  for (const Lane& lane : lanes_) sum += lane.count.load(std::memory_order_relaxed);
  return sum;
}

}  // namespace ebbcache::elastic
