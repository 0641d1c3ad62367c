// Which URL a bucket and a key have.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "ebbcache/result.h"

namespace ebbcache::s3 {

struct Url {
  std::string scheme;
  std::string host;       // In lower case.
  std::string authority;  // The host, and the port unless it is the scheme's own.
  std::string path{};     // Decoded, without a trailing '/'.

  bool IsLoopback() const;
};

// An http or https URL without a password. Errors never repeat `text`, which may hold one.
Result<Url> ParseUrl(const std::string& text);

// Whether `region` is safe to put in a host name and in a signature's scope.
bool IsRegionName(std::string_view region);

// "s3.eu-west-1.amazonaws.com", for the service "s3".
std::string AwsHost(std::string_view service, std::string_view region);

class Endpoint {
 public:
  // "aws", or a server's URL.
  static Result<Endpoint> Parse(const std::string& text);

  // Spelled the same however it was given.
  std::string Identity() const;

  // At AWS a bucket is a host name wherever it can be. Any other server is addressed by path.
  Url Locate(std::string_view bucket, std::string_view key, std::string_view region) const;

 private:
  std::optional<Url> server_;
};

}  // namespace ebbcache::s3
