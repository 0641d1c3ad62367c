#include "s3/upstream.h"

#include <algorithm>
#include <array>
#include <future>

#include "base/check.h"
#include "base/text.h"
#include "s3/credential_chain.h"
#include "s3/directory.h"
#include "s3/s3_origin.h"
#include "s3/sigv4.h"

namespace ebbcache::s3 {
namespace {

class Gatherer final : public ReplyHandler {
 public:
  Gatherer(std::size_t limit, Callback<Reply> done) : limit_(limit), done_(std::move(done)) {}

  Flow OnReply(const ReplyHead& head) override {
    reply_.head = head;
    return Flow::kContinue;
  }

  Flow OnData(std::span<const std::byte> bytes) override {
    return reply_.body.append(AsText(bytes)).size() > limit_ ? Flow::kStop : Flow::kContinue;
  }

  void OnEnd(Result<void> outcome) override {
    if (reply_.body.size() > limit_) {
      outcome = Error{ErrorCode::kUnavailable, "the reply is longer than " + FormatSize(limit_)};
    }
    done_(outcome ? Result<Reply>(std::move(reply_)) : outcome.error());
  }

 private:
  const std::size_t limit_;
  const Callback<Reply> done_;
  Reply reply_;
};

}  // namespace

bool IsListObjects(std::span<const Parameter> query) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"continuation-token", "delimiter", "encoding-type", "fetch-owner", "list-type", "marker",
       "max-keys", "prefix", "start-after", "x-id"});
  return std::ranges::all_of(query, [&](const Parameter& parameter) {
    return std::ranges::find(kNames, parameter.name) != kNames.end() ||
           IsSignatureParameter(parameter.name);
  });
}

void ForwardCounts::Count(const ForwardRequest& request) {
  const bool lists = request.bucket.empty() || IsListObjects(request.query) ||
                     FindParameter(request.query, "versions") ||
                     FindParameter(request.query, "uploads");
  if (request.method == "GET" && request.key.empty() && lists) {
    ++lists_;
  } else {
    ++(request.method == "GET" || request.method == "HEAD" ? reads_ : writes_);
  }
}

std::shared_ptr<ReplyHandler> Gather(std::size_t max_reply_bytes, Callback<Reply> done) {
  return std::make_shared<Gatherer>(max_reply_bytes, std::move(done));
}

void Call(Upstream& upstream, ForwardRequest request, std::string_view body,
          std::size_t max_reply_bytes, Callback<Reply> done) {
  request.body_length = body.size();
  std::string trailer;
  if (const auto checksum = Checksum::Named(request.trailer_name)) {
    checksum->Add(body);
    trailer = checksum->TakeBase64();
  } else if (!body.empty()) {
    request.payload_hash = Hex(Sha256(body));
  }
  const auto exchange =
      upstream.Forward(std::move(request), Gather(max_reply_bytes, std::move(done)));
  exchange->Write(AsBytes(body));
  exchange->Finish(trailer);
}

Result<Reply> Call(Upstream& upstream, ForwardRequest request, std::string_view body,
                   std::size_t max_reply_bytes) {
  const auto promise = std::make_shared<std::promise<Result<Reply>>>();
  std::future<Result<Reply>> future = promise->get_future();
  Call(upstream, std::move(request), body, max_reply_bytes,
       [promise](Result<Reply> reply) { promise->set_value(std::move(reply)); });
  return future.get();
}

Result<Backend> OpenBackend(const S3Options& options) {
  const std::string& where = options.endpoint;
  if (EqualsIgnoringCase(where, "aws") || where.find("://") != std::string::npos) {
    return OpenS3Backend(options);
  }
  Result<Backend> backend = OpenDirectoryBackend(where, options.clock);
  if (!backend) {
    Error error = backend.error();
    if (error.code == ErrorCode::kNotFound) {
      error.message += " (an origin is \"aws\", an http:// or https:// URL, or a directory)";
    }
    return error;
  }
  const auto key = KeyInEnvironment(ProcessEnvironment);
  EBB_TRY(key);
  backend->static_key = options.credentials ? options.credentials : *key;
  return backend;
}

}  // namespace ebbcache::s3
