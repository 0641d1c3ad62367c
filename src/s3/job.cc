#include "s3/job.h"

#include <algorithm>
#include <thread>

#include "base/check.h"
#include "base/text.h"
#include "s3/errors.h"
#include "s3/xml.h"

namespace ebbcache::s3 {
namespace {

Result<void> CheckSendable(const ForwardRequest& request) {
  const std::string& bucket = request.bucket;
  if ((bucket.empty() && !request.key.empty()) || bucket == "." || bucket == ".." ||
      bucket.size() > 255 || bucket.find('/') != std::string::npos) {
    return S3Error(400, "InvalidBucketName", Quoted(bucket) + " is not the name of a bucket");
  }
  if (request.key.size() > kMaxKeyBytes) {
    return S3Error(400, "KeyTooLongError", "the key is longer than 1,024 bytes");
  }
  const auto is_control = [](unsigned char c) { return c < ' ' && c != '\t'; };
  for (const Header& header : request.headers) {
    if (std::ranges::any_of(header.name + header.value, is_control)) {
      return Error{.message = "the header " + Quoted(header.name) + " holds a control character"};
    }
  }
  if (request.method.empty() ||
      !std::ranges::all_of(request.method, [](char c) { return c >= 'A' && c <= 'Z'; })) {
    return Error{.message = Quoted(request.method) + " is not an HTTP method"};
  }
  return {};
}

// Whether an origin that answers so has certainly not acted on the request.
bool IsTurnedAway(const Error& error) {
  const int status = error.http_status;
  return status == 503 || status == 429 || status == 408 || error.s3_code == "SlowDown" ||
         error.s3_code == "RequestTimeout";
}

bool IsLasting(CURLcode code) {
  return code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE ||
         code == CURLE_URL_MALFORMAT || code == CURLE_UNSUPPORTED_PROTOCOL;
}

}  // namespace

Job::Job(std::shared_ptr<Client> client, ForwardRequest request, int patience)
    : client_(std::move(client)), request_(std::move(request)), patience_(patience) {}

void Job::Resume() {
  if (gate_.Resume()) Wake();
}

void Job::Cancel() {
  client_->loop->Post([self = shared_from_this()] { self->End(Cancelled()); });
}

void Job::Wake() {
  client_->loop->Post([self = shared_from_this()] {
    if (self->stage_ == Stage::kSending) {
      self->attempt_->Wake();
    } else if (self->stage_ == Stage::kIdle) {
      self->OnIdleWake();
    } else if (self->stage_ == Stage::kNotReady && self->IsReady()) {
      self->Repeat();
    }
  });
}

void Job::Start() {
  if (const Result<void> sendable = CheckSendable(request_); !sendable) return End(sendable);
  stage_ = Stage::kNotReady;
  if (IsReady()) Repeat();
}

void Job::Repeat() {
  if (stage_ == Stage::kEnded) return;
  stage_ = Stage::kQueued;
  queued_at_ = CurlLoop::Now();
  client_->AwaitTurn(shared_from_this());
}

void Job::Begin() {
  has_turn_ = true;
  if (stage_ == Stage::kEnded) return YieldTurn();
  stage_ = Stage::kSigning;
  CredentialCache* const cache = client_->settings.credentials.get();
  if (cache == nullptr) return Send(nullptr);
  cache->Get([self = shared_from_this(), loop_thread = std::this_thread::get_id()](
                 const Result<CredentialCache::Shared>& credentials) {
    const auto send = [self, credentials] {
      if (self->stage_ != Stage::kSigning) return;
      credentials ? self->Send(credentials->get()) : self->End(credentials.error());
    };
    if (std::this_thread::get_id() == loop_thread) return send();
    self->client_->loop->Post(send);
  });
}

void Job::Send(const Credentials* credentials) {
  region_ = client_->RegionOf(request_.bucket);
  const Url url = client_->endpoint.Locate(request_.bucket, request_.key, region_);
  WireRequest wire{request_.method, url.scheme + "://" + url.authority, request_.headers,
                   upload_bytes_};
  AppendEncoded(wire.url, url.path, Slash::kKeep);
  if (!request_.query.empty()) wire.url += "?" + EncodeQuery(request_.query);
  wire.headers.push_back({"host", url.authority});
  if (credentials != nullptr) {
    std::vector<HeaderView> to_sign = ViewsOf(wire.headers);
    std::erase_if(to_sign, [](auto header) { return header.name == "expect"; });  // Proxies eat it.
    const auto now = std::chrono::floor<std::chrono::seconds>(client_->options.clock->Calendar());
    const std::vector<Header> added = client_->signer.Sign(
        {request_.method, url.path, request_.query, to_sign},
        {*credentials, region_, now,
         FindHeader(request_.headers, kPayloadHashHeader).value_or(kEmptyPayloadHash)});
    wire.headers.insert(wire.headers.end(), added.begin(), added.end());
  }
  stage_ = Stage::kSending;
  attempt_ = std::make_unique<Attempt>(*client_->loop, wire, client_->options,
                                       client_->settings.ca_bundle, static_cast<Listener&>(*this));
}

bool Job::OnHead(const ReplyHead& head) {
  if (head.status / 100 == 2) {
    OnReply(head);
    return !stopped_with_;
  }
  refusal_ = Reply{head};
  // libcurl would not finish while an upload that it has given up on is paused.
  return !upload_bytes_ || head.content_length != 0;
}

bool Job::OnBody(std::span<const std::byte> bytes) {
  if (!refusal_) {
    OnData(bytes);
    return !stopped_with_;
  }
  const std::size_t size = refusal_->body.append(AsText(bytes)).size();
  return size < kMaxRefusalBytes && (!upload_bytes_ || refusal_->head.content_length != size);
}

bool Job::IsPaused() {
  if (refusal_ || !gate_.paused()) return false;
  YieldTurn();
  return true;
}

void Job::OnDone(CURLcode code) {
  const auto self = shared_from_this();
  const bool sent = attempt_->sent();
  Result<void> outcome;
  if (code != CURLE_OK) outcome = Error{ErrorCode::kUnavailable, attempt_->Describe(code)};
  std::optional<Reply> refusal = std::move(refusal_);
  const std::optional<Result<void>> stopped_with = std::move(stopped_with_);
  DropAttempt();

  if (refusal) return Refused(std::move(*refusal));
  if (stopped_with) {
    outcome = *stopped_with;
  } else if (outcome) {
    outcome = OnReplyEnd();
  }
  if (outcome) client_->Succeeded(retried_);
  if (outcome || outcome.error().code != ErrorCode::kUnavailable) return End(outcome);
  if (IsLasting(code)) failures_ = client_->options.max_attempts;
  Failed(outcome.error(), sent);
}

void Job::Refused(Reply reply) {
  const int status = reply.head.status;
  if (status == 301 || status == 307 || status == 400) {
    std::string region(FindHeader(reply.head.headers, "x-amz-bucket-region").value_or(""));
    if (region.empty()) region = RegionInErrorReply(reply.body);
    if (IsRegionName(region) && region != region_ && ++redirects_ <= kMaxRedirects) {
      client_->SetRegion(request_.bucket, std::move(region));
      if (PrepareRetry(false)) return Repeat();
    }
  }
  Error error = ParseErrorReply(status, reply.body);
  if (IsTurnedAway(error) || status == 500 || status == 502 || status == 504) {
    if (RetryLater(!IsTurnedAway(error))) return;
  } else {
    client_->Succeeded(retried_);
  }
  if (RefusesCredentials(error)) {
    // Such a reply quotes our key, our token or our signed request.
    error.message = "The origin does not accept the cache's credentials.";
    reply.body = ErrorXml(error);
  }
  OnRefusal(reply, error);
}

void Job::OnRefusal(Reply&, const Error& error) { End(error); }

void Job::Failed(const Error& error, bool maybe_applied) {
  if (!RetryLater(maybe_applied)) End(error.In(client_->endpoint.Identity()));
}

bool Job::RetryLater(bool maybe_applied) {
  if (!PrepareRetry(maybe_applied)) return false;
  const std::optional<Duration> delay = client_->AllowRetry(++failures_);
  if (!delay) return false;
  retried_ = true;
  client_->loop->After(*delay, [self = shared_from_this()] { self->Repeat(); });
  return true;
}

void Job::CheckProgress(CurlLoop::Time now) {
  const Duration stall = client_->options.stall_timeout;
  if (stage_ == Stage::kQueued && now - queued_at_ > 3 * stall) {
    End(Error{ErrorCode::kOverloaded, "too many requests are waiting for the origin"});
  } else if (stage_ == Stage::kSending && now - attempt_->last_progress() > patience_ * stall) {
    Stop(Error{ErrorCode::kUnavailable, "stalled for " + FormatDuration(patience_ * stall)});
    OnDone(CURLE_OPERATION_TIMEDOUT);
  }
}

void Job::End(const Result<void>& outcome) {
  if (stage_ == Stage::kEnded) return;
  const auto self = shared_from_this();
  DropAttempt();
  stage_ = Stage::kEnded;
  client_->Forget(self);
  OnEnd(outcome);
}

void Job::DropAttempt() {
  stage_ = Stage::kIdle;
  attempt_.reset();
  refusal_.reset();
  stopped_with_.reset();
  YieldTurn();
}

void Job::YieldTurn() {
  if (std::exchange(has_turn_, false)) client_->ReleaseTurn();
}

}  // namespace ebbcache::s3
