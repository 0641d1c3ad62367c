// The XML documents that the cache must understand.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ebbcache/origin.h"
#include "ebbcache/result.h"
#include "s3/uri.h"

namespace ebbcache::s3 {

inline constexpr std::size_t kMaxKeyBytes = 1024;
inline constexpr std::size_t kMaxListingBytes = 16_MiB;
inline constexpr std::size_t kMaxDeleteBytes = 2_MiB;
inline constexpr std::size_t kMaxDeleteKeys = 1000;

inline constexpr std::string_view kXmlDeclaration = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n";

// Appends <name>text</name>, with `text` escaped.
void AppendElement(std::string& out, std::string_view name, std::string_view text);

struct ListingPage {
  Listing listing;           // After a continuation token, where the page begins is not known.
  std::string next_token{};  // ListObjectsV2's continuation token, or ListObjects' next marker.
};

// The reply to a ListObjects or ListObjectsV2 request that had the parameters `query`.
Result<ListingPage> ParseListing(std::string_view bucket, std::span<const Parameter> query,
                                 std::string_view xml);

// The names in a ListBuckets reply.
Result<std::vector<std::string>> ParseBuckets(std::string_view xml);

// The objects that a DeleteObjects request names. Whatever an origin might read otherwise, such as
// a DTD, a comment or a repeated Key, is refused with MalformedXML.
Result<std::vector<ObjectName>> ParseDeleteRequest(std::string_view bucket, std::string_view xml);

// The object that an x-amz-copy-source header names. An ARN is refused.
Result<ObjectName> ParseCopySource(std::string_view value);

}  // namespace ebbcache::s3
