// The cache's own HEADs and GETs, which believe nothing that they can check.
#include <algorithm>
#include <array>

#include "base/check.h"
#include "base/text.h"
#include "s3/job.h"
#include "s3/jobs.h"

namespace ebbcache::s3 {
namespace {

bool IsStoredHeader(std::string_view name) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"cache-control", "content-disposition", "content-encoding", "content-language",
       "content-type", "expires", "x-amz-archive-status", "x-amz-expiration", "x-amz-missing-meta",
       "x-amz-replication-status", "x-amz-restore", "x-amz-storage-class", "x-amz-version-id",
       "x-amz-website-redirect-location"});
  return std::ranges::find(kNames, name) != kNames.end() || name.starts_with("x-amz-meta-") ||
         name.starts_with("x-amz-server-side-encryption") || name.starts_with("x-amz-object-lock-");
}

ObjectInfo DescribeObject(const ReplyHead& head, std::uint64_t size) {
  const auto modified = ParseHttpDate(FindHeader(head.headers, "last-modified").value_or(""));
  ObjectInfo info{.size = size,
                  .etag = QuotedEtag(FindHeader(head.headers, "etag").value_or("")),
                  .last_modified = modified.value_or(std::chrono::sys_seconds())};
  for (const Header& header : head.headers) {
    if (IsStoredHeader(header.name)) info.headers.push_back(header);
  }
  return info;
}

ForwardRequest RequestFor(const char* method, const ObjectName& name) {
  ForwardRequest request{.method = method, .bucket = name.bucket, .key = name.key};
  if (!name.version_id.empty()) request.query.push_back({"versionId", name.version_id});
  return request;
}

// Sent as it is, such a request would list the bucket.
Error EmptyKey() { return {ErrorCode::kInvalidArgument, "the object's key is empty"}; }

Error Nonsense(std::string message) { return {ErrorCode::kUnavailable, std::move(message)}; }

class HeadJob final : public Job {
 public:
  HeadJob(std::shared_ptr<Client> client, const ObjectName& name, Callback<ObjectInfo> done)
      : Job(std::move(client), RequestFor("HEAD", name), 1), done_(std::move(done)) {}

 private:
  void OnReply(const ReplyHead& head) override {
    if (head.status != 200 || !head.content_length) {
      return Stop(Nonsense("the reply has no Content-Length"));
    }
    info_ = DescribeObject(head, *head.content_length);
  }
  void OnData(std::span<const std::byte>) override {}
  Result<void> OnReplyEnd() override {
    return info_ ? Result<void>() : Nonsense("the reply's head is cut short");
  }
  bool PrepareRetry(bool) override { return true; }
  void OnEnd(const Result<void>& outcome) override {
    std::exchange(done_, {})(outcome ? Result<ObjectInfo>(std::move(*info_)) : outcome.error());
  }

  Callback<ObjectInfo> done_;
  std::optional<ObjectInfo> info_;
};

class GetJob final : public Job {
 public:
  GetJob(std::shared_ptr<Client> client, const GetRequest& get, std::shared_ptr<GetHandler> handler)
      : Job(std::move(client), RequestFor("GET", get.name), 1),
        handler_(std::move(handler)),
        range_(get.range),
        etag_(get.if_match == "*" ? "" : QuotedEtag(get.if_match)) {
    Ask(range_);
  }

 private:
  // An origin that ignores Range sends all that comes before it.
  static constexpr std::uint64_t kMaxSkippedBytes = 64_MiB;
  static constexpr std::uint64_t kProgressBytes = 1_MiB;

  void Ask(const std::optional<Range>& range) {
    request_.headers.clear();
    if (range) request_.headers.push_back({"range", FormatRange(*range)});
    if (!etag_.empty()) request_.headers.push_back({"if-match", etag_});
  }

  void OnReply(const ReplyHead& head) override {
    const Result<ReplyExtent> extent = ExtentOf(head);
    if (!extent) return Stop(extent.error());
    const ObjectInfo info = DescribeObject(head, extent->size);
    if ((!etag_.empty() && info.etag != etag_) || (size_ && *size_ != info.size)) {
      return Stop(Error{ErrorCode::kPreconditionFailed, "the object has changed"});
    }
    const std::optional<ByteRange> wanted =
        range_ ? range_->Within(info.size) : ByteRange{0, info.size};
    if (!wanted) return Stop(Error{ErrorCode::kInvalidRange, "the range is past the object's end"});
    if (extent->body != *wanted && extent->body.length != info.size) {
      return Stop(Nonsense("the reply's Content-Range is not the range that was asked for"));
    }
    skip_ = wanted->offset - extent->body.offset;
    if (skip_ > kMaxSkippedBytes) {
      return Stop(Error{ErrorCode::kUnsupported, "the origin ignores Range"});
    }
    left_ = *wanted;
    surplus_ = extent->body.end() > wanted->end();
    attempt_began_at_ = wanted->offset;
    if (size_) return;
    size_ = info.size;
    etag_ = info.etag;
    Deliver([&] { return handler_->OnStart(info, *wanted); });
  }

  void OnData(std::span<const std::byte> bytes) override {
    const std::size_t skipped = std::min(skip_, bytes.size());
    skip_ -= skipped;
    bytes = bytes.subspan(skipped);
    if (bytes.size() > left_.length && !surplus_) {
      return Stop(Nonsense("the reply is longer than its Content-Range"));
    }
    bytes = bytes.first(std::min(left_.length, bytes.size()));
    if (bytes.empty()) return;
    left_ = {left_.offset + bytes.size(), left_.length - bytes.size()};
    if (left_.length == 0 && surplus_) Stop({});
    Deliver([&] { return handler_->OnData(bytes); });
  }

  Result<void> OnReplyEnd() override {
    return size_ && left_.length == 0 ? Result<void>() : Nonsense("the reply is cut short");
  }

  void OnRefusal(Reply&, const Error& error) override {
    // Some servers refuse a suffix of an empty object, which S3 allows.
    if (error.code == ErrorCode::kInvalidRange && range_ && range_->suffix && range_->length > 0 &&
        !std::exchange(asked_for_all_, true)) {
      Ask(std::nullopt);
      return Repeat();
    }
    End(error);
  }

  bool PrepareRetry(bool) override {
    if (!size_) return true;
    // Without a strong ETag, the rest could come from another version.
    if (etag_.empty() || etag_.starts_with("W/") || left_.length == 0) return false;
    if (left_.offset - std::exchange(attempt_began_at_, left_.offset) >= kProgressBytes) {
      ForgiveFailures();
    }
    range_ = Range{.offset = left_.offset, .length = left_.length};
    Ask(range_);
    return true;
  }

  void OnEnd(const Result<void>& outcome) override { std::exchange(handler_, {})->OnEnd(outcome); }

  std::shared_ptr<GetHandler> handler_;
  std::optional<Range> range_;
  std::string etag_;                   // That every reply must have, once there is one.
  std::optional<std::uint64_t> size_;  // Set when OnStart is called.
  ByteRange left_;                     // What the handler has yet to be given.
  std::uint64_t skip_ = 0;
  std::uint64_t attempt_began_at_ = 0;
  bool surplus_ = false;  // The reply goes on past what is wanted.
  bool asked_for_all_ = false;
};

}  // namespace

Result<ReplyExtent> ExtentOf(const ReplyHead& head) {
  const auto stated = FindHeader(head.headers, "content-range");
  if (!stated) {
    if (head.status != 200) return Nonsense("the reply has no Content-Range");
    if (!head.content_length) return Nonsense("the reply has no Content-Length");
    return ReplyExtent{{0, *head.content_length}, *head.content_length};
  }
  if (stated->ends_with("/0") && head.content_length == 0) return ReplyExtent{};
  std::string_view text = *stated;
  const bool in_bytes = TakeUntil(text, ' ') == "bytes";
  const auto first = ParseUnsigned(TakeUntil(text, '-'));
  const auto last = ParseUnsigned(TakeUntil(text, '/'));
  const auto size = ParseUnsigned(text);
  if (in_bytes && first && last && size && *first <= *last && *last < *size) {
    const ByteRange body{*first, *last - *first + 1};
    if (head.content_length.value_or(body.length) == body.length) return ReplyExtent{body, *size};
  }
  return Nonsense("the reply has a wrong Content-Range, " + Quoted(*stated));
}

void StartHead(const std::shared_ptr<Client>& client, const ObjectName& name,
               Callback<ObjectInfo> done) {
  if (name.key.empty()) return done(EmptyKey());
  client->Submit(std::make_shared<HeadJob>(client, name, std::move(done)));
}

std::shared_ptr<Transfer> StartGet(const std::shared_ptr<Client>& client, const GetRequest& request,
                                   std::shared_ptr<GetHandler> handler) {
  auto job = std::make_shared<GetJob>(client, request, std::move(handler));
  if (request.name.key.empty()) {
    job->Reject(EmptyKey());
  } else {
    client->Submit(job);
  }
  return job;
}

}  // namespace ebbcache::s3
