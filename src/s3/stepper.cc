#include "s3/stepper.h"

#include <exception>
#include <thread>
#include <vector>

namespace ebbcache::s3 {
namespace {

thread_local const Stepper* stepper_of_this_thread = nullptr;

}  // namespace

void SteppedTransfer::Resume() {
  if (gate_.Resume()) Unpark();
}

void SteppedTransfer::Cancel() {
  cancelled_ = true;
  Unpark();
}

void SteppedTransfer::Unpark() {
  const std::lock_guard lock(mutex_);
  if (std::exchange(parked_, false)) RunSoon();
}

void SteppedTransfer::RunSoon() {
  stepper_->pool_.Post([self = shared_from_this()] { self->Run(); });
}

void SteppedTransfer::Run() {
  stepper_of_this_thread = stepper_;
  Result<bool> complete = false;
  try {
    if (!cancelled_ && !gate_.paused()) complete = Step();
  } catch (const std::exception& thrown) {
    complete = Error{ErrorCode::kUnavailable, thrown.what()};
  } catch (...) {
    complete = Error{ErrorCode::kUnavailable, "the store threw an exception"};
  }
  if (complete && !*complete) {
    const std::lock_guard lock(mutex_);
    if (!cancelled_) {
      parked_ = gate_.paused();
      if (!parked_) RunSoon();
      return;
    }
    complete = Cancelled();
  }
  {
    const std::lock_guard lock(stepper_->mutex_);
    stepper_->live_.erase(shared_from_this());
  }
  OnEnd(complete ? Result<void>() : complete.error());
}

std::shared_ptr<Stepper> Stepper::Make(std::size_t threads) {
  return {new Stepper(threads), [](const Stepper* stepper) {
            // A handler may have held the last pointer, and a pool cannot wait for itself.
            if (stepper == stepper_of_this_thread) {
              std::thread([stepper] { delete stepper; }).detach();
            } else {
              delete stepper;
            }
          }};
}

Stepper::~Stepper() {
  std::unique_lock lock(mutex_);
  closed_ = true;
  const std::vector live(live_.begin(), live_.end());
  lock.unlock();
  for (const auto& transfer : live) transfer->Cancel();
  pool_.Stop();
}

void Stepper::Start(const std::shared_ptr<SteppedTransfer>& transfer) {
  transfer->stepper_ = this;
  const std::lock_guard lock(mutex_);
  transfer->cancelled_ = closed_;
  live_.insert(transfer);
  transfer->RunSoon();
}

}  // namespace ebbcache::s3
