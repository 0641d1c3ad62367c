// What a request selects from an object: HTTP's conditions and ranges.
#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "ebbcache/reader.h"

namespace ebbcache::cache {

// Whether an If-Match or If-None-Match header selects `etag`. Quotes are optional on both.
bool EtagMatches(std::string_view header, std::string_view etag);
bool SameEtag(std::string_view a, std::string_view b);

// Whether the ETag can vouch for the bytes.
bool HasStrongEtag(const ObjectInfo& info);
bool IsCacheable(const ObjectInfo& info);

struct Selection {
  std::optional<ErrorCode> refusal{};  // kPreconditionFailed or kInvalidRange.
  bool not_modified = false;
  ByteRange range{};
  bool has_body = false;
};

// Allocates nothing.
Selection Select(const ReadRequest& request, const ObjectInfo& info);
// Requires: selection.refusal.
Error RefusalOf(const Selection& selection, const ObjectInfo& info);

// Whether a fill that failed so found another version. A server may check the range first.
inline bool IsChange(const Error& error) {
  return error.code == ErrorCode::kPreconditionFailed || error.code == ErrorCode::kInvalidRange;
}

Error ObjectChanged();
Error OriginAnsweredWrongly(std::string_view how);
Error CacheClosing();

// The makings of a Reader.
struct Reply {
  Core* core = nullptr;
  std::shared_ptr<const ObjectInfo> info;
  Selection selection;
  std::shared_ptr<Version> version{};  // Null if the object is passed through.
  std::shared_ptr<Stream> stream{};

  Reader ToReader() &&;
};

}  // namespace ebbcache::cache
