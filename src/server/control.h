// What `ebbcache warm`, `status` and `purge` ask of a running cache:
//
//   POST /BUCKET/KEY?ebbcache=warm             {"columns": [], "ranges": [], "dry_run": false}
//   GET  /BUCKET?ebbcache=status&prefix=P      [&objects] [&columns]
//   POST /BUCKET?ebbcache=purge&prefix=P
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ebbcache/object_cache.h"
#include "ebbcache/result.h"
#include "s3/uri.h"

namespace ebbcache::server {

// A request with this query parameter is a control request.
inline constexpr std::string_view kControlParameter = "ebbcache";
inline constexpr std::size_t kMaxControlBodyBytes = 1_MiB;
// What a status has beyond this many rows counts only in its total.
inline constexpr std::size_t kMaxStatusRows = 100'000;

struct ControlRequest {
  enum class Action { kWarm, kStatus, kPurge };

  Action action = Action::kStatus;
  std::string bucket;
  // The object to warm, or the prefix to report or purge. The client's key must cover it: for
  // writing to purge, and otherwise for reading.
  std::string key_or_prefix;
  bool by_object = false;  // Report every object, and not just the level below the prefix.
  bool with_columns = false;
};

// Fails, with S3's status and code, if the method, the path and the query do not agree.
Result<ControlRequest> ParseControl(std::string_view method, std::string_view bucket,
                                    std::string_view key, std::span<const s3::Parameter> query);

// Carries the request out, and returns the JSON body of a 200 reply. Blocks, for as long as an
// object takes to fetch. An error is sent as any other is.
Result<std::string> RunControl(ObjectCache& cache, const ControlRequest& request,
                               std::string_view body);

}  // namespace ebbcache::server
