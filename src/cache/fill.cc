#include "cache/fill.h"

namespace ebbcache::cache {

Result<std::uint64_t> Arrival::Past(std::uint64_t offset) const {
  const std::lock_guard lock(mutex_);
  if (error_ && received_ <= offset) return *error_;
  return received_;
}

void Arrival::WhenPast(std::uint64_t offset, Wake wake) {
  {
    const std::lock_guard lock(mutex_);
    if (!error_ && received_ <= offset) {
      waiters_.emplace_back(offset, std::move(wake));
      return;
    }
  }
  wake();
}

std::vector<Arrival::Wake> Arrival::Advance(std::uint64_t received) {
  const std::lock_guard lock(mutex_);
  std::vector<Wake> due;
  if (error_) return due;
  received_ = received;
  for (auto& [offset, wake] : waiters_) {
    if (offset < received) due.push_back(std::move(wake));
  }
  std::erase_if(waiters_, [&](const auto& waiter) { return waiter.first < received; });
  return due;
}

std::vector<Arrival::Wake> Arrival::Fail(Error error) {
  const std::lock_guard lock(mutex_);
  error_ = std::move(error);
  std::vector<Wake> due;
  for (auto& [offset, wake] : std::exchange(waiters_, {})) due.push_back(std::move(wake));
  return due;
}

}  // namespace ebbcache::cache
