#include "s3/xml.h"

#include <fmt/format.h>

#include <algorithm>
#include <pugixml.hpp>

#include "base/check.h"
#include "base/text.h"
#include "s3/errors.h"
#include "s3/http.h"

namespace ebbcache::s3 {
namespace {

// A key may be nothing but spaces.
constexpr unsigned kKeepBlankText = pugi::parse_default | pugi::parse_ws_pcdata_single;

Error BadListing(std::string_view fault) {
  return {ErrorCode::kUnavailable, "the listing " + std::string(fault)};
}

Result<pugi::xml_node> LoadListing(pugi::xml_document& document, std::string_view xml,
                                   const char* root) {
  if (xml.size() > kMaxListingBytes) {
    return BadListing("is longer than " + FormatSize(kMaxListingBytes));
  }
  if (!document.load_buffer(xml.data(), xml.size(), kKeepBlankText) || !document.child(root)) {
    return BadListing("is not S3's XML");
  }
  return document.child(root);
}

Error MalformedDelete(std::string_view fault) {
  return S3Error(400, "MalformedXML", "The list of objects to delete " + std::string(fault) + ".");
}

// Whether `element` holds at most one run of text, and so reads the same to every parser.
bool IsPlainText(pugi::xml_node element) {
  const pugi::xml_node text = element.first_child();
  return text.empty() || (text == element.last_child() &&
                          (text.type() == pugi::node_pcdata || text.type() == pugi::node_cdata));
}

Result<ObjectName> ParseObjectToDelete(std::string_view bucket, pugi::xml_node object) {
  for (const pugi::xml_node field : object) {
    const std::string_view name = field.name();
    const bool known = name == "Key" || name == "VersionId" || name == "ETag" ||
                       name == "LastModifiedTime" || name == "Size";
    if (field.type() != pugi::node_element || !known || !IsPlainText(field) ||
        object.child(field.name()) != field) {
      return MalformedDelete("has an unknown, repeated or divided field");
    }
  }
  ObjectName name{std::string(bucket), object.child_value("Key"), object.child_value("VersionId")};
  if (name.key.empty() || name.key.size() > kMaxKeyBytes) {
    return MalformedDelete("has a key that is empty or longer than 1,024 bytes");
  }
  return name;
}

}  // namespace

void AppendElement(std::string& out, std::string_view name, std::string_view text) {
  const auto end = std::back_inserter(out);
  fmt::format_to(end, "<{}>", name);
  for (const char c : text) {
    if (c == '<') {
      out += "&lt;";
    } else if (c == '>') {
      out += "&gt;";
    } else if (c == '"') {
      out += "&quot;";  // As S3 writes ETags, which some clients count on.
    } else if (c == '&') {
      out += "&amp;";
    } else if (static_cast<unsigned char>(c) < ' ') {
      fmt::format_to(end, "&#x{:X};", static_cast<int>(c));
    } else {
      out += c;
    }
  }
  fmt::format_to(end, "</{}>", name);
}

Result<ListingPage> ParseListing(std::string_view bucket, std::span<const Parameter> query,
                                 std::string_view xml) {
  pugi::xml_document document;
  const Result<pugi::xml_node> loaded = LoadListing(document, xml, "ListBucketResult");
  EBB_TRY(loaded);
  const pugi::xml_node root = *loaded;

  const bool encoded = std::string_view(root.child_value("EncodingType")) == "url";
  bool well_encoded = true;
  const auto key = [&](pugi::xml_node parent, const char* name) -> std::string {
    if (!encoded) return parent.child_value(name);
    std::string decoded;
    well_encoded &= AppendDecoded(decoded, parent.child_value(name));
    return decoded;
  };
  const auto asked = [&](std::string_view name) {
    return std::string(FindParameter(query, name).value_or(""));
  };

  const bool v2 = asked("list-type") == "2";
  ListingPage page{{.bucket = std::string(bucket),
                    .prefix = asked("prefix"),
                    .delimiter = asked("delimiter"),
                    .truncated = root.child("IsTruncated").text().as_bool()}};
  Listing& listing = page.listing;
  if (asked("continuation-token").empty()) listing.after = asked(v2 ? "start-after" : "marker");

  for (const pugi::xml_node entry : root.children("Contents")) {
    const auto size = ParseUnsigned(Trimmed(entry.child_value("Size")));
    if (!size) return BadListing("has an object without a size");
    listing.objects.push_back(
        {key(entry, "Key"), *size, QuotedEtag(entry.child_value("ETag")),
         ParseIsoDate(entry.child_value("LastModified")).value_or(std::chrono::sys_seconds())});
  }
  for (const pugi::xml_node entry : root.children("CommonPrefixes")) {
    listing.common_prefixes.push_back(key(entry, "Prefix"));
  }
  if (listing.truncated) {
    page.next_token = v2 ? root.child_value("NextContinuationToken") : key(root, "NextMarker");
    if (!v2 && page.next_token.empty() && !listing.objects.empty()) {
      page.next_token = listing.objects.back().key;
    }
  }
  if (!well_encoded) return BadListing("has a key that is wrongly encoded");
  return page;
}

Result<std::vector<std::string>> ParseBuckets(std::string_view xml) {
  pugi::xml_document document;
  const Result<pugi::xml_node> root = LoadListing(document, xml, "ListAllMyBucketsResult");
  EBB_TRY(root);
  std::vector<std::string> names;
  for (const pugi::xml_node bucket : root->child("Buckets").children("Bucket")) {
    names.emplace_back(bucket.child_value("Name"));
  }
  return names;
}

Result<std::vector<ObjectName>> ParseDeleteRequest(std::string_view bucket, std::string_view xml) {
  if (xml.size() > kMaxDeleteBytes) {
    return S3Error(400, "MaxMessageLengthExceeded",
                   "The list of objects to delete is longer than " + FormatSize(kMaxDeleteBytes));
  }
  pugi::xml_document document;
  if (xml.find('\0') != std::string_view::npos ||
      !document.load_buffer(xml.data(), xml.size(), kKeepBlankText | pugi::parse_full,
                            pugi::encoding_utf8)) {
    return MalformedDelete("is not XML");
  }
  pugi::xml_node root = document.first_child();
  if (root.type() == pugi::node_declaration) {
    if (!EqualsIgnoringCase(root.attribute("encoding").as_string("utf-8"), "utf-8")) {
      return MalformedDelete("is not in UTF-8");
    }
    root = root.next_sibling();
  }
  if (root != document.child("Delete") || root != document.last_child()) {
    return MalformedDelete("must be one Delete element");
  }

  std::vector<ObjectName> names;
  for (const pugi::xml_node child : root) {
    const std::string_view tag = child.type() == pugi::node_element ? child.name() : "";
    if (tag == "Quiet" && IsPlainText(child)) continue;
    if (tag != "Object") return MalformedDelete("has something other than Object and Quiet");
    if (names.size() == kMaxDeleteKeys) return MalformedDelete("has more than 1,000 keys");
    Result<ObjectName> name = ParseObjectToDelete(bucket, child);
    EBB_TRY(name);
    names.push_back(std::move(*name));
  }
  if (names.empty()) return MalformedDelete("is empty");
  return names;
}

Result<ObjectName> ParseCopySource(std::string_view value) {
  if (value.starts_with('/')) value.remove_prefix(1);
  const std::string_view raw = TakeUntil(value, '?');
  std::string path;
  Query query;
  if (AppendDecoded(path, raw) && query.Parse(value)) {
    std::string_view key = path;
    const std::string_view bucket = TakeUntil(key, '/');
    const auto version = query.Find("versionId");
    if (!bucket.empty() && !bucket.starts_with("arn:") && !key.empty() &&
        query.parameters().size() == (version ? 1U : 0U)) {
      return ObjectName{std::string(bucket), std::string(key), std::string(version.value_or(""))};
    }
  }
  return S3Error(400, "InvalidArgument",
                 "x-amz-copy-source must be BUCKET/KEY, URL-encoded, and at most a versionId.");
}

}  // namespace ebbcache::s3
