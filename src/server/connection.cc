// A connection's life: its turns, its input and its deadlines.
#include "server/connection.h"

#include <sys/epoll.h>

#include <algorithm>
#include <cstring>

#include "base/check.h"
#include "s3/errors.h"
#include "server/listener.h"

namespace ebbcache::server {

void Connection::Start(ConnectionHome& home, Transport transport, Quota::Share share,
                       bool admitted) {
  Connection& connection = *home.connections.emplace_front(
      std::make_shared<Connection>(home, std::move(transport), std::move(share), admitted));
  connection.place_ = home.connections.begin();
  connection.Turn();
}

Connection::Connection(ConnectionHome& home, Transport transport, Quota::Share share, bool admitted)
    : home_(home),
      share_(std::move(share)),
      transport_(std::move(transport)),
      since_(home.loop.now()),
      admitted_(admitted) {}

void Connection::OnEvents(std::uint32_t epoll_events) {
  transport_.Notice(epoll_events);
  if (!turn_queued_) Turn();
}

std::function<void()> Connection::Waker() {
  return [mailbox = home_.loop.mailbox(), weak = weak_from_this()] {
    mailbox->Post([weak] {
      if (const auto self = weak.lock()) self->OnEvents(0);
    });
  };
}

void Connection::Turn() {
  turn_left_ = kTurnBytes;
  if (!Work() || transport_.failed() || !Watch()) {
    Close();
    return;
  }
  if (input_.data() != kept_.data() || input_.size() != kept_.size()) {
    std::string(input_).swap(kept_);
    input_ = kept_;
  }
  if (turn_left_ > 0) return;
  turn_queued_ = true;
  home_.loop.Later([weak = weak_from_this()] {
    if (const auto self = weak.lock()) {
      self->turn_queued_ = false;
      self->Turn();
    }
  });
}

bool Connection::Work() {
  while (turn_left_ > 0 && !transport_.failed()) {
    switch (state_) {
      case State::kIdle:
      case State::kHead:
        if (!TakeRequest()) return !transport_.ended();
        break;

      case State::kReplying: {
        Flush();
        wants_body_ = false;
        const Responder::Step step = responder_->Advance(*this);
        if (step == Responder::Step::kWaiting) return true;
        if (step == Responder::Step::kBroken) transport_.Abort();
        responder_.reset();
        state_ = State::kFlushing;
        break;
      }

      case State::kFlushing:
        if (!Flush()) return true;
        EndRequest(true);
        if (keep_alive_ && !home_.draining) {
          Enter(State::kIdle);
          break;
        }
        if (!client_keeps_alive_ && body_done() && !transport_.encrypted()) return false;
        // Closing with input unread would reset the connection, and might take the reply with it.
        transport_.EndOutput();
        Enter(State::kLingering);
        break;

      case State::kLingering:
        input_ = {};
        if (!ReceiveMore()) return !transport_.ended();
        break;
    }
  }
  return true;
}

// A connection that is answered and closed in its first turn never meets epoll.
bool Connection::Watch() {
  std::uint32_t wanted = EPOLLIN | EPOLLRDHUP | EPOLLET;
  if (transport_.wants_output_events()) wanted |= EPOLLOUT;
  const std::uint32_t before = std::exchange(watched_, wanted);
  return before == wanted || home_.loop.Watch(before == 0 ? EPOLL_CTL_ADD : EPOLL_CTL_MOD,
                                              transport_.fd(), wanted, this);
}

void Connection::Cut() {
  transport_.Abort();
  Close();
}

void Connection::Close() {
  if (state_ == State::kReplying || state_ == State::kFlushing) EndRequest(false);
  // A child process that has yet to exec would keep the registration alive past the close.
  if (watched_ != 0) home_.loop.Watch(EPOLL_CTL_DEL, transport_.fd(), 0, nullptr);
  --home_.load;
  home_.connections.erase(place_);
}

void Connection::Enter(State state) {
  state_ = state;
  since_ = home_.loop.now();
}

bool Connection::ReceiveMore() {
  const std::span<char> buffer = home_.input;
  const std::size_t have = input_.size();
  if (have > 0) std::memmove(buffer.data(), input_.data(), have);
  // What is read for a head may have to be kept, so read little.
  const bool for_head = state_ == State::kIdle || state_ == State::kHead;
  const std::size_t count =
      transport_.Receive(buffer.subspan(have, for_head ? kMaxHeadBytes : buffer.size() - have));
  input_ = {buffer.data(), have + count};
  Spend(count);
  return count > 0;
}

bool Connection::TakeRequest() {
  // In kHead the bytes at hand have been tried, and only a line's end or the limit changes that.
  std::size_t tried = state_ == State::kHead ? input_.size() : 0;
  for (;;) {
    if (input_.size() > tried && (tried == 0 || input_.size() >= kMaxHeadBytes ||
                                  input_.find('\n', tried) != std::string_view::npos)) {
      const Result<std::size_t> parsed = ParseHead(input_, home_.request);
      if (!parsed || *parsed > 0) {
        Begin(parsed);
        return true;
      }
      if (state_ == State::kIdle) Enter(State::kHead);
    }
    tried = input_.size();
    if (!ReceiveMore()) return false;
  }
}

void Connection::Begin(const Result<std::size_t>& parsed) {
  const HttpRequest& request = home_.request;
  Spend(kRequestCost);
  Enter(State::kReplying);
  status_ = 0;
  chunked_reply_ = false;
  head_request_ = request.method == "HEAD";
  http11_ = !parsed || request.http11;
  client_keeps_alive_ = !parsed || request.keep_alive;
  keep_alive_ = parsed && request.keep_alive && admitted_;
  owes_continue_ = parsed && request.expects_continue;
  body_left_ = parsed ? request.content_length : 0;
  chunks_ = parsed && request.chunked ? std::make_unique<ChunkedDecoder>() : nullptr;
  if (home_.access_log != nullptr) {
    record_ = std::make_unique<AccessRecord>(AccessRecord{
        .time = home_.clock.Calendar(),
        .client = PeerOf(transport_.fd()),
        .method = std::string(request.method),
        .path = std::string(request.path),
        .range = std::string(parsed ? s3::FindHeader(request.headers(), "range").value_or("") : ""),
        .bytes_sent = transport_.sent()});
  }

  if (!parsed) {
    Fail(parsed.error());
  } else if (!admitted_) {
    Fail({ErrorCode::kOverloaded, "The cache has as many connections as it may"});
  } else {
    input_.remove_prefix(*parsed);
    if (Service::Answer answer = home_.service->Begin(request, *this)) {
      responder_ = std::move(*answer);
    } else if (Fail(answer.error()) == Responder::Step::kBroken) {
      transport_.Abort();
    }
  }
  if (!responder_) state_ = State::kFlushing;
}

void Connection::EndRequest(bool complete) {
  home_.requests.Add();
  if (status_ >= 400) (status_ >= 500 ? home_.server_errors : home_.client_errors).Add();
  if (!complete) home_.cut_replies.Add();
  if (!record_) return;
  record_->duration = home_.clock.Calendar() - record_->time;
  record_->status = status_;
  record_->bytes_sent = transport_.sent() - record_->bytes_sent;
  record_->complete = complete;
  home_.access_log->Add(*record_);
  record_.reset();
}

Result<std::string_view> Connection::ReadBody() {
  while (!body_done() && turn_left_ > 0) {
    std::string_view piece;
    if (chunks_) {
      const auto decoded = chunks_->Decode(input_);
      EBB_TRY(decoded);
      piece = *decoded;
    } else {
      piece = input_.substr(0, body_left_);
      input_.remove_prefix(piece.size());
      body_left_ -= piece.size();
    }
    if (!piece.empty() || body_done()) return piece;
    if (ReceiveMore()) continue;
    if (transport_.ended())
      return s3::S3Error(400, "IncompleteBody", "The request's body is short");
    wants_body_ = true;
    break;
  }
  return std::string_view();
}

void Connection::CheckTime() {
  const Limits& limits = home_.limits;
  const Instant now = home_.loop.now();
  if (state_ == State::kIdle || state_ == State::kLingering) {
    const bool idle = state_ == State::kIdle;
    const Duration allowed = idle && admitted_ ? limits.idle : limits.linger;
    if (now - since_ >= allowed || (idle && home_.draining)) Close();
    return;
  }
  if (state_ != State::kHead) {
    // The kernel reports room only once much of its buffer is free, so ask what has really left.
    const bool holds_us_up = wants_body_ || !transport_.writable();
    const std::uint64_t progress = holds_us_up ? transport_.received() + transport_.Delivered() : 0;
    if (holds_us_up && static_cast<std::int64_t>(progress - progress_) >=
                           static_cast<std::int64_t>(Limits::kStallBytes)) {
      progress_ = progress;
      since_ = now;
    }
    if (!holds_us_up) since_ = now;
  }
  if (now - since_ < (state_ == State::kHead ? limits.head : limits.stall)) return;
  home_.timeouts.Add();
  if (state_ == State::kHead) {
    status_ = 0;
    head_request_ = false;
  }
  keep_alive_ = false;
  if (Fail(s3::S3Error(400, "RequestTimeout", "The request was sent too slowly")) ==
      Responder::Step::kBroken) {
    Cut();
    return;
  }
  responder_.reset();
  Enter(State::kFlushing);
  OnEvents(0);
}

}  // namespace ebbcache::server
