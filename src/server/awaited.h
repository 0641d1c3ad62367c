#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "ebbcache/result.h"
#include "server/connection.h"

namespace ebbcache::server {

// Brings one result from any thread to a responder.
template <typename T>
class Awaited {
 public:
  // The callback that delivers the result and wakes `connection`. If this has gone by then, the
  // result is dropped.
  Callback<T> Expect(Connection& connection) {
    slot_ = std::make_shared<Slot>();
    return [weak = std::weak_ptr(slot_), wake = connection.Waker()](Result<T> result) {
      if (const auto slot = weak.lock()) {
        const std::scoped_lock lock(slot->mutex);
        slot->result.emplace(std::move(result));
      }
      wake();
    };
  }

  // Expires once the result is no longer wanted.
  std::weak_ptr<void> interest() const { return slot_; }

  // The result, once. Requires: Expect was called.
  std::optional<Result<T>> Take() {
    const std::scoped_lock lock(slot_->mutex);
    return std::exchange(slot_->result, std::nullopt);
  }

 private:
  struct Slot {
    std::mutex mutex;
    std::optional<Result<T>> result;
  };

  std::shared_ptr<Slot> slot_;
};

}  // namespace ebbcache::server
