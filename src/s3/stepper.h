// Runs transfers that are made of blocking steps on a pool of threads.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <unordered_set>

#include "base/thread_pool.h"
#include "s3/pause.h"
#include "s3/upstream.h"

namespace ebbcache::s3 {

class Stepper;

// Takes one step at a time, and holds no thread while it is paused. It accepts no request body.
class SteppedTransfer : public Exchange, public std::enable_shared_from_this<SteppedTransfer> {
 public:
  void Resume() final;
  void Cancel() final;
  Flow Write(std::span<const std::byte>) final { return Flow::kStop; }
  void Finish(std::string_view) final {}

 protected:
  // May block, and may call Deliver once. Returns whether the transfer is complete.
  virtual Result<bool> Step() = 0;
  // Called exactly once.
  virtual void OnEnd(const Result<void>& outcome) = 0;

  // Calls a handler, and acts on the Flow that it returns.
  template <typename Call>
  void Deliver(const Call& call) {
    if (gate_.Deliver(call) == Flow::kStop) cancelled_ = true;
  }

 private:
  friend class Stepper;

  void Run();
  void Unpark();
  void RunSoon();

  Stepper* stepper_ = nullptr;
  PauseGate gate_;
  std::atomic<bool> cancelled_ = false;
  std::mutex mutex_;
  bool parked_ = false;
};

// Thread-safe.
class Stepper {
 public:
  // When the last pointer goes, on whatever thread, what is under way ends with kCancelled.
  static std::shared_ptr<Stepper> Make(std::size_t threads);

  void Start(const std::shared_ptr<SteppedTransfer>& transfer);

 private:
  friend class SteppedTransfer;

  explicit Stepper(std::size_t threads) : pool_(threads) {}
  ~Stepper();

  std::mutex mutex_;
  std::unordered_set<std::shared_ptr<SteppedTransfer>> live_;
  bool closed_ = false;
  ThreadPool pool_;
};

}  // namespace ebbcache::s3
