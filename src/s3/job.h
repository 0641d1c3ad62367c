// One request to an S3 server, through all of its attempts.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "s3/attempt.h"
#include "s3/client.h"
#include "s3/pause.h"
#include "s3/upstream.h"

namespace ebbcache::s3 {

// Signs, follows region redirects, times out and retries. A subclass says what the reply means.
// Exchange's calls are thread-safe, and the rest is for the client's thread.
class Job : public Exchange, public std::enable_shared_from_this<Job>, private Attempt::Listener {
 public:
  void Resume() final;
  void Cancel() final;
  Flow Write(std::span<const std::byte>) override { return Flow::kStop; }
  void Finish(std::string_view) override {}

  // For the Client.
  void Start();
  void Begin();  // The job now holds a turn.
  void CheckProgress(CurlLoop::Time now);
  void End(const Result<void>& outcome);  // Only the first counts. Not from inside libcurl.
  // Ends a job that the client never took on, from the thread that made it.
  void Reject(const Error& error) {
    stage_ = Stage::kEnded;
    OnEnd(error);
  }

 protected:
  // An attempt fails after `patience` times the stall timeout.
  Job(std::shared_ptr<Client> client, ForwardRequest request, int patience);

  // Whether the first attempt may begin. If not, call Wake() when it may.
  virtual bool IsReady() { return true; }
  // A 2xx reply, in three steps. The first two may call Stop().
  virtual void OnReply(const ReplyHead& head) = 0;
  virtual void OnData(std::span<const std::byte> bytes) = 0;
  virtual Result<void> OnReplyEnd() { return {}; }
  // Any other reply that is not retried. Must lead to End() or Repeat().
  virtual void OnRefusal(Reply& reply, const Error& error);
  // Readies `request_` for another attempt after a failure, if there may be one.
  virtual bool PrepareRetry(bool maybe_applied) = 0;
  // Called when Wake() finds the job between attempts, or after its last.
  virtual void OnIdleWake() {}
  // Called exactly once.
  virtual void OnEnd(const Result<void>& outcome) = 0;

  std::size_t Produce(std::span<char>) override { return 0; }
  bool Rewind() override { return true; }

  // Calls a handler, and acts on the Flow that it returns.
  template <typename Call>
  void Deliver(const Call& call) {
    if (gate_.Deliver(call) == Flow::kStop) Stop(Cancelled());
  }
  // Ends the attempt with `outcome` once libcurl returns. Only kUnavailable is retried.
  void Stop(Result<void> outcome) { stopped_with_ = std::move(outcome); }
  void Repeat();
  void Wake();  // Thread-safe.
  // Lets a request that has got somewhere fail as often as a new one.
  void ForgiveFailures() { failures_ = 0; }
  // Lets another job have this one's turn, so that a slow caller holds up nobody else.
  void YieldTurn();

  const std::shared_ptr<Client> client_;
  ForwardRequest request_;  // Sent as it is, apart from the signature.
  std::optional<std::uint64_t> upload_bytes_;
  PauseGate gate_;

 private:
  enum class Stage { kNew, kNotReady, kQueued, kSigning, kSending, kIdle, kEnded };
  static constexpr std::size_t kMaxRefusalBytes = 64_KiB;
  static constexpr int kMaxRedirects = 2;

  bool OnHead(const ReplyHead& head) final;
  bool OnBody(std::span<const std::byte> bytes) final;
  bool IsPaused() final;
  void OnDone(CURLcode code) final;

  void Send(const Credentials* credentials);
  void DropAttempt();
  void Refused(Reply reply);
  void Failed(const Error& error, bool maybe_applied);
  bool RetryLater(bool maybe_applied);

  const int patience_;
  Stage stage_ = Stage::kNew;
  bool has_turn_ = false;
  bool retried_ = false;
  int failures_ = 0;
  int redirects_ = 0;
  CurlLoop::Time queued_at_;
  std::string region_;  // That the attempt was signed for.
  std::unique_ptr<Attempt> attempt_;
  std::optional<Reply> refusal_;
  std::optional<Result<void>> stopped_with_;
};

}  // namespace ebbcache::s3
