#include "server/s3_request.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <span>

#include "base/check.h"
#include "base/text.h"
#include "s3/errors.h"
#include "s3/xml.h"
#include "server/control.h"

namespace ebbcache::server {
namespace {

using Names = std::span<const std::string_view>;
using s3::EqualsIgnoringCase;

template <typename... T>
constexpr auto NamesOf(T... names) {
  return std::array{std::string_view(names)...};
}

constexpr std::string_view kOverridePrefix = "response-";
constexpr auto kReadParameters =
    NamesOf("versionId", "response-content-type", "response-content-language", "response-expires",
            "response-cache-control", "response-content-disposition", "response-content-encoding");
// ListObjectVersions and ListMultipartUploads.
constexpr auto kOtherListParameters =
    NamesOf("versions", "uploads", "prefix", "delimiter", "max-keys", "max-uploads",
            "encoding-type", "key-marker", "version-id-marker", "upload-id-marker");
constexpr auto kListBucketsParameters =
    NamesOf("prefix", "max-buckets", "continuation-token", "bucket-region");
// Only the origin can judge these, and the cache's own requests never carry them.
constexpr auto kOriginHeaderPrefixes =
    NamesOf("x-amz-server-side-encryption", "x-amz-request-payer", "x-amz-expected-bucket-owner",
            "if-range");
// Writes that change objects which they do not name, and so could not be checked or invalidated.
constexpr auto kUnsupportedHeaders =
    NamesOf("x-amz-rename-source", "x-amz-meta-snowball-auto-extract");

bool StartsWithAny(std::string_view name, Names prefixes) {
  return std::ranges::any_of(prefixes, [name](std::string_view prefix) {
    return name.size() >= prefix.size() &&
           EqualsIgnoringCase(name.substr(0, prefix.size()), prefix);
  });
}

// Whether each parameter is one of `names`, or one that changes nothing.
bool HasOnly(const s3::RequestView& http, Names names) {
  return std::ranges::all_of(http.query, [names](const s3::Parameter& p) {
    return std::ranges::count(names, p.name) > 0 || p.name == "x-id" ||
           s3::IsSignatureParameter(p.name) || EqualsIgnoringCase(p.name, "x-amz-checksum-mode");
  });
}

// The values of a header, which a presigned URL may carry in its query instead.
std::vector<std::string_view> ValuesOf(const s3::RequestView& http, std::string_view name) {
  std::vector<std::string_view> values;
  for (const s3::HeaderView& header : http.headers) {
    if (EqualsIgnoringCase(header.name, name)) values.push_back(header.value);
  }
  for (const s3::Parameter& parameter : http.query) {
    if (EqualsIgnoringCase(parameter.name, name)) values.emplace_back(parameter.value);
  }
  return values;
}

// Fills in `request.read`. False if the read must go to the origin.
bool DescribeRead(S3Request& request) {
  if (!HasOnly(request.http, kReadParameters)) return false;
  ReadRequest& read = request.read;
  read.bucket = request.bucket;
  read.key = request.key;
  read.head = request.http.method == "HEAD";
  if (const auto version = s3::FindParameter(request.http.query, "versionId")) {
    if (version->empty()) return false;
    read.version_id = *version;
  }
  for (const auto& [name, value] : request.http.headers) {
    const auto is = [text = name](std::string_view word) { return EqualsIgnoringCase(text, word); };
    if (is("range")) {
      read.range = s3::ParseRange(value);
    } else if (is("if-match") || is("if-none-match")) {
      std::string_view& condition = is("if-match") ? read.if_match : read.if_none_match;
      if (!condition.empty()) return false;
      condition = value;
    } else if (is("if-modified-since")) {
      read.if_modified_since = s3::ParseHttpDate(value);
    } else if (is("if-unmodified-since")) {
      read.if_unmodified_since = s3::ParseHttpDate(value);
    } else if (StartsWithAny(name, kOriginHeaderPrefixes)) {
      return false;
    }
  }
  return true;
}

Result<void> CheckForm(const S3Request& request) {
  const s3::RequestView& http = request.http;
  if (request.writes() && http.method != "PUT" && http.method != "POST" &&
      http.method != "DELETE") {
    return s3::S3Error(405, "MethodNotAllowed", "The method is not one of S3's");
  }
  if (!IsBucketName(request.bucket) && (!request.bucket.empty() || http.path != "/")) {
    return s3::S3Error(400, "InvalidBucketName", "The specified bucket is not valid");
  }
  if (request.key.size() > s3::kMaxKeyBytes) {
    return s3::S3Error(400, "KeyTooLongError",
                       fmt::format("A key may have at most {} bytes", s3::kMaxKeyBytes));
  }
  // The origin might act on another copy than the one that was checked.
  for (const s3::Parameter& parameter : http.query) {
    if (std::ranges::count(http.query, parameter.name, &s3::Parameter::name) > 1) {
      return s3::S3Error(400, "InvalidArgument", "A query parameter is repeated");
    }
  }
  if (!request.writes()) return {};
  for (const std::string_view name : kUnsupportedHeaders) {
    if (!ValuesOf(http, name).empty()) {
      return s3::S3Error(501, "NotImplemented", fmt::format("The cache cannot pass {} on", name));
    }
  }
  if (http.method == "POST" && request.key.empty() &&
      s3::FindHeader(http.headers, "content-type").value_or("").starts_with("multipart/")) {
    return s3::S3Error(501, "NotImplemented", "The cache does not take uploads from HTML forms");
  }
  return {};
}

Result<void> AuthorizeOnBucket(const S3Request& request, const ClientKey& key) {
  const s3::RequestView& http = request.http;
  const auto has = [&http](const char* name) { return s3::FindParameter(http.query, name); };
  const bool get = http.method == "GET";
  if (request.bucket.empty()) {
    if (get && HasOnly(http, kListBucketsParameters) && key.Allows(Access::kRead, "", ""))
      return {};
    return s3::S3Error(403, "AccessDenied", "This key is limited, and cannot list the buckets");
  }
  if (request.kind == S3Request::Kind::kListing || (get && HasOnly(http, kOtherListParameters))) {
    const std::string_view prefix = has("prefix").value_or("");
    if (has("uploads") && !has("versions") && key.Allows(Access::kWrite, request.bucket, prefix)) {
      return {};
    }
    return Authorize(Access::kRead, request.bucket, prefix, key);
  }
  // Clients ask these to find a bucket's region, and whether it exists.
  if ((http.method == "HEAD" && HasOnly(http, {})) || (get && HasOnly(http, NamesOf("location")))) {
    if (key.Knows(request.bucket)) return {};
    return Authorize(Access::kRead, request.bucket, "", key);
  }
  return s3::S3Error(403, "AccessDenied",
                     "Only an unrestricted key may create, delete or configure a bucket");
}

}  // namespace

Result<S3Request> Classify(const s3::RequestView& http, std::string_view host_bucket) {
  using Kind = S3Request::Kind;
  S3Request request{.http = http, .bucket = host_bucket, .key = http.path.substr(1)};
  if (host_bucket.empty()) request.bucket = s3::TakeUntil(request.key, '/');
  EBB_TRY(CheckForm(request));

  if (s3::FindParameter(http.query, kControlParameter)) {
    request.kind = Kind::kControl;
  } else if (!request.key.empty()) {
    if (!request.writes() && DescribeRead(request)) request.kind = Kind::kCachedRead;
  } else if (!request.bucket.empty()) {
    if (http.method == "GET" && s3::IsListObjects(http.query)) request.kind = Kind::kListing;
    if (http.method == "POST" && s3::FindParameter(http.query, "delete")) {
      if (!HasOnly(http, NamesOf("delete"))) {
        return s3::S3Error(400, "InvalidArgument", "DeleteObjects takes no other parameter");
      }
      request.kind = Kind::kBatchDelete;
    }
  }
  return request;
}

Result<void> Authorize(Access access, std::string_view bucket, std::string_view key_or_prefix,
                       const ClientKey& key) {
  if (key.Allows(access, bucket, key_or_prefix)) return {};
  return s3::S3Error(
      403, "AccessDenied",
      fmt::format("This client may not {} {}", access == Access::kRead ? "read" : "write",
                  Quoted(fmt::format("{}/{}", bucket, key_or_prefix))));
}

Result<void> Authorize(const S3Request& request, const ClientKey& key) {
  using Kind = S3Request::Kind;
  if (key.unrestricted() || request.kind == Kind::kControl) return {};
  if (request.kind == Kind::kBatchDelete) {
    return key.write.empty() ? Authorize(Access::kWrite, request.bucket, "", key) : Result<void>();
  }
  if (request.kind != Kind::kCachedRead) {
    for (const std::string_view value : ValuesOf(request.http, "x-amz-copy-source")) {
      const auto source = s3::ParseCopySource(value);
      EBB_TRY(source);
      EBB_TRY(Authorize(Access::kRead, source->bucket, source->key, key));
    }
  }
  if (request.key.empty()) return AuthorizeOnBucket(request, key);
  // ListParts is a step of an upload.
  if (request.kind == Kind::kForward && request.http.method == "GET" &&
      !s3::FindParameter(request.http.query, "uploadId").value_or("").empty() &&
      HasOnly(request.http, NamesOf("uploadId", "max-parts", "part-number-marker")) &&
      key.Allows(Access::kWrite, request.bucket, request.key)) {
    return {};
  }
  return Authorize(request.writes() ? Access::kWrite : Access::kRead, request.bucket, request.key,
                   key);
}

bool Opens(const S3Request& request) {
  const s3::RequestView& http = request.http;
  if (http.method == "HEAD") return true;
  const auto range = s3::ParseRange(s3::FindHeader(http.headers, "range").value_or(""));
  return HasOnly(http, kReadParameters) && !s3::FindParameter(http.query, "versionId") &&
         (!range || range->suffix);
}

Result<std::vector<Header>> HeaderOverrides(const S3Request& request) {
  std::vector<Header> overrides;
  for (const auto& [name, value] : request.http.query) {
    if (!name.starts_with(kOverridePrefix)) continue;
    if (std::ranges::any_of(value, [](unsigned char c) { return std::iscntrl(c) && c != '\t'; })) {
      return s3::S3Error(400, "InvalidArgument", "A response-* value holds a control character");
    }
    overrides.push_back({name.substr(kOverridePrefix.size()), value});
  }
  return overrides;
}

s3::ForwardRequest ToForward(const S3Request& request) {
  s3::ForwardRequest forward{.method = std::string(request.http.method),
                             .bucket = std::string(request.bucket),
                             .key = std::string(request.key),
                             .query = {request.http.query.begin(), request.http.query.end()}};
  for (const auto& [name, value] : request.http.headers) {
    forward.headers.push_back({s3::Lowered(name), std::string(value)});
  }
  return forward;
}

}  // namespace ebbcache::server
