#pragma once

#include <memory>

#include "ebbcache/units.h"

namespace ebbcache {

// The source of time. Thread-safe.
class Clock {
 public:
  virtual ~Clock() = default;

  // Never goes back, and keeps counting while the machine sleeps. It starts at the calendar's
  // time, so that instants from different runs can be ordered.
  virtual Instant Now() const = 0;

  // The calendar's time, for signatures and file dates. It may jump.
  virtual Instant Calendar() const { return Now(); }
};

std::shared_ptr<Clock> SystemClock();

}  // namespace ebbcache
