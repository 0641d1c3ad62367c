#pragma once

#include <functional>
#include <thread>
#include <vector>

namespace ebbcache::testing {

// Calls `work(0)` to `work(threads - 1)`, each on its own thread, and waits for them all.
inline void InParallel(int threads, const std::function<void(int)>& work) {
  std::vector<std::jthread> running;
  running.reserve(threads);
  for (int thread = 0; thread < threads; ++thread) running.emplace_back(work, thread);
}

}  // namespace ebbcache::testing
