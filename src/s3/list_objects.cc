#include "s3/list_objects.h"

#include <algorithm>
#include <boost/algorithm/hex.hpp>

#include "s3/errors.h"
#include "s3/http.h"
#include "s3/xml.h"

namespace ebbcache::s3 {

Result<PageBuilder> PageBuilder::Open(std::string_view bucket, std::span<const Parameter> query) {
  constexpr std::uint64_t kMaxPageKeys = 1000;
  const auto given = [&](std::string_view name) {
    return std::string(FindParameter(query, name).value_or(""));
  };
  PageBuilder builder;
  builder.v2_ = given("list-type") == "2";
  builder.page_ = {.bucket = std::string(bucket),
                   .prefix = given("prefix"),
                   .delimiter = given("delimiter"),
                   .after = given(builder.v2_ ? "start-after" : "marker")};

  const auto max_keys = given("max-keys").empty() ? kMaxPageKeys : ParseUnsigned(given("max-keys"));
  if (!max_keys) return S3Error(400, "InvalidArgument", "max-keys must be a number, 0 or more.");
  builder.max_keys_ = std::min(*max_keys, kMaxPageKeys);

  builder.url_encoded_ = given("encoding-type") == "url";
  if (!builder.url_encoded_ && !given("encoding-type").empty()) {
    return S3Error(400, "InvalidArgument", "encoding-type must be url.");
  }
  builder.token_ = builder.v2_ ? given("continuation-token") : "";
  try {
    builder.last_ =
        builder.token_.empty() ? builder.page_.after : boost::algorithm::unhex(builder.token_);
  } catch (const boost::algorithm::hex_decode_error&) {
    return S3Error(400, "InvalidArgument", "The continuation token provided is incorrect.");
  }
  return builder;
}

std::string_view PageBuilder::CommonPrefix(std::string_view key) const {
  if (page_.delimiter.empty()) return {};
  const std::size_t at = key.find(page_.delimiter, page_.prefix.size());
  return at == std::string_view::npos ? "" : key.substr(0, at + page_.delimiter.size());
}

bool PageBuilder::IsRolledUp(std::string_view key) const {
  return !last_.empty() && CommonPrefix(key) == last_;
}

bool PageBuilder::Wants(std::string_view key) const {
  return !full() && key.starts_with(page_.prefix) && key > last_ && !IsRolledUp(key);
}

bool PageBuilder::WantsUnder(std::string_view start) const {
  return !full() && (start.starts_with(page_.prefix) || page_.prefix.starts_with(start)) &&
         (start > last_ || last_.starts_with(start)) && !IsRolledUp(start);
}

void PageBuilder::Offer(Listing::Object object) {
  if (!Wants(object.key)) return;
  if (page_.objects.size() + page_.common_prefixes.size() == max_keys_) {
    page_.truncated = true;
  } else if (const std::string_view common = CommonPrefix(object.key); !common.empty()) {
    last_ = page_.common_prefixes.emplace_back(common);
  } else {
    last_ = page_.objects.emplace_back(std::move(object)).key;
  }
}

std::string PageBuilder::Xml() const {
  std::string out(kXmlDeclaration);
  const auto append_key = [&](std::string_view name, const std::string& key) {
    AppendElement(out, name, url_encoded_ ? Encoded(key, Slash::kKeep) : key);
  };
  out += R"(<ListBucketResult xmlns="http://s3.amazonaws.com/doc/2006-03-01/">)";
  AppendElement(out, "Name", page_.bucket);
  append_key("Prefix", page_.prefix);
  if (!page_.delimiter.empty()) append_key("Delimiter", page_.delimiter);
  AppendElement(out, "MaxKeys", std::to_string(max_keys_));
  if (url_encoded_) AppendElement(out, "EncodingType", "url");
  AppendElement(out, "IsTruncated", page_.truncated ? "true" : "false");
  if (v2_) {
    AppendElement(out, "KeyCount",
                  std::to_string(page_.objects.size() + page_.common_prefixes.size()));
    if (!page_.after.empty()) append_key("StartAfter", page_.after);
    if (!token_.empty()) AppendElement(out, "ContinuationToken", token_);
    if (page_.truncated) AppendElement(out, "NextContinuationToken", boost::algorithm::hex(last_));
  } else {
    append_key("Marker", page_.after);
    if (page_.truncated) append_key("NextMarker", last_);
  }
  for (const Listing::Object& object : page_.objects) {
    out += "<Contents>";
    append_key("Key", object.key);
    AppendElement(out, "LastModified", FormatIsoDate(object.last_modified));
    AppendElement(out, "ETag", object.etag);
    AppendElement(out, "Size", std::to_string(object.size));
    out += "<StorageClass>STANDARD</StorageClass></Contents>";
  }
  for (const std::string& prefix : page_.common_prefixes) {
    out += "<CommonPrefixes>";
    append_key("Prefix", prefix);
    out += "</CommonPrefixes>";
  }
  return out + "</ListBucketResult>";
}

}  // namespace ebbcache::s3
