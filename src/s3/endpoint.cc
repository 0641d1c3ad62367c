#include "s3/endpoint.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <fmt/format.h>

#include <algorithm>
#include <memory>

#include "base/check.h"
#include "s3/http.h"

namespace ebbcache::s3 {
namespace {

bool IsHostLabel(std::string_view text) {
  return !text.empty() && text.size() <= 63 && !text.starts_with('-') && !text.ends_with('-') &&
         text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string_view::npos;
}

}  // namespace

bool Url::IsLoopback() const {
  in_addr address{};
  if (inet_pton(AF_INET, host.c_str(), &address) == 1) return ntohl(address.s_addr) >> 24U == 127;
  return host == "localhost" || host == "[::1]";
}

Result<Url> ParseUrl(const std::string& text) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> url(curl_url(), curl_url_cleanup);
  if (const CURLUcode code = curl_url_set(url.get(), CURLUPART_URL, text.c_str(), 0)) {
    return Error{
        .message = fmt::format("not a URL such as http://HOST:PORT ({})", curl_url_strerror(code))};
  }
  const auto part = [&](CURLUPart which, unsigned flags = 0) {
    char* value = nullptr;
    curl_url_get(url.get(), which, &value, flags);
    const std::unique_ptr<char, decltype(&curl_free)> owned(value, curl_free);
    return std::string(value == nullptr ? "" : value);
  };
  Url out{.scheme = part(CURLUPART_SCHEME),
          .host = Lowered(part(CURLUPART_HOST)),
          .path = part(CURLUPART_PATH, CURLU_URLDECODE)};
  if (out.scheme != "http" && out.scheme != "https") {
    return Error{.message = "the URL must begin with http:// or https://"};
  }
  if (!part(CURLUPART_USER).empty() || !part(CURLUPART_PASSWORD).empty()) {
    return Error{.message = "the URL may not hold a password: keys go in the AWS variables"};
  }
  const std::string port = part(CURLUPART_PORT, CURLU_NO_DEFAULT_PORT);
  out.authority = port.empty() ? out.host : out.host + ":" + port;
  while (out.path.ends_with('/')) out.path.pop_back();
  return out;
}

bool IsRegionName(std::string_view region) {
  return !region.empty() && region.size() <= 63 && std::ranges::all_of(region, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_';
  });
}

std::string AwsHost(std::string_view service, std::string_view region) {
  return fmt::format("{}.{}.amazonaws.com{}", service, region,
                     region.starts_with("cn-") ? ".cn" : "");
}

Result<Endpoint> Endpoint::Parse(const std::string& text) {
  Endpoint endpoint;
  if (EqualsIgnoringCase(text, "aws")) return endpoint;
  if (EqualsIgnoringCase(std::string_view(text).substr(0, 5), "s3://")) {
    return Error{.message = "name a server, not a bucket: \"aws\", or a URL such as https://HOST"};
  }
  Result<Url> url = ParseUrl(text);
  EBB_TRY(url);
  if (text.find_first_of("?#") != std::string::npos) {
    return Error{.message = "the URL may not have a query or a fragment"};
  }
  endpoint.server_ = std::move(*url);
  return endpoint;
}

std::string Endpoint::Identity() const {
  return server_ ? server_->scheme + "://" + server_->authority + server_->path : "aws";
}

Url Endpoint::Locate(std::string_view bucket, std::string_view key, std::string_view region) const {
  Url url = server_.value_or(Url{.scheme = "https"});
  const bool in_host = !server_ && IsHostLabel(bucket);
  if (!server_) {
    url.host = (in_host ? std::string(bucket) + "." : "") + AwsHost("s3", region);
    url.authority = url.host;
  }
  if (!in_host && !bucket.empty()) url.path.append("/").append(bucket);
  if (!key.empty() || url.path.empty() || bucket.empty()) url.path.append("/").append(key);
  return url;
}

}  // namespace ebbcache::s3
