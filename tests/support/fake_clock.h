#pragma once

#include <atomic>
#include <chrono>

#include "ebbcache/clock.h"

namespace ebbcache::testing {

// Moves only when told to. Thread-safe.
class FakeClock final : public Clock {
 public:
  explicit FakeClock(Instant start = Instant(std::chrono::seconds(1'700'000'000))) : now_(start) {}

  Instant Now() const override { return now_.load(); }
  void Advance(Duration duration) { now_.store(now_.load() + duration); }

 private:
  std::atomic<Instant> now_;
};

}  // namespace ebbcache::testing
