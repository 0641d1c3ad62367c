// The cache's one lock.
#pragma once

#include <functional>
#include <vector>

#include "ebbcache/units.h"

namespace ebbcache::cache {

class Core;

// Holds the lock, and is the proof of it that functions ask for. Nothing blocks under it, and
// nobody else's code runs: that is deferred until it is released. Hits do not take it (see Lane).
// Taking it replays the hits logged so far.
class Locked {
 public:
  enum class Hits {
    kStopped,
    kGoOn,  // The holder changes nothing that hits look at.
  };

  explicit Locked(Core& core, Hits hits = Hits::kStopped);
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;
  ~Locked();

  Instant now() const { return now_; }

  // Runs `action` on this thread, after the lock is released.
  void Defer(std::function<void()> action) { deferred_.push_back(std::move(action)); }
  void Defer(std::vector<std::function<void()>> actions) {
    for (auto& action : actions) Defer(std::move(action));
  }
  // Runs `job` on the executor, keeping the core alive for it.
  void Post(std::function<void()> job);

 private:
  Core& core_;
  const Hits hits_;
  Instant now_;
  std::vector<std::function<void()>> deferred_;
};

}  // namespace ebbcache::cache
