// Reads from an Origin with blocking calls.
#pragma once

#include <atomic>
#include <future>
#include <memory>
#include <random>
#include <string>

#include "base/check.h"
#include "ebbcache/origin.h"
#include "s3/http.h"

namespace ebbcache::s3 {

inline std::string NoiseBytes(std::size_t size, unsigned seed = 1) {
  std::minstd_rand random(seed);
  std::string block(std::min<std::size_t>(size, 65'521), '\0');  // A prime, so that shifts show.
  for (char& c : block) c = static_cast<char>(random());
  std::string bytes;
  while (bytes.size() < size) bytes.append(block, 0, size - bytes.size());
  return bytes;
}

// Keeps what a GET delivers. Read its fields only once it has ended.
class Download final : public GetHandler {
 public:
  // Returns `flow` from every call, and checks that nothing comes during a pause.
  explicit Download(Flow flow = Flow::kContinue) : flow_(flow) {}

  Flow OnStart(const ObjectInfo& described, ByteRange body) override {
    EBB_CHECK(++starts == 1);
    info = described;
    range = body;
    return Step();
  }
  Flow OnData(std::span<const std::byte> data) override {
    EBB_CHECK(starts == 1 && !waiting_);
    bytes += AsText(data);
    return Step();
  }
  void OnEnd(Result<void> outcome) override {
    promise_.set_value(std::move(outcome));
    ended_ = true;
    Announce();
  }

  Result<void> Wait() const { return future_.get(); }

  // Waits for a pause, which the caller may then undo, or for the end. True for a pause.
  bool AwaitPause() {
    for (int seen = events_; !ended_; seen = events_) {
      if (waiting_) return true;
      events_.wait(seen);
    }
    return false;
  }
  void Resume(Transfer& transfer) {
    waiting_ = false;
    transfer.Resume();
  }

  int starts = 0;
  ObjectInfo info;
  ByteRange range;
  std::string bytes;

 private:
  Flow Step() {
    waiting_ = flow_ == Flow::kPause;
    Announce();
    return flow_;
  }
  void Announce() {
    ++events_;
    events_.notify_all();
  }

  const Flow flow_;
  std::atomic<bool> waiting_ = false;
  std::atomic<bool> ended_ = false;
  std::atomic<int> events_ = 0;
  std::promise<Result<void>> promise_;
  std::shared_future<Result<void>> future_ = promise_.get_future();
};

inline Result<std::string> Fetch(Origin& origin, const GetRequest& request) {
  const auto download = std::make_shared<Download>();
  origin.Get(request, download);
  EBB_TRY(download->Wait());
  return download->bytes;
}

// The bytes, or else the error's message in angle brackets.
inline std::string Fetched(Origin& origin, const GetRequest& request) {
  const Result<std::string> bytes = Fetch(origin, request);
  return bytes ? *bytes : "<" + bytes.error().message + ">";
}

inline Result<ObjectInfo> Describe(Origin& origin, const ObjectName& name) {
  const auto promise = std::make_shared<std::promise<Result<ObjectInfo>>>();
  auto future = promise->get_future();
  origin.Head(name, [promise](Result<ObjectInfo> info) { promise->set_value(std::move(info)); });
  return future.get();
}

}  // namespace ebbcache::s3
