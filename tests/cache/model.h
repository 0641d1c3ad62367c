// What a reader may be told, worked out from the origin's history alone.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "ebbcache/units.h"

namespace ebbcache::testing {

// The states that one key has had at the origin, and how far readers are known to have seen them.
class KeyHistory {
 public:
  struct State {
    std::string etag;  // Empty while it is deleted or forbidden.
    std::shared_ptr<const std::string> bytes;
    Instant ended = Instant::max();
  };

  void Append(State state, Instant now) {
    if (!states_.empty()) states_.back().ended = now;
    if (!states_.empty() && !states_.back().etag.empty()) readable_ = states_.back();
    states_.push_back(std::move(state));
  }
  std::size_t latest() const { return states_.size() - 1; }
  const State& at(std::size_t number) const { return states_.at(number); }

  std::size_t NumberOf(const State& state) const { return &state - states_.data(); }

  // An open has shown this state, or a write of it has been acknowledged.
  void NoteSeen(std::size_t number) { seen_ = std::max(seen_, number); }

  // A listing has shown the key. If it is forbidden, that passes for the object as it last could be
  // read, for an hour after then.
  void NoteListed(Instant sent, Instant now) {
    if (!states_.back().etag.empty() || sent - readable_.ended >= std::chrono::hours(1)) return;
    states_.back().ended = now;
    states_.push_back({readable_.etag, readable_.bytes, now});
    states_.emplace_back();
  }

  // The first state that a request arriving `now` may get, if it may be `staleness` out of date.
  std::size_t Oldest(Instant now, Duration staleness) const {
    std::size_t oldest = seen_;
    while (oldest < latest() && now - states_[oldest].ended >= staleness) ++oldest;
    return oldest;
  }

  // The state from `oldest` on that has `etag`, or null.
  const State* Find(const std::string& etag, std::size_t oldest) const {
    const auto found = std::find_if(states_.begin() + oldest, states_.end(),
                                    [&](const State& state) { return state.etag == etag; });
    return found == states_.end() ? nullptr : &*found;
  }

  // Whether it has been readable, and the same, since `then`.
  bool SteadySince(Instant then) const {
    return !states_.back().etag.empty() && (latest() == 0 || states_[latest() - 1].ended < then);
  }

 private:
  std::vector<State> states_;
  State readable_;  // The last that has ended, of those that could be read.
  std::size_t seen_ = 0;
};

}  // namespace ebbcache::testing
