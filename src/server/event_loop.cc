#include "server/event_loop.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <iterator>
#include <span>

#include "base/check.h"
#include "base/text.h"

namespace ebbcache::server {

void EventLoop::Mailbox::Post(Job job) {
  {
    const std::scoped_lock lock(mutex_);
    jobs_.push_back(std::move(job));
    if (jobs_.size() > 1) return;
  }
  eventfd_write(bell_.get(), 1);
}

Result<void> EventLoop::Open(Duration period, Job tick) {
  tick_ = std::move(tick);
  epoll_ = UniqueFd(epoll_create1(EPOLL_CLOEXEC));
  timer_ = UniqueFd(timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC));
  mailbox_->bell_ = UniqueFd(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC));
  const timespec step{period.count() / std::nano::den, period.count() % std::nano::den};
  const itimerspec schedule{.it_interval = step, .it_value = step};
  epoll_event ticked{EPOLLIN, {.ptr = &timer_}};
  // Edge-triggered, the bell reports each ring and never has to be read.
  epoll_event rung{EPOLLIN | EPOLLET, {.ptr = mailbox_.get()}};
  if (!epoll_ || !timer_ || !mailbox_->bell_ ||
      timerfd_settime(timer_.get(), 0, &schedule, nullptr) != 0 ||
      epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, timer_.get(), &ticked) != 0 ||
      epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, mailbox_->bell_.get(), &rung) != 0) {
    return SystemError("cannot start an event loop", errno);
  }
  return {};
}

bool EventLoop::Watch(int operation, int fd, std::uint32_t epoll_events, Watcher* watcher) {
  epoll_event event{epoll_events, {.ptr = watcher}};
  return epoll_ctl(epoll_.get(), operation, fd, &event) == 0;
}

void EventLoop::Run() {
  std::array<epoll_event, 256> events{};
  std::vector<Job> due;
  while (!stopped_) {
    const int count =
        epoll_wait(epoll_.get(), events.data(), events.size(), later_.empty() ? -1 : 0);
    EBB_CHECK(count >= 0 || errno == EINTR);
    now_ = clock_.Now();
    events_this_round_ = std::max(count, 0);
    due.swap(later_);
    for (const epoll_event& event : std::span(events).first(events_this_round_)) {
      void* const source = event.data.ptr;
      if (source == &timer_) {
        std::uint64_t ticks = 0;
        if (read(timer_.get(), &ticks, sizeof(ticks)) > 0) due.push_back(tick_);
      } else if (source == mailbox_.get()) {
        const std::scoped_lock lock(mailbox_->mutex_);
        std::ranges::move(mailbox_->jobs_, std::back_inserter(due));
        mailbox_->jobs_.clear();
      } else {
        static_cast<Watcher*>(source)->OnEvents(event.events);
      }
    }
    for (const Job& job : due) job();
    due.clear();
  }
}

}  // namespace ebbcache::server
