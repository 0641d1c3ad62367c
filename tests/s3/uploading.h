// Streams a request's body through an Upstream, heeding its flow control.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>

#include "s3/http.h"
#include "s3/upstream.h"

namespace ebbcache::s3 {

class Uploader {
 public:
  Uploader(Upstream& upstream, ForwardRequest request)
      : exchange_(upstream.Forward(std::move(request), handler_)) {}

  // Blocks while the exchange is full. False once it wants no more.
  bool Write(std::string_view bytes, std::size_t step = 100'000) {
    for (; !bytes.empty(); bytes.remove_prefix(std::min(step, bytes.size()))) {
      const Flow flow = exchange_->Write(AsBytes(bytes.substr(0, step)));
      if (flow == Flow::kStop) return false;
      if (flow == Flow::kContinue) continue;
      ++pauses_;
      std::unique_lock lock(handler_->mutex);
      handler_->changed.wait(
          lock, [&] { return std::exchange(handler_->room, false) || handler_->outcome; });
    }
    return true;
  }

  // The reply's status.
  Result<int> Wait() {
    std::unique_lock lock(handler_->mutex);
    handler_->changed.wait(lock, [&] { return handler_->outcome.has_value(); });
    if (!*handler_->outcome) return handler_->outcome->error();
    return handler_->status;
  }

  Exchange& exchange() { return *exchange_; }
  int pauses() const { return pauses_; }

 private:
  struct Handler final : ReplyHandler {
    Flow OnReply(const ReplyHead& head) override {
      status = head.status;
      return Flow::kContinue;
    }
    Flow OnData(std::span<const std::byte>) override { return Flow::kContinue; }
    void OnEnd(Result<void> result) override {
      const std::lock_guard lock(mutex);
      outcome = std::move(result);
      changed.notify_all();
    }
    void OnWritable() override {
      const std::lock_guard lock(mutex);
      room = true;
      changed.notify_all();
    }

    std::mutex mutex;
    std::condition_variable changed;
    bool room = false;
    int status = 0;
    std::optional<Result<void>> outcome;
  };

  const std::shared_ptr<Handler> handler_ = std::make_shared<Handler>();
  const std::shared_ptr<Exchange> exchange_;
  int pauses_ = 0;
};

}  // namespace ebbcache::s3
