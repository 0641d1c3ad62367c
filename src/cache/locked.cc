#include "cache/locked.h"

#include <algorithm>
#include <utility>

#include "cache/core.h"

namespace ebbcache::cache {
namespace {

// Moves the lane's hits into `hits`, keeping those in order of time. Requires: its state is held.
void TakeLog(Lane& lane, std::vector<Hit>& hits) {
  if (lane.log.empty()) return;
  const auto middle = hits.insert(hits.end(), lane.log.begin(), lane.log.end());
  std::ranges::inplace_merge(hits, middle, {}, &Hit::time);
  lane.log.clear();
  lane.has_log.store(false, std::memory_order_relaxed);
}

}  // namespace

Locked::Locked(Core& core, Hits hits) : core_(core), hits_(hits) {
  core_.mutex_.lock();
  now_ = core_.clock->Now();
  const auto replay = [this] {
    for (const Hit& hit : core_.replayed_) core_.NoteHit(*this, hit);
    core_.replayed_.clear();
  };
  for (Lane& lane : core_.lanes.all()) {
    if (!lane.has_log.load(std::memory_order_relaxed)) continue;
    const std::lock_guard lock(lane.state);
    TakeLog(lane, core_.replayed_);
  }
  replay();
  if (hits_ == Hits::kGoOn) return;
  // A logged hit points at its version, so none may be left once versions can go.
  for (Lane& lane : core_.lanes.all()) {
    lane.state.lock();
    TakeLog(lane, core_.replayed_);
  }
  replay();
  core_.read_ahead.CatchUp(*this);
}

// NOLINTNEXTLINE(bugprone-exception-escape): a Core is always shared, and actions do not throw.
Locked::~Locked() {
  if (hits_ == Hits::kStopped) {
    core_.transit.WakeSome(*this);
    for (Lane& lane : core_.lanes.all()) lane.state.unlock();
  }
  if (deferred_.empty()) {
    core_.mutex_.unlock();
    return;
  }
  const std::shared_ptr<Core> alive = core_.shared_from_this();
  ++core_.deferring_;
  core_.mutex_.unlock();
  for (auto& action : deferred_) std::exchange(action, nullptr)();
  if (--core_.deferring_ == 0) core_.deferring_.notify_all();
}

void Locked::Post(std::function<void()> job) {
  Defer([core = core_.shared_from_this(), job = std::move(job)]() mutable {
    Executor& executor = *core->executor;
    executor.Post([core = std::move(core), job = std::move(job)] { job(); });
  });
}

}  // namespace ebbcache::cache
