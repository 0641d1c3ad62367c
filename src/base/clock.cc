#include "ebbcache/clock.h"

#include <ctime>

namespace ebbcache {
namespace {

Duration ReadClock(clockid_t id) {
  timespec now{};
  clock_gettime(id, &now);
  return std::chrono::seconds(now.tv_sec) + Duration(now.tv_nsec);
}

class KernelClock final : public Clock {
 public:
  Instant Now() const override { return boot_ + ReadClock(CLOCK_BOOTTIME); }
  Instant Calendar() const override { return Instant(ReadClock(CLOCK_REALTIME)); }

 private:
  Instant boot_{ReadClock(CLOCK_REALTIME) - ReadClock(CLOCK_BOOTTIME)};
};

}  // namespace

std::shared_ptr<Clock> SystemClock() { return std::make_shared<KernelClock>(); }

}  // namespace ebbcache
