// How hits run side by side, and stay out of each other's way.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "ebbcache/units.h"

namespace ebbcache::cache {

struct Version;

// A request that was answered without the cache's lock. The policies hear of it later.
struct Hit {
  Version* version;
  ByteRange range;
  Instant time;
  bool has_body;
};

// A thread's own way in. A hit holds `state` while it looks at the catalog, and whoever changes
// what hits look at holds every lane's. Hits are logged, and replayed in batches, as in Caffeine,
// but none is dropped: the simulator must be able to reach the same bill.
struct alignas(128) Lane {
  static constexpr std::size_t kLogSize = 256;

  std::mutex state;
  std::vector<Hit> log;
  std::atomic<bool> has_log = false;

  // Held from finding bytes in RAM until they are sent. Taken before `state`.
  std::mutex sending;
  std::atomic<std::uint64_t> bytes_from_ram = 0;  // Changed only under `sending`.
};

class Lanes {
 public:
  Lanes() : lanes_(std::clamp(std::thread::hardware_concurrency(), 4U, 32U)) {
    for (Lane& lane : lanes_) lane.log.reserve(Lane::kLogSize);
  }

  Lane& mine() { return lanes_[MyNumber() % static_cast<std::uint32_t>(lanes_.size())]; }
  // Locks `sending` of mine(). A thread that finds its lane in use moves to the next one for good,
  // so that busy threads end up apart.
  [[nodiscard]] std::unique_lock<std::mutex> BeginSending() {
    if (std::unique_lock held(mine().sending, std::try_to_lock); held) return held;
    ++MyNumber();
    return std::unique_lock(mine().sending);
  }
  std::span<Lane> all() { return lanes_; }

  // Returns once nobody is still sending bytes that they found before this call.
  void WaitForSenders() {
    for (Lane& lane : lanes_) const std::lock_guard pass(lane.sending);
  }
  // The same, and nobody begins to while the result lives.
  [[nodiscard]] std::vector<std::unique_lock<std::mutex>> PauseSenders() {
    std::vector<std::unique_lock<std::mutex>> held;
    held.reserve(lanes_.size());
    for (Lane& lane : lanes_) held.emplace_back(lane.sending);
    return held;
  }

 private:
  static std::uint32_t& MyNumber() {
    static std::atomic<std::uint32_t> threads = 0;
    thread_local std::uint32_t number = threads++;
    return number;
  }

  std::vector<Lane> lanes_;
};

}  // namespace ebbcache::cache
