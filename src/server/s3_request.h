// What an S3 request asks for, and whether a key may ask it.
#pragma once

#include <string_view>
#include <vector>

#include "ebbcache/reader.h"
#include "s3/sigv4.h"
#include "s3/upstream.h"
#include "server/client_keys.h"

namespace ebbcache::server {

struct S3Request {
  enum class Kind {
    kCachedRead,   // GetObject or HeadObject.
    kListing,      // ListObjects, of either version.
    kBatchDelete,  // DeleteObjects. Its keys are in the body, and are still to be checked.
    kControl,      // See control.h. Still to be checked, likewise.
    kForward,      // Anything else.
  };

  Kind kind = Kind::kForward;
  s3::RequestView http;
  std::string_view bucket{};
  std::string_view key{};
  ReadRequest read{};  // For kCachedRead.

  bool writes() const { return http.method != "GET" && http.method != "HEAD"; }
};

// `host_bucket` is the bucket that the Host header names, if any. The result points into both
// arguments. Allocates nothing unless it fails.
Result<S3Request> Classify(const s3::RequestView& http, std::string_view host_bucket);

// Refuses what `key` may not do. A request that is not understood needs an unrestricted key.
Result<void> Authorize(const S3Request& request, const ClientKey& key);
Result<void> Authorize(Access access, std::string_view bucket, std::string_view key_or_prefix,
                       const ClientKey& key);

// Whether a read that is forwarded opens its object, so that later ranges must not be older.
bool Opens(const S3Request& request);

// The headers that a read's response-* parameters ask for.
Result<std::vector<Header>> HeaderOverrides(const S3Request& request);

// The request as the origin should get it, but for its body.
s3::ForwardRequest ToForward(const S3Request& request);

}  // namespace ebbcache::server
