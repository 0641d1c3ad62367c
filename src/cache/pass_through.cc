#include "cache/pass_through.h"

#include <mutex>
#include <utility>
#include <vector>

#include "cache/core.h"
#include "cache/owned_request.h"
#include "cache/stream.h"

namespace ebbcache::cache {
namespace {

constexpr std::size_t kRelayBytes = 256_KiB;

// Carries one GET's body from the origin's thread to the reader's.
class Relay final : public GetHandler, public std::enable_shared_from_this<Relay> {
 public:
  Relay(Core& core, const ReadRequest& request, std::shared_ptr<Ask> ask, Callback<Reply> done)
      : core_(core.shared_from_this()),
        request_(request),
        ask_(std::move(ask)),
        done_(std::move(done)) {}

  Flow OnStart(const ObjectInfo& info, ByteRange body) override;

  Flow OnData(std::span<const std::byte> bytes) override {
    std::unique_lock lock(mutex_);
    received_ += bytes.size();
    if (abandoned_ || received_ > length_) return Flow::kStop;
    buffer_.insert(buffer_.end(), bytes.begin(), bytes.end());
    paused_ = buffer_.size() >= kRelayBytes && received_ < length_;
    const Flow flow = paused_ ? Flow::kPause : Flow::kContinue;
    const auto wake = std::exchange(wake_, nullptr);
    lock.unlock();
    if (wake) wake();
    return flow;
  }

  void OnEnd(Result<void> outcome) override {
    Locked lock(*core_);
    if (outcome && (!ask_->answered || received_ != length_)) {
      outcome = OriginAnsweredWrongly("a body of the wrong length");
    }
    Finish(lock, outcome);
    core_->fetcher.End(lock, *ask_, received_);
  }

  void Finish(Locked& lock, const Result<void>& outcome) {
    if (!outcome && done_) {
      Deliver(lock, core_->fetcher.Learn(lock, *ask_, outcome.error()).error());
    }
    const std::lock_guard held(mutex_);
    if (!outcome_) outcome_ = outcome;
    transfer_.reset();
    if (wake_) lock.Defer(std::exchange(wake_, nullptr));
  }

  void Started(const std::shared_ptr<Transfer>& transfer) {
    std::unique_lock lock(mutex_);
    if (outcome_) return;
    transfer_ = transfer;
    const bool abandoned = abandoned_;
    const bool resumed = resume_owed_;
    lock.unlock();
    if (abandoned) transfer->Cancel();
    if (resumed) transfer->Resume();
  }

  Result<Reader::Progress> Pump(std::uint64_t& position, ByteSink& sink) {
    std::unique_lock lock(mutex_);
    const std::size_t offered = Offered();
    const std::size_t taken =
        offered == 0 ? 0 : sink.Write({.data = &buffer_[sent_], .size = offered});
    position += taken;
    sent_ += taken;
    core_->transit.bytes_from_origin += taken;
    if (taken < offered) return Reader::Progress::kSinkFull;
    if (outcome_)
      return *outcome_ ? Result<Reader::Progress>(Reader::Progress::kDone) : outcome_->error();
    buffer_.erase(buffer_.begin(), buffer_.begin() + std::exchange(sent_, 0));
    if (std::exchange(paused_, false)) {
      const std::shared_ptr<Transfer> transfer = transfer_;
      resume_owed_ = !transfer;
      lock.unlock();
      if (transfer) transfer->Resume();
    }
    return Reader::Progress::kWaiting;
  }

  void OnReady(std::function<void()> wake) {
    {
      const std::lock_guard lock(mutex_);
      if (!outcome_ && Offered() == 0) {
        wake_ = std::move(wake);
        return;
      }
    }
    wake();
  }

  void Abandon() {
    std::unique_lock lock(mutex_);
    abandoned_ = true;
    const std::shared_ptr<Transfer> transfer = transfer_;
    lock.unlock();
    if (transfer) transfer->Cancel();
  }

 private:
  // The last byte waits for the origin to say that all is well.
  std::size_t Offered() const {
    const std::size_t ready = buffer_.size() - sent_;
    const bool whole = outcome_ && outcome_->ok();
    return ready > 0 && received_ >= length_ && !whole ? ready - 1 : ready;
  }

  void Deliver(Locked& lock, Result<Reply> reply) {
    lock.Defer([done = std::exchange(done_, nullptr), reply = std::move(reply)] { done(reply); });
  }

  const std::shared_ptr<Core> core_;
  const OwnedRequest request_;
  const std::shared_ptr<Ask> ask_;
  Callback<Reply> done_;  // Needs the cache's lock.

  std::mutex mutex_;
  std::vector<std::byte> buffer_;
  std::size_t sent_ = 0;
  std::uint64_t length_ = 0;
  std::uint64_t received_ = 0;
  bool paused_ = false;
  bool resume_owed_ = false;
  bool abandoned_ = false;
  std::optional<Result<void>> outcome_;
  std::shared_ptr<Transfer> transfer_;
  std::function<void()> wake_;
};

// The reader's end, whose going away ends the transfer.
class RelayStream final : public Stream {
 public:
  explicit RelayStream(std::shared_ptr<Relay> relay) : relay_(std::move(relay)) {}
  RelayStream(const RelayStream&) = delete;
  RelayStream& operator=(const RelayStream&) = delete;
  ~RelayStream() override { relay_->Abandon(); }

  Result<Reader::Progress> Pump(std::uint64_t& position, ByteSink& sink) override {
    return relay_->Pump(position, sink);
  }
  void OnReady(std::function<void()> wake) override { relay_->OnReady(std::move(wake)); }

 private:
  const std::shared_ptr<Relay> relay_;
};

Flow Relay::OnStart(const ObjectInfo& info, ByteRange body) {
  Locked lock(*core_);
  if (!done_) return Flow::kStop;
  const Answer answer = core_->fetcher.Learn(lock, *ask_, info);
  const Selection selection = Select(*request_, info);
  if (selection.refusal) {
    Deliver(lock, RefusalOf(selection, info));
  } else if (selection.not_modified) {
    ++core_->stats.heads;
    Deliver(lock, Reply{core_.get(), *answer, selection});
  } else if (body != selection.range) {
    Deliver(lock, OriginAnsweredWrongly("another range than was asked for"));
  } else {
    ++core_->stats.reads;
    const std::lock_guard held(mutex_);
    length_ = body.length;
    Deliver(lock, Reply{core_.get(), *answer, selection, nullptr,
                        std::make_shared<RelayStream>(shared_from_this())});
    return Flow::kContinue;
  }
  return Flow::kStop;
}

}  // namespace

void PassThrough(Core& core, Locked& lock, const ReadRequest& request, Callback<Reply> done) {
  const OwnedRequest owned(request);
  const std::shared_ptr<Ask> ask = core.fetcher.Begin(lock, owned.name(), false);
  const auto relay = std::make_shared<Relay>(core, request, ask, std::move(done));
  core.fetcher.Send(
      lock, *ask, {owned.name(), request.range}, relay,
      [relay](Locked& held) { relay->Finish(held, CacheClosing()); },
      [relay](const std::shared_ptr<Transfer>& transfer) { relay->Started(transfer); });
}

}  // namespace ebbcache::cache
