#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <utility>
#include <vector>

namespace ebbcache::cache {

// Callers that wait for a tier to finish the work that was queued before them, and no later work:
// under steady traffic a queue may never be empty.
class Flushes {
 public:
  static constexpr std::uint64_t kNothingQueued = UINT64_MAX;

  // The number for a piece of work that is being queued.
  std::uint64_t Number() { return next_++; }
  void Add(std::function<void()> done) { waiting_.emplace_back(next_, std::move(done)); }
  bool empty() const { return waiting_.empty(); }

  // Those that came before the work numbered `oldest_queued`.
  std::vector<std::function<void()>> Take(std::uint64_t oldest_queued = kNothingQueued) {
    std::vector<std::function<void()>> due;
    for (; !empty() && waiting_.front().first <= oldest_queued; waiting_.pop_front()) {
      due.push_back(std::move(waiting_.front().second));
    }
    return due;
  }

 private:
  std::uint64_t next_ = 0;
  std::deque<std::pair<std::uint64_t, std::function<void()>>> waiting_;
};

}  // namespace ebbcache::cache
