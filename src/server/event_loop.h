#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "base/unique_fd.h"
#include "ebbcache/clock.h"
#include "ebbcache/result.h"

namespace ebbcache::server {

// Waits on descriptors, and runs jobs, on one thread. It arms no timer and changes no registration
// on its own, so a request on an open connection costs only its share of one epoll_wait.
class EventLoop {
 public:
  using Job = std::function<void()>;

  class Watcher {
   public:
    virtual ~Watcher() = default;
    // It may destroy this watcher, but no other: leave that to a job.
    virtual void OnEvents(std::uint32_t epoll_events) = 0;
  };

  // The way in for other threads. Thread-safe, and it may outlive the loop.
  class Mailbox {
   public:
    // Has the loop run `job`, if it still turns.
    void Post(Job job);

   private:
    friend class EventLoop;
    UniqueFd bell_;
    std::mutex mutex_;
    std::vector<Job> jobs_;
  };

  explicit EventLoop(const Clock& clock) : clock_(clock), now_(clock.Now()) {}
  // Call it first. While the loop runs, it calls `tick` once each `period` of real time.
  Result<void> Open(Duration period, Job tick);

  const std::shared_ptr<Mailbox>& mailbox() const { return mailbox_; }

  // The rest is for the loop's own thread.

  void Run();
  void Stop() { stopped_ = true; }

  // `operation` is as for epoll_ctl. False if the kernel refuses.
  bool Watch(int operation, int fd, std::uint32_t epoll_events, Watcher* watcher);
  // Runs `job` once everybody who is ready now has had a turn.
  void Later(Job job) { later_.push_back(std::move(job)); }

  Instant now() const { return now_; }  // When this round of events began.
  int events_this_round() const { return events_this_round_; }

 private:
  const Clock& clock_;
  const std::shared_ptr<Mailbox> mailbox_ = std::make_shared<Mailbox>();
  UniqueFd epoll_;
  UniqueFd timer_;
  Job tick_;
  std::vector<Job> later_;
  Instant now_;
  int events_this_round_ = 0;
  bool stopped_ = false;
};

}  // namespace ebbcache::server
