#include "base/thread_pool.h"

#include <utility>

namespace ebbcache {

void ThreadPool::Post(std::function<void()> job) {
  {
    const std::lock_guard lock(mutex_);
    if (stopped_) return;
    jobs_.push_back(std::move(job));
    if (running_ + jobs_.size() > threads_.size() && threads_.size() < max_threads_) {
      threads_.emplace_back([this] { Work(); });
    }
  }
  posted_.notify_one();
}

void ThreadPool::Stop() {
  {
    std::unique_lock lock(mutex_);
    drained_.wait(lock, [this] { return jobs_.empty() && running_ == 0; });
    if (std::exchange(stopped_, true)) return;
  }
  posted_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void ThreadPool::Work() {
  std::unique_lock lock(mutex_);
  while (true) {
    posted_.wait(lock, [this] { return stopped_ || !jobs_.empty(); });
    if (stopped_) return;
    std::function<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    ++running_;
    lock.unlock();
    job();
    job = nullptr;  // What it captured may post.
    lock.lock();
    if (--running_ == 0 && jobs_.empty()) drained_.notify_all();
  }
}

}  // namespace ebbcache
