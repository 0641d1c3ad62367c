// A client's request, passed on under the origin's own key.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <boost/algorithm/string/replace.hpp>

#include "s3/job.h"
#include "s3/jobs.h"
#include "s3/upload_buffer.h"

namespace ebbcache::s3 {
namespace {

// Only what S3 defines is passed on. Another header could mean much to some origin, and a client
// need not have signed it.
bool IsForwardedHeader(std::string_view name) {
  constexpr auto kPlain = std::to_array<std::string_view>(
      {"access-control-request-headers", "access-control-request-method", "cache-control",
       "content-disposition", "content-encoding", "content-language", "content-md5", "content-type",
       "expires", "if-match", "if-modified-since", "if-none-match", "if-range",
       "if-unmodified-since", "origin", "range"});
  constexpr auto kOurs = std::to_array<std::string_view>(
      {kPayloadHashHeader, "x-amz-date", "x-amz-decoded-content-length", "x-amz-security-token",
       "x-amz-te", "x-amz-trailer"});
  if (name.starts_with("x-amz-")) return std::ranges::find(kOurs, name) == kOurs.end();
  return std::ranges::find(kPlain, name) != kPlain.end();
}

std::string WithoutAwsChunked(std::string_view encodings) {
  if (encodings.find("aws-chunked") == std::string_view::npos) return std::string(encodings);
  std::vector<std::string_view> kept;
  while (!encodings.empty()) {
    const std::string_view encoding = Trimmed(TakeUntil(encodings, ','));
    if (encoding != "aws-chunked") kept.push_back(encoding);
  }
  return fmt::format("{}", fmt::join(kept, ","));
}

// Replaces the client's signature and framing with ours.
ForwardRequest Readdressed(ForwardRequest request) {
  std::erase_if(request.query, [](const Parameter& p) { return IsSignatureParameter(p.name); });
  const bool framed = !request.trailer_name.empty();
  std::vector<std::string> encodings;
  if (framed) encodings.emplace_back("aws-chunked");
  std::vector<Header> headers;
  for (Header& header : request.headers) {
    header.name = Lowered(header.name);
    if (header.name == "x-amz-copy-source") {
      // Origins disagree on what these mean. This is how ParseCopySource reads them.
      boost::algorithm::replace_all(header.value, "+", "%20");
      boost::algorithm::replace_all(header.value, "#", "%23");
    }
    if (header.name == "content-encoding") {
      std::string others = WithoutAwsChunked(header.value);
      if (!others.empty()) encodings.push_back(std::move(others));
    } else if (IsForwardedHeader(header.name)) {
      headers.push_back(std::move(header));
    }
  }
  if (!encodings.empty()) {
    headers.push_back({"content-encoding", fmt::format("{}", fmt::join(encodings, ","))});
  }
  if (framed) {
    request.payload_hash = kUnsignedChunks;
    headers.push_back({"x-amz-trailer", request.trailer_name});
    headers.push_back({"x-amz-decoded-content-length", std::to_string(request.body_length)});
  } else if (request.payload_hash.empty()) {
    request.payload_hash = request.body_length == 0 ? kEmptyPayloadHash : kUnsignedPayload;
  }
  headers.push_back({std::string(kPayloadHashHeader), request.payload_hash});
  request.headers = std::move(headers);
  return request;
}

bool IsRead(std::string_view method) { return method == "GET" || method == "HEAD"; }

class ForwardJob final : public Job {
 public:
  // A listing may take the origin a while, and a copy or the end of a multipart upload minutes.
  ForwardJob(std::shared_ptr<Client> client, ForwardRequest request, bool is_read,
             std::shared_ptr<ReplyHandler> handler)
      : Job(std::move(client), Readdressed(std::move(request)), is_read ? 3 : 30),
        handler_(std::move(handler)),
        body_(request_.body_length, request_.trailer_name) {
    if (body_.wire_bytes() > 0 || request_.method == "PUT" || request_.method == "POST") {
      upload_bytes_ = body_.wire_bytes();
    }
    // What cannot be sent twice is sent only once the origin has agreed to take it.
    if (!body_.small()) request_.headers.push_back({"expect", "100-continue"});
  }

  Flow Write(std::span<const std::byte> bytes) override {
    return ended_ ? Flow::kStop : ActOn(body_.Write(AsText(bytes)));
  }
  void Finish(std::string_view trailer_value) override { ActOn(body_.Finish(trailer_value)); }

 private:
  Flow ActOn(UploadBuffer::Written written) {
    if (!written.ok) {
      Cancel();
      return Flow::kStop;
    }
    if (written.wake) Wake();
    return written.full ? Flow::kPause : Flow::kContinue;
  }

  bool IsReady() override { return !body_.small() || body_.finished(); }
  bool Rewind() override { return body_.Rewind(); }

  std::size_t Produce(std::span<char> out) override {
    const UploadBuffer::Taken taken = body_.Read(out);
    if (taken.room) handler_->OnWritable();
    if (taken.bytes == 0) YieldTurn();
    return taken.bytes;
  }

  void OnReply(const ReplyHead& head) override {
    replied_ = true;
    Deliver([&] { return handler_->OnReply(head); });
  }

  void OnData(std::span<const std::byte> bytes) override {
    client_->forwarded_bytes.fetch_add(bytes.size(), std::memory_order_relaxed);
    Deliver([&] { return handler_->OnData(bytes); });
  }

  Result<void> OnReplyEnd() override {
    if (replied_) return {};
    return Error{ErrorCode::kUnavailable, "the reply's head is cut short"};
  }

  void OnRefusal(Reply& reply, const Error&) override {
    ReplyHead& head = reply.head;
    if (request_.method != "HEAD" && head.status != 304) head.content_length = reply.body.size();
    refusal_body_ = std::move(reply.body);
    if (gate_.Deliver([&] { return handler_->OnReply(head); }) == Flow::kStop) {
      return End(Cancelled());
    }
    OnIdleWake();
  }

  void OnIdleWake() override {
    if (!refusal_body_ || (!refusal_body_->empty() && gate_.paused())) return;
    if (!refusal_body_->empty()) handler_->OnData(AsBytes(*refusal_body_));
    End({});
  }

  // A write that may have been applied is left for its client to repeat: a second try of a
  // conditional PUT, say, would report a conflict with the first.
  bool PrepareRetry(bool maybe_applied) override {
    return !replied_ && (!maybe_applied || IsRead(request_.method)) && body_.Rewind();
  }

  void OnEnd(const Result<void>& outcome) override {
    ended_ = true;
    std::exchange(handler_, {})->OnEnd(outcome);
  }

  std::shared_ptr<ReplyHandler> handler_;
  UploadBuffer body_;
  bool replied_ = false;
  std::optional<std::string> refusal_body_;
  std::atomic<bool> ended_ = false;
};

}  // namespace

std::shared_ptr<Exchange> StartForward(const std::shared_ptr<Client>& client,
                                       ForwardRequest request,
                                       std::shared_ptr<ReplyHandler> handler) {
  const bool is_read = IsRead(request.method);
  auto job = std::make_shared<ForwardJob>(client, std::move(request), is_read, std::move(handler));
  client->Submit(job);
  return job;
}

}  // namespace ebbcache::s3
