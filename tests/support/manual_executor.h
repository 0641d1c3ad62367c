#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <random>
#include <utility>

#include "ebbcache/options.h"

namespace ebbcache::testing {

// Runs jobs only when told to, on the caller's thread. Not thread-safe.
class ManualExecutor final : public Executor {
 public:
  void Post(std::function<void()> job) override {
    if (divert_next != nullptr) {
      *std::exchange(divert_next, nullptr) = std::move(job);
    } else {
      jobs_.push_back(std::move(job));
    }
  }

  bool RunOne() override {
    if (jobs_.empty()) return false;
    const auto next = jobs_.begin() + (order_ ? static_cast<long>((*order_)() % jobs_.size()) : 0);
    const std::function<void()> job = std::move(*next);
    jobs_.erase(next);
    job();
    return true;
  }

  bool idle() const { return jobs_.empty(); }

  void RunAll() {
    while (RunOne()) {
    }
  }

  // From now on jobs run in a seeded random order, as threads might run them.
  void Shuffle(std::uint64_t seed) { order_.emplace(seed); }

  // If set, the next job goes here instead, for the test to run when it likes.
  std::function<void()>* divert_next = nullptr;

 private:
  std::deque<std::function<void()>> jobs_;
  std::optional<std::mt19937_64> order_;
};

}  // namespace ebbcache::testing
