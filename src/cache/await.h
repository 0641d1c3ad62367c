// Turns a call that takes a callback into one that blocks.
#pragma once

#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "ebbcache/options.h"
#include "ebbcache/result.h"

namespace ebbcache::cache {

// Calls `start` with a callback, and returns what that is given. It helps `executor` meanwhile.
// After `at_most` of real time it gives up, and fails with kUnavailable.
template <typename T, typename Start>
Result<T> Await(Executor& executor, const Start& start, Duration at_most = kForever) {
  struct Rendezvous {
    std::mutex mutex;
    std::condition_variable arrived;
    std::optional<Result<T>> result;
  };
  const auto meeting = std::make_shared<Rendezvous>();
  const auto began = std::chrono::steady_clock::now();
  start(Callback<T>([meeting](Result<T> result) {
    {
      const std::lock_guard lock(meeting->mutex);
      meeting->result.emplace(std::move(result));
    }
    meeting->arrived.notify_one();
  }));
  std::unique_lock lock(meeting->mutex);
  while (!meeting->result) {
    lock.unlock();
    const bool helped = executor.RunOne();
    lock.lock();
    if (helped || meeting->result) continue;
    if (std::chrono::steady_clock::now() - began >= at_most) {
      return Error{ErrorCode::kUnavailable, "timed out"};
    }
    meeting->arrived.wait_for(lock, std::chrono::milliseconds(50));
  }
  return std::move(*meeting->result);
}

// The same for a call whose callback only says that it has finished.
template <typename Start>
void AwaitCall(Executor& executor, const Start& start, Duration at_most = kForever) {
  const auto adapted = [&](Callback<void> done) { start([done = std::move(done)] { done({}); }); };
  std::ignore = Await<void>(executor, adapted, at_most);
}

}  // namespace ebbcache::cache
