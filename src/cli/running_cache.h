// What `warm`, `status` and `purge` share: naming objects, and talking to a running cache.
#pragma once

#include <boost/json/object.hpp>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "cli/flags.h"
#include "s3/upstream.h"

namespace ebbcache::cli {

struct S3Prefix {
  std::string bucket;  // Empty for "s3://", which stands for every bucket.
  std::string prefix{};

  std::string Url() const { return "s3://" + bucket + (bucket.empty() ? "" : "/") + prefix; }
};

// "s3://BUCKET/PREFIX", with s3a:// or no scheme too. Nothing in it is decoded.
Result<S3Prefix> ParseS3Prefix(std::string_view text);

// `name` as it is if that is safe to print, and otherwise quoted.
std::string Printable(std::string_view name);
// "1 object", "1,200 objects".
std::string Counted(std::uint64_t count, std::string_view noun);
// A count in a cache's answer. 0 if it is not there.
std::uint64_t CountIn(const boost::json::object& answer, std::string_view name);

// One endpoint, reached with the key that AWS's tools would use. Thread-safe, and every call
// blocks.
class RunningCache {
 public:
  RunningCache(std::string url, s3::Backend backend)
      : url_(std::move(url)), backend_(std::move(backend)) {}

  // Sends the control request `action`, as server/control.h describes it.
  Result<boost::json::object> Ask(std::string_view action, s3::ForwardRequest request,
                                  std::string_view body = {}) const;

  // The objects under `where`, without the empty ones that only mark a folder.
  Result<std::vector<Listing::Object>> List(const S3Prefix& where) const;
  // `where` itself, or, if it names no bucket, each bucket.
  Result<std::vector<S3Prefix>> Expand(const S3Prefix& where) const;

 private:
  // The body of a 200 reply.
  Result<std::string> Send(s3::ForwardRequest request, std::string_view body) const;

  std::string url_;
  s3::Backend backend_;
};

// The flags that say where the caches are.
struct Endpoints {
  std::vector<std::string> urls;
  std::string ca_bundle;

  void AddFlags(std::vector<Flag>& flags, bool several);
  // One for each distinct URL.
  Result<std::vector<RunningCache>> Connect() const;
};

}  // namespace ebbcache::cli
