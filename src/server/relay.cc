#include "server/relay.h"

#include <fmt/format.h>

#include <atomic>
#include <mutex>
#include <optional>
#include <utility>

#include "base/check.h"
#include "server/buffered.h"

namespace ebbcache::server {
namespace {

// What has come from the origin since the loop last looked.
struct News {
  std::optional<s3::ReplyHead> head;
  std::string data;
  std::optional<Result<void>> end;
  bool paused = false;
};

// The origin's side of a relay.
class Inbox final : public s3::ReplyHandler {
 public:
  static constexpr std::size_t kFullBytes = 256_KiB;

  Inbox(Passage& passage, std::function<void()> wake)
      : writes(passage.request.method != "GET" && passage.request.method != "HEAD"),
        invalidator_(std::move(passage.invalidator)),
        touched_(std::move(passage.touched)),
        wake_(std::move(wake)) {}

  Flow OnReply(const s3::ReplyHead& head) override {
    invalidator_->Invalidate(touched_, head.status / 100 == 2);
    {
      const std::scoped_lock lock(mutex_);
      news_.head = head;
    }
    answered = true;
    // A head with a length waits for the body or the end, so that they leave together.
    if (!head.content_length) wake_();
    return Flow::kContinue;
  }

  Flow OnData(std::span<const std::byte> bytes) override {
    // A copy or a multipart upload takes effect some time after its 200, and says so in the body.
    if (writes) invalidator_->Invalidate(touched_, false);
    if (abandoned) return Flow::kContinue;
    std::unique_lock lock(mutex_);
    const bool first = news_.data.empty();
    news_.data.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    const bool full = news_.data.size() >= kFullBytes;
    news_.paused = full;
    lock.unlock();
    if (first) wake_();
    return full ? Flow::kPause : Flow::kContinue;
  }

  void OnEnd(Result<void> outcome) override {
    if (writes) invalidator_->Invalidate(touched_, false);
    {
      const std::scoped_lock lock(mutex_);
      news_.end = std::move(outcome);
    }
    answered = true;
    wake_();
  }

  void OnWritable() override {
    ++times_writable;
    wake_();
  }

  // `spare` is an empty buffer to fill next.
  News Take(std::string spare) {
    const std::scoped_lock lock(mutex_);
    return std::exchange(news_, {.data = std::move(spare)});
  }

  const bool writes;
  std::atomic<bool> answered = false;
  std::atomic<bool> abandoned = false;
  std::atomic<std::uint64_t> times_writable = 0;

 private:
  const std::shared_ptr<Invalidator> invalidator_;
  const Touched touched_;
  const std::function<void()> wake_;
  std::mutex mutex_;
  News news_;
};

// The client's side.
class Relayer final : public Responder {
 public:
  Relayer(Passage passage, Quota::Share share, Connection& connection)
      : share_(std::move(share)),
        inbox_(std::make_shared<Inbox>(passage, connection.Waker())),
        exchange_(passage.upstream.Forward(std::move(passage.request), inbox_)) {}
  Relayer(const Relayer&) = delete;
  Relayer& operator=(const Relayer&) = delete;

  ~Relayer() override {
    if (end_) return;
    inbox_->abandoned = true;
    // A write that the origin has whole may still take effect. Only its reply tells when.
    if (inbox_->writes && finished_) {
      exchange_->Resume();
    } else {
      exchange_->Cancel();
    }
  }

  void Stream(s3::PayloadDecoder payload) { payload_.emplace(std::move(payload)); }

  void SendWhole(std::string_view payload, std::string_view trailer_value) {
    if (!payload.empty()) exchange_->Write(std::as_bytes(std::span(payload)));
    exchange_->Finish(trailer_value);
    finished_ = true;
  }

  Step Advance(Connection& connection) override {
    if (const auto uploaded = Upload(connection); !uploaded)
      return connection.Fail(uploaded.error());
    for (;;) {
      if (connection.reply_begun()) {
        sent_ += connection.Send(std::string_view(data_).substr(sent_));
        if (sent_ < data_.size()) return Step::kWaiting;
        data_.clear();
        sent_ = 0;
      }
      if (end_) return End(connection);
      if (!TakeNews(connection)) return Step::kWaiting;
    }
  }

 private:
  Result<void> Upload(Connection& connection) {
    while (payload_ && !inbox_->answered && inbox_->times_writable >= room_at_) {
      const auto state =
          ReadPayload(connection, *payload_, [this](std::span<const std::byte> bytes) {
            const std::uint64_t before = inbox_->times_writable;
            const Flow flow = exchange_->Write(bytes);
            if (flow != Flow::kContinue) room_at_ = flow == Flow::kPause ? before + 1 : UINT64_MAX;
          });
      EBB_TRY(state);
      if (*state == PayloadState::kWaiting) break;
      if (*state == PayloadState::kVerified) {
        SendWhole({}, payload_->trailer_value());
        payload_.reset();
      }
    }
    return {};
  }

  // False if there is none. Requires: `data_` is empty.
  bool TakeNews(Connection& connection) {
    News news = inbox_->Take(std::exchange(data_, {}));
    if (news.paused) exchange_->Resume();
    const bool any = news.head || news.end || !news.data.empty();
    end_ = std::move(news.end);
    if (news.head && (!end_ || *end_)) {
      WriteOriginHead(*news.head, connection);
    }
    data_ = std::move(news.data);
    if (connection.chunked_reply() && !data_.empty())
      data_ = fmt::format("{:x}\r\n{}\r\n", data_.size(), data_);
    return any;
  }

  Step End(Connection& connection) const {
    if (!*end_) return connection.Fail(end_->error());
    if (connection.chunked_reply()) connection.Queue("0\r\n\r\n");
    return Step::kDone;
  }

  const Quota::Share share_;
  const std::shared_ptr<Inbox> inbox_;
  const std::shared_ptr<s3::Exchange> exchange_;
  std::optional<s3::PayloadDecoder> payload_;  // While more of it is to come.
  std::uint64_t room_at_ = 0;                  // The count of OnWritable calls to wait for.
  bool finished_ = false;

  std::string data_;
  std::size_t sent_ = 0;
  std::optional<Result<void>> end_;
};

}  // namespace

std::unique_ptr<Responder> Relay(Passage passage, std::string_view payload,
                                 std::string_view trailer_value, Quota::Share share,
                                 Connection& connection) {
  auto relayer = std::make_unique<Relayer>(std::move(passage), std::move(share), connection);
  relayer->SendWhole(payload, trailer_value);
  return relayer;
}

std::unique_ptr<Responder> Relay(Passage passage, s3::PayloadDecoder payload, Quota::Share share,
                                 Connection& connection) {
  EBB_CHECK(payload.body_length() > 0);
  auto relayer = std::make_unique<Relayer>(std::move(passage), std::move(share), connection);
  relayer->Stream(std::move(payload));
  connection.AskForBody();
  return relayer;
}

}  // namespace ebbcache::server
