#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "ebbcache/options.h"

namespace ebbcache {

// Runs jobs in order of arrival on up to `max_threads`, started as they are needed. Callers bound
// what they post. Thread-safe.
class ThreadPool final : public Executor {
 public:
  explicit ThreadPool(std::size_t max_threads) : max_threads_(max_threads) {}
  ~ThreadPool() override { Stop(); }

  void Post(std::function<void()> job) override;

  // Finishes every job, those that jobs post included. Later jobs are dropped.
  // Requires: not called from a job.
  void Stop();

 private:
  void Work();

  const std::size_t max_threads_;
  std::mutex mutex_;
  std::condition_variable posted_;
  std::condition_variable drained_;
  std::deque<std::function<void()>> jobs_;
  std::vector<std::thread> threads_;
  std::size_t running_ = 0;
  bool stopped_ = false;
};

}  // namespace ebbcache
