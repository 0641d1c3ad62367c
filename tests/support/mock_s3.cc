#include "support/mock_s3.h"

#include "base/check.h"
#include "s3/errors.h"
#include "s3/list_objects.h"
#include "s3/payload.h"
#include "s3/upstream.h"
#include "s3/xml.h"

namespace ebbcache::testing {
namespace {

MockReply Refusal(const Error& error) {
  return {s3::StatusOf(error), {{"content-type", "application/xml"}}, s3::ErrorXml(error)};
}

MockReply XmlReply(const std::string& root, std::string_view name, std::string_view text) {
  std::string body = "<" + root + ">";
  s3::AppendElement(body, name, text);
  return {.body = body + "</" + root + ">"};
}

std::string EtagOfBytes(std::string_view bytes) {
  return s3::QuotedEtag(s3::Hex(s3::Sha256(bytes)).substr(0, 30) + "-1");
}

MockReply ReadObject(const MockRequest& request, const MockS3::Object& object) {
  MockReply reply{.headers = object.headers};
  reply.SetHeader("etag", object.etag);
  reply.SetHeader("last-modified", s3::FormatHttpDate(object.modified));
  if (s3::QuotedEtag(request.header("if-none-match")) == object.etag) {
    reply.status = 304;
    return reply;
  }
  const std::uint64_t size = object.bytes.size();
  const std::string if_range = request.header("if-range");
  const auto range = s3::ParseRange(request.header("range"));
  const bool ranged = range && (if_range.empty() || if_range == object.etag);
  const auto part = ranged ? range->Within(size) : ByteRange{0, size};
  if (!part) return MockError(416, "InvalidRange");
  reply.body = object.bytes.substr(part->offset, part->length);
  if (ranged && size > 0) {
    reply.status = 206;
    reply.SetHeader("content-range", "bytes " + std::to_string(part->offset) + "-" +
                                         std::to_string(part->end() - 1) + "/" +
                                         std::to_string(size));
  }
  return reply;
}

}  // namespace

MockReply MockError(int status, std::string_view code) {
  MockReply reply = Refusal(s3::S3Error(status, code, "The mock says " + std::string(code)));
  reply.status = status;
  return reply;
}

MockS3::MockS3(MockS3Options options)
    : options_(std::move(options)),
      http_({.answer = [this](MockRequest& request) { return Answer(request); },
             .answer_early = [this](MockRequest& request) { return Admit(request); },
             .certificate = options_.certificate}) {}

S3Options MockS3::ClientOptions() const {
  return {.endpoint = url(),
          .region = "us-east-1",
          .credentials = options_.key,
          .anonymous = !options_.key,
          .ca_bundle = options_.certificate,
          .retry_delay = {},
          .clock = options_.clock};
}

std::string MockS3::Put(const std::string& bucket, const std::string& key, std::string bytes,
                        std::vector<Header> headers) {
  const std::lock_guard lock(mutex_);
  return Store(buckets_[bucket], key, {std::move(bytes), std::move(headers)});
}

void MockS3::Delete(const std::string& bucket, const std::string& key) {
  const std::lock_guard lock(mutex_);
  buckets_[bucket].erase(key);
}

std::optional<MockS3::Object> MockS3::Find(const std::string& bucket, const std::string& key) {
  const std::lock_guard lock(mutex_);
  if (!buckets_[bucket].contains(key)) return std::nullopt;
  return buckets_[bucket][key];
}

std::vector<MockRequest> MockS3::Requests() {
  const std::lock_guard lock(mutex_);
  return requests_;
}

void MockS3::Intercept(Interceptor interceptor) {
  const std::lock_guard lock(mutex_);
  interceptor_ = std::move(interceptor);
}

void MockS3::Tamper(Tamperer tamperer) {
  const std::lock_guard lock(mutex_);
  tamperer_ = std::move(tamperer);
}

std::optional<MockReply> MockS3::Admit(MockRequest& request) {
  std::unique_lock lock(mutex_);
  requests_.push_back(request);
  const Interceptor interceptor = interceptor_;
  lock.unlock();
  if (options_.key) {
    const std::vector<s3::HeaderView> headers = s3::ViewsOf(request.headers);
    const s3::RequestView view{request.method, request.path, request.query, headers};
    const auto claim = s3::ParseAuthorization(view);
    if (!claim) return Refusal(claim.error());
    if (claim->access_key_id.empty()) return MockError(403, "AccessDenied");
    if (claim->access_key_id != options_.key->access_key_id) return Refusal(s3::UnknownAccessKey());
    if (claim->scope.find("/" + options_.region + "/") == std::string_view::npos) {
      MockReply reply = MockError(301, "PermanentRedirect");
      reply.SetHeader("x-amz-bucket-region", options_.region);
      return reply;
    }
    const auto verified = s3::SigV4().Verify(view, *claim, options_.key->secret_access_key,
                                             options_.clock->Calendar());
    if (!verified) return Refusal(verified.error());
  }
  return interceptor ? interceptor(request) : std::nullopt;
}

Result<void> MockS3::DecodeBody(MockRequest& request) const {
  const std::vector<s3::HeaderView> headers = s3::ViewsOf(request.headers);
  const auto claim = s3::ParseAuthorization({request.method, request.path, request.query, headers});
  EBB_TRY(claim);
  auto decoder = s3::PayloadDecoder::Open(headers, *claim,
                                          options_.key ? options_.key->secret_access_key : "");
  EBB_TRY(decoder);
  std::string payload;
  for (auto input = s3::AsBytes(request.body); !input.empty();) {
    const auto part = decoder->Decode(input);
    EBB_TRY(part);
    payload += s3::AsText(*part);
  }
  EBB_TRY(decoder->Finish());
  request.body = std::move(payload);
  if (!decoder->trailer_name().empty()) {
    request.headers.push_back({decoder->trailer_name(), decoder->trailer_value()});
  }
  return {};
}

MockReply MockS3::Answer(MockRequest& request) {
  if (const Result<void> decoded = DecodeBody(request); !decoded) return Refusal(decoded.error());
  std::string_view key = std::string_view(request.path).substr(1);
  const std::string bucket(s3::TakeUntil(key, '/'));
  std::unique_lock lock(mutex_);
  MockReply reply = key.empty() ? OnBucket(request, bucket)
                                : OnObject(request, buckets_[bucket], std::string(key));
  const Tamperer tamperer = tamperer_;
  lock.unlock();
  if (tamperer) tamperer(request, reply);
  return reply;
}

MockReply MockS3::OnBucket(const MockRequest& request, const std::string& bucket) {
  if (bucket.empty()) {
    std::string body = "<ListAllMyBucketsResult><Buckets>";
    for (const auto& entry : buckets_) body += XmlReply("Bucket", "Name", entry.first).body;
    return {.body = body + "</Buckets></ListAllMyBucketsResult>"};
  }
  if (request.method == "POST" && s3::FindParameter(request.query, "delete")) {
    const auto names = s3::ParseDeleteRequest(bucket, request.body);
    if (!names) return Refusal(names.error());
    for (const ObjectName& name : *names) buckets_[bucket].erase(name.key);
    return {.body = "<DeleteResult></DeleteResult>"};
  }
  if (request.method != "GET" || !s3::IsListObjects(request.query)) return {};
  auto page = s3::PageBuilder::Open(bucket, request.query);
  if (!page) return Refusal(page.error());
  for (const auto& [key, object] : buckets_[bucket]) {
    page->Offer({key, object.bytes.size(), object.etag, object.modified});
  }
  return {.headers = {{"content-type", "application/xml"}}, .body = page->Xml()};
}

MockReply MockS3::OnObject(const MockRequest& request, Bucket& bucket, const std::string& key) {
  if (s3::FindParameter(request.query, "uploads") || !request.parameter("uploadId").empty()) {
    return OnUpload(request, bucket, key);
  }
  if (request.method == "DELETE") {
    bucket.erase(key);
    return {.status = 204};
  }
  const auto found = bucket.find(key);
  const bool exists = found != bucket.end();
  const std::string if_match = s3::QuotedEtag(request.header("if-match"));
  if (!exists && (request.method != "PUT" || !if_match.empty())) return MockError(404, "NoSuchKey");
  if (!if_match.empty() && if_match != found->second.etag)
    return MockError(412, "PreconditionFailed");
  if (request.method != "PUT") return ReadObject(request, found->second);
  if (exists && request.header("if-none-match") == "*") return MockError(412, "PreconditionFailed");

  if (const std::string copied = request.header("x-amz-copy-source"); !copied.empty()) {
    const auto source = s3::ParseCopySource(copied);
    if (!source) return Refusal(source.error());
    Bucket& from = buckets_[source->bucket];
    if (!from.contains(source->key)) return MockError(404, "NoSuchKey");
    return XmlReply("CopyObjectResult", "ETag", Store(bucket, key, from[source->key]));
  }
  Object object{request.body};
  for (const Header& header : request.headers) {
    if (header.name == "content-type" || header.name == "cache-control" ||
        header.name.starts_with("x-amz-meta-") || header.name.starts_with("x-amz-checksum-")) {
      object.headers.push_back(header);
    }
  }
  return {.headers = {{"etag", Store(bucket, key, std::move(object))}}};
}

MockReply MockS3::OnUpload(const MockRequest& request, Bucket& bucket, const std::string& key) {
  const std::string id = request.parameter("uploadId");
  if (id.empty()) {
    const std::string fresh = "upload-" + std::to_string(uploads_.size());
    uploads_[fresh] = {};
    return XmlReply("InitiateMultipartUploadResult", "UploadId", fresh);
  }
  if (!uploads_.contains(id)) return MockError(404, "NoSuchUpload");
  if (request.method == "PUT") {
    uploads_[id][std::stoi(request.parameter("partNumber"))] = request.body;
    return {.headers = {{"etag", EtagOfBytes(request.body)}}};
  }
  Object object;
  for (const auto& part : std::exchange(uploads_[id], {})) object.bytes += part.second;
  if (request.method != "POST") return {.status = 204};
  return XmlReply("CompleteMultipartUploadResult", "ETag", Store(bucket, key, std::move(object)));
}

std::string MockS3::Store(Bucket& bucket, const std::string& key, Object object) const {
  object.etag = EtagOfBytes(object.bytes);
  object.modified = std::chrono::floor<std::chrono::seconds>(options_.clock->Calendar());
  return (bucket[key] = std::move(object)).etag;
}

}  // namespace ebbcache::testing
