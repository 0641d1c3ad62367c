#include "s3/s3_origin.h"

#include <fmt/format.h>
#include <pthread.h>

#include <csignal>
#include <future>
#include <thread>

#include "base/check.h"
#include "base/text.h"
#include "s3/client.h"
#include "s3/errors.h"
#include "s3/jobs.h"
#include "s3/xml.h"

namespace ebbcache::s3 {
namespace {

// What the answer to ListBuckets says of the origin. A key need not be allowed that call.
Result<void> JudgeProbe(const Reply& reply, const std::string& credential_source) {
  const int status = reply.head.status;
  const Error error = ParseErrorReply(status, reply.body);
  const std::string& code = error.s3_code;
  if (RefusesCredentials(error)) {
    return Error{ErrorCode::kAccessDenied,
                 fmt::format("it refuses the credentials from {} ({})", credential_source, code)};
  }
  if (code == "RequestTimeTooSkewed") {
    return Error{ErrorCode::kAccessDenied, "its clock is more than 15 minutes from ours"};
  }
  if (status >= 500 && status != 501) return Error{ErrorCode::kUnavailable, error.message};
  if (status == 400 && reply.body.find("HTTPS") != std::string::npos) {
    return Error{.message = "it speaks HTTPS: begin the URL with https://"};
  }
  if (reply.body.find("<ListBucketResult") != std::string::npos || code == "NoSuchBucket" ||
      code == "NoSuchKey") {
    return Error{.message = "the URL names a bucket: give the server's own address"};
  }
  if (!code.empty() || ParseBuckets(reply.body) ||
      FindHeader(reply.head.headers, "x-amz-request-id")) {
    return {};
  }
  return Error{.message = fmt::format("it is not an S3 server (HTTP status {})", status)};
}

class S3Origin final : public Origin, public Upstream {
 public:
  explicit S3Origin(std::shared_ptr<Client> shared)
      : client_(std::move(shared)), thread_([client = client_] {
          // A TLS write to a closed connection raises SIGPIPE, and the rest are not ours to take.
          sigset_t all;
          sigfillset(&all);
          pthread_sigmask(SIG_BLOCK, &all, nullptr);
          pthread_setname_np(pthread_self(), "origin");
          client->loop->Run();
          if (client->settings.credentials) client->settings.credentials->Stop();
        }) {}

  ~S3Origin() override {
    client_->Shutdown();
    // A handler may have held the last reference.
    thread_.get_id() == std::this_thread::get_id() ? thread_.detach() : thread_.join();
  }

  std::string Identity() const override { return client_->endpoint.Identity(); }

  void Head(const ObjectName& name, Callback<ObjectInfo> done) override {
    StartHead(client_, name, std::move(done));
  }

  std::shared_ptr<Transfer> Get(const GetRequest& request,
                                std::shared_ptr<GetHandler> handler) override {
    return StartGet(client_, request, std::move(handler));
  }

  std::shared_ptr<Exchange> Forward(ForwardRequest request,
                                    std::shared_ptr<ReplyHandler> handler) override {
    counts_.Count(request);
    return StartForward(client_, std::move(request), std::move(handler));
  }

  UpstreamStats Stats() const override {
    UpstreamStats stats = counts_.Stats();
    stats.forwarded_bytes = client_->forwarded_bytes;
    stats.retries = client_->retries;
    return stats;
  }

  Result<void> Check() override {
    const auto& credentials = client_->settings.credentials;
    // AWS sends an unsigned call on the service itself to its home page.
    if (!credentials && Identity() == "aws") return {};
    const Duration limit = client_->options.connect_timeout + client_->options.stall_timeout / 5;
    const auto promise = std::make_shared<std::promise<Result<Reply>>>();
    std::future<Result<Reply>> future = promise->get_future();
    const auto probe = StartForward(
        client_, {.query = {{"max-buckets", "1"}}},
        Gather(kMaxListingBytes, [promise](auto got) { promise->set_value(std::move(got)); }));
    if (future.wait_for(limit) != std::future_status::ready) {
      probe->Cancel();
      return Error{ErrorCode::kUnavailable, Identity() + ": no answer in " + FormatDuration(limit)};
    }
    const Result<Reply> reply = future.get();
    EBB_TRY(reply);
    const auto verdict = JudgeProbe(*reply, credentials ? credentials->source_name() : "nowhere");
    return verdict ? verdict : verdict.error().In(Identity());
  }

 private:
  const std::shared_ptr<Client> client_;
  ForwardCounts counts_;
  std::thread thread_;
};

}  // namespace

Result<Backend> OpenS3Backend(const S3Options& options, const Environment& environment) {
  if (options.max_attempts < 1 || options.max_connections < 1 || !options.clock ||
      std::min(options.connect_timeout, options.stall_timeout) <= Duration::zero() ||
      options.retry_delay < Duration::zero() ||
      std::max({options.connect_timeout, options.stall_timeout, options.retry_delay}) >
          std::chrono::days(1)) {
    return Error{.message = "attempts and connections must be positive, and timeouts up to a day"};
  }
  Result<Endpoint> endpoint = Endpoint::Parse(options.endpoint);
  EBB_TRY(endpoint);
  auto loop = CurlLoop::Open(options.max_connections);
  EBB_TRY(loop);
  Result<AwsSettings> settings = FindAwsSettings(options, environment);
  EBB_TRY(settings);

  Backend backend;
  if (const auto& credentials = settings->credentials) {
    backend.static_key = credentials->StaticKey();
    backend.credential_source = credentials->source_name();
  }
  const auto origin = std::make_shared<S3Origin>(std::make_shared<Client>(
      options, std::move(*endpoint), std::move(*settings), std::move(*loop)));
  backend.origin = origin;
  backend.upstream = origin;
  return backend;
}

}  // namespace ebbcache::s3

namespace ebbcache {

Result<std::shared_ptr<Origin>> OpenS3Origin(const S3Options& options) {
  const Result<s3::Backend> backend = s3::OpenS3Backend(options);
  EBB_TRY(backend);
  return backend->origin;
}

}  // namespace ebbcache
