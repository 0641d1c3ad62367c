#include "cache/reply.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "policy/block_layout.h"

namespace ebbcache::cache {
namespace {

std::string_view BareEtag(std::string_view etag) {
  etag.remove_prefix(std::min(etag.find_first_not_of(" \t"), etag.size()));
  if (etag.starts_with("W/")) etag.remove_prefix(2);
  if (etag.starts_with('"')) etag.remove_prefix(1);
  return etag.substr(0, etag.find_last_not_of(" \t\"") + 1);
}

}  // namespace

bool SameEtag(std::string_view a, std::string_view b) { return BareEtag(a) == BareEtag(b); }

bool EtagMatches(std::string_view header, std::string_view etag) {
  if (header == "*" || SameEtag(header, etag)) return true;
  for (std::size_t from = 0; from < header.size();) {
    const std::size_t comma = std::min(header.find(',', from), header.size());
    if (!etag.empty() && SameEtag(header.substr(from, comma - from), etag)) return true;
    from = comma + 1;
  }
  return false;
}

bool HasStrongEtag(const ObjectInfo& info) {
  return !BareEtag(info.etag).empty() && !info.etag.starts_with("W/");
}

bool IsCacheable(const ObjectInfo& info) {
  return info.cacheable && HasStrongEtag(info) && info.size <= policy::BlockLayout::kMaxObjectBytes;
}

Selection Select(const ReadRequest& request, const ObjectInfo& info) {
  // An ETag condition overrides its date twin.
  if (request.if_match.empty()
          ? request.if_unmodified_since && info.last_modified > *request.if_unmodified_since
          : !EtagMatches(request.if_match, info.etag)) {
    return {.refusal = ErrorCode::kPreconditionFailed};
  }
  if (request.if_none_match.empty()
          ? request.if_modified_since && info.last_modified <= *request.if_modified_since
          : EtagMatches(request.if_none_match, info.etag)) {
    return {.not_modified = true};
  }
  const std::optional<ByteRange> range =
      request.range ? request.range->Within(info.size) : ByteRange{0, info.size};
  if (!range) return {.refusal = ErrorCode::kInvalidRange};
  return {.range = *range, .has_body = !request.head};
}

Error RefusalOf(const Selection& selection, const ObjectInfo& info) {
  if (selection.refusal == ErrorCode::kInvalidRange) {
    return {ErrorCode::kInvalidRange,
            fmt::format("the range selects none of the object's {} bytes", info.size)};
  }
  return {ErrorCode::kPreconditionFailed, "the object does not meet the request's conditions"};
}

Error ObjectChanged() {
  return {ErrorCode::kPreconditionFailed,
          "the object changed while it was being read: open it again"};
}

Error OriginAnsweredWrongly(std::string_view how) {
  return {ErrorCode::kUnavailable, fmt::format("the origin sent {}", how)};
}

Error CacheClosing() { return {ErrorCode::kCancelled, "the cache is closing"}; }

Reader Reply::ToReader() && {
  Reader reader;
  reader.core_ = core;
  reader.info_ = std::move(info);
  reader.version_ = std::move(version);
  reader.stream_ = std::move(stream);
  reader.range_ = selection.range;
  reader.position_ = selection.range.offset;
  reader.end_ = selection.has_body ? selection.range.end() : selection.range.offset;
  reader.not_modified_ = selection.not_modified;
  return reader;
}

}  // namespace ebbcache::cache
