#include "cli/running_cache.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/json/parse.hpp>
#include <set>

#include "s3/errors.h"
#include "s3/http.h"
#include "s3/s3_origin.h"
#include "s3/xml.h"
#include "server/control.h"

namespace ebbcache::cli {

Result<S3Prefix> ParseS3Prefix(std::string_view text) {
  const Error wrong{.message = Quoted(text) + " is not s3://BUCKET/PREFIX"};
  const std::size_t mark = text.find("://");
  const bool has_scheme = mark < text.find('/');
  if (has_scheme) {
    const std::string scheme = s3::Lowered(text.substr(0, mark));
    if (scheme != "s3" && scheme != "s3a") return wrong;
    text.remove_prefix(mark + 3);
  }
  if (text.starts_with('/') || (text.empty() && !has_scheme)) return wrong;
  const std::string_view bucket = s3::TakeUntil(text, '/');
  return S3Prefix{std::string(bucket), std::string(text)};
}

std::string Printable(std::string_view name) {
  const bool safe =
      std::ranges::none_of(name, [](unsigned char c) { return c < ' ' || c == 0x7f; });
  return safe ? std::string(name) : Quoted(name);
}

std::string Counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", fmt::group_digits(count), noun, count == 1 ? "" : "s");
}

std::uint64_t CountIn(const boost::json::object& answer, std::string_view name) {
  const boost::json::value* value = answer.if_contains(name);
  boost::json::error_code ignored;
  return value == nullptr ? 0 : value->to_number<std::uint64_t>(ignored);
}

Result<std::string> RunningCache::Send(s3::ForwardRequest request, std::string_view body) const {
  constexpr std::size_t kMaxAnswerBytes = 256_MiB;
  Result<s3::Reply> reply = s3::Call(*backend_.upstream, std::move(request), body, kMaxAnswerBytes);
  EBB_TRY(reply);
  if (reply->head.status == 200) return std::move(reply->body);
  Error error = s3::ParseErrorReply(reply->head.status, reply->body);
  if (error.code == ErrorCode::kAccessDenied && backend_.credential_source.empty()) {
    error.message = "it needs a key: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY";
  } else if (s3::RefusesCredentials(error)) {
    error.message =
        fmt::format("it refuses the key from {} ({})", backend_.credential_source, error.s3_code);
  }
  return error.In(url_);
}

Result<boost::json::object> RunningCache::Ask(std::string_view action, s3::ForwardRequest request,
                                              std::string_view body) const {
  request.query.push_back({std::string(server::kControlParameter), std::string(action)});
  const Result<std::string> text = Send(std::move(request), body);
  EBB_TRY(text);
  boost::json::error_code ignored;
  boost::json::value answer = boost::json::parse(*text, ignored, {}, {.allow_invalid_utf8 = true});
  if (!answer.is_object()) return Error{.message = url_ + " is not an ebbcache endpoint"};
  return std::move(answer.get_object());
}

Result<std::vector<Listing::Object>> RunningCache::List(const S3Prefix& where) const {
  std::vector<Listing::Object> objects;
  for (std::string token;;) {
    s3::ForwardRequest request{
        .bucket = where.bucket,
        .query = {{"list-type", "2"}, {"encoding-type", "url"}, {"prefix", where.prefix}}};
    if (!token.empty()) request.query.push_back({"continuation-token", token});
    const Result<std::string> xml = Send(request, {});
    EBB_TRY(xml);
    Result<s3::ListingPage> page = s3::ParseListing(where.bucket, request.query, *xml);
    if (!page) return page.error().In(url_);
    for (Listing::Object& object : page->listing.objects) {
      if (object.size > 0 || !object.key.ends_with('/')) objects.push_back(std::move(object));
    }
    if (!page->listing.truncated) return objects;
    if (page->next_token.empty() || page->next_token == token) {
      return Error{ErrorCode::kUnavailable, url_ + ": the listing gives no way to its next page"};
    }
    token = page->next_token;
  }
}

Result<std::vector<S3Prefix>> RunningCache::Expand(const S3Prefix& where) const {
  if (!where.bucket.empty()) return std::vector{where};
  const Result<std::string> xml = Send({}, {});
  if (!xml && xml.error().s3_code == "AccessDenied")
    return xml.error().In("cannot list the buckets, so name one");
  EBB_TRY(xml);
  const auto names = s3::ParseBuckets(*xml);
  if (!names) return names.error().In(url_);
  std::vector<S3Prefix> buckets;
  for (const std::string& name : *names) buckets.push_back({name});
  return buckets;
}

void Endpoints::AddFlags(std::vector<Flag>& flags, bool several) {
  flags.push_back({.name = "--endpoint",
                   .value = "URL",
                   .help = several ? "The cache's S3 endpoint; give one for each shard"
                                   : "The S3 endpoint of the cache, or of its load balancer",
                   .set = several ? ListOnto(urls) : Onto(urls),
                   .fallback = "http://127.0.0.1:9080",
                   .repeatable = several});
  flags.push_back({"--ca-bundle", "FILE", "The certificates to trust, if not AWS_CA_BUNDLE's",
                   Into(ca_bundle)});
}

Result<std::vector<RunningCache>> Endpoints::Connect() const {
  std::vector<RunningCache> caches;
  std::set<std::string> seen;
  for (const std::string& url : urls) {
    // The cache says nothing while it fills an object. A POST waits for 30 times this timeout.
    Result<s3::Backend> backend =
        s3::OpenS3Backend({.endpoint = url.find("://") == std::string::npos ? "http://" + url : url,
                           .ca_bundle = ca_bundle,
                           .stall_timeout = std::chrono::minutes(2)});
    EBB_TRY(backend);
    std::string identity = backend->origin->Identity();
    if (seen.insert(identity).second) caches.emplace_back(std::move(identity), std::move(*backend));
  }
  if (caches.empty()) return Error{.message = "--endpoint is empty"};
  return caches;
}

}  // namespace ebbcache::cli
