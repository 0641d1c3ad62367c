// One client's HTTP connection, and what answers on it.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "ebbcache/reader.h"
#include "server/access_log.h"
#include "server/event_loop.h"
#include "server/http_parser.h"
#include "server/limits.h"
#include "server/transport.h"

namespace ebbcache::server {

class Connection;

// Carries on with a request that could not be answered at once. It is destroyed when it has
// finished, or earlier if the client goes.
class Responder {
 public:
  enum class Step {
    kDone,
    kWaiting,  // For the connection, or for its Waker.
    kBroken,   // The reply has begun and cannot be completed, so the connection must be cut.
  };

  virtual ~Responder() = default;
  // Does what can be done now. It may be called when there is no news.
  virtual Step Advance(Connection& connection) = 0;
};

// Answers requests. Each loop has one of its own.
class Service {
 public:
  // Null if the whole reply has been sent or queued. An error is sent as S3 would send it.
  using Answer = Result<std::unique_ptr<Responder>>;

  virtual ~Service() = default;
  // `request` is valid until this returns, or the body is read.
  virtual Answer Begin(const HttpRequest& request, Connection& connection) = 0;
  // Called every Limits::check_every.
  virtual void Tick(Instant /*now*/) {}
};

// Written by one thread and read by any.
class Counter {
 public:
  void Add(std::uint64_t n = 1) { value_.store(get() + n, std::memory_order_relaxed); }
  std::uint64_t get() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<std::uint64_t> value_ = 0;
};

// What the connections on one loop share, so that an idle one holds no buffer.
struct ConnectionHome {
  static constexpr std::size_t kInputBytes = 256_KiB;
  static constexpr std::size_t kCopyBytes = 64_KiB;

  EventLoop loop;
  const Clock& clock;
  const Limits& limits;
  AccessLog* access_log = nullptr;
  std::unique_ptr<Service> service{};
  bool draining = false;

  std::list<std::shared_ptr<Connection>> connections{};
  std::atomic<std::size_t> load = 0;  // Those, and the ones on their way here.
  Counter requests{};
  Counter client_errors{};
  Counter server_errors{};
  Counter cut_replies{};
  Counter timeouts{};
  Counter refused{};

  HttpRequest request{};
  std::string input = std::string(kInputBytes, '\0');
  std::string head{};
  std::string output{};
  std::array<std::pair<std::chrono::sys_seconds, std::string>, 256> dates{};
};

// Everything here runs on the loop's thread. A reply is BeginHead, any AddHeader, EndHead, and then
// Send or Queue at once, before any other connection has a turn.
class Connection final : public EventLoop::Watcher,
                         public std::enable_shared_from_this<Connection> {
 public:
  // Serves `transport` until it ends. If not `admitted`, its request is told to slow down.
  static void Start(ConnectionHome& home, Transport transport, Quota::Share share, bool admitted);
  Connection(ConnectionHome& home, Transport transport, Quota::Share share, bool admitted);

  // For the loop. Each may destroy the connection.

  void OnEvents(std::uint32_t epoll_events) override;
  // Ends the connection if its client has taken too long, or it is idle during a drain.
  void CheckTime();
  void Cut();

  // For services and responders.

  // Tells a client that is waiting for leave to send its body.
  void AskForBody();
  // The next piece of the request's body, valid until the next call. Empty if none is at hand.
  Result<std::string_view> ReadBody();
  bool body_done() const { return chunks_ ? chunks_->done() : body_left_ == 0; }

  void BeginHead(int status);
  void AddHeader(std::string_view name, std::string_view value);
  void AddHeader(std::string_view name, std::chrono::sys_seconds time);
  // With no length, the caller frames the body if chunked_reply(); else it ends with the
  // connection.
  void EndHead(std::optional<std::uint64_t> content_length);
  bool chunked_reply() const { return chunked_reply_; }
  bool head_request() const { return head_request_; }
  bool reply_begun() const { return status_ != 0; }

  // Sends the head if one is waiting, then a prefix of `bytes`, and returns its length. After less
  // than all, wait to be advanced again. `last` promises that the reply ends with these bytes.
  std::size_t Send(const Bytes& bytes, bool last = false);
  std::size_t Send(std::string_view bytes);
  // The same for all of a small last piece: what the socket will not take yet is kept.
  void Queue(std::string_view bytes = {});

  // A whole reply. To a HEAD the body is only described.
  void Reply(int status, std::string_view content_type, std::string_view body);
  // S3's reply for `error`, or kBroken if another has begun.
  Responder::Step Fail(const Error& error);

  // Has the responder advanced again. Any thread may call it, even once the connection has gone.
  std::function<void()> Waker();
  // Null unless requests are logged.
  AccessRecord* record() { return record_.get(); }

 private:
  enum class State : std::uint8_t { kIdle, kHead, kReplying, kFlushing, kLingering };
  // A turn ends after this many bytes, or a request for each kRequestCost of them.
  static constexpr std::size_t kTurnBytes = 512_KiB;
  static constexpr std::size_t kRequestCost = 64_KiB;

  void Turn();
  // These return false once the connection is over.
  bool Work();
  bool Watch();
  void Close();

  bool TakeRequest();
  void Begin(const Result<std::size_t>& parsed);
  void EndRequest(bool complete);
  bool ReceiveMore();
  std::size_t SendOnce(const Bytes& bytes, bool closing);
  bool Flush();
  void Spend(std::size_t bytes) { turn_left_ -= std::min(turn_left_, bytes); }
  void Enter(State state);

  ConnectionHome& home_;
  std::list<std::shared_ptr<Connection>>::iterator place_;
  Quota::Share share_;
  Transport transport_;
  std::unique_ptr<Responder> responder_;
  std::unique_ptr<ChunkedDecoder> chunks_;
  std::unique_ptr<AccessRecord> record_;
  // Received and not yet used: in the home's buffer during a turn, and in `kept_` between turns.
  std::string_view input_;
  std::string kept_;
  std::string unsent_;
  std::uint64_t body_left_ = 0;
  std::uint64_t progress_ = 0;  // Bytes moved as of `since_`.
  Instant since_;
  std::size_t turn_left_ = 0;
  std::uint32_t watched_ = 0;
  int status_ = 0;
  State state_ = State::kIdle;
  const bool admitted_;
  bool http11_ = true;
  bool chunked_reply_ = false;
  bool head_request_ = false;
  bool client_keeps_alive_ = true;
  bool keep_alive_ = true;
  bool owes_continue_ = false;
  bool wants_body_ = false;
  bool turn_queued_ = false;
};

}  // namespace ebbcache::server
