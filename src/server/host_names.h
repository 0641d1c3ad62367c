#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ebbcache::server {

// The names by which this server may be called. A web page can point its own name at our address,
// so whatever needs no signature is answered only under one of these.
class HostNames {
 public:
  // IP addresses, "localhost" and the machine's name always count. Buckets may be named under
  // "localhost" and under each of `domains`.
  explicit HostNames(std::vector<std::string> domains);

  // The bucket that a Host header names: empty if it is one of our own names, and nothing if it is
  // foreign.
  std::optional<std::string_view> BucketIn(std::string_view host) const;

 private:
  std::vector<std::string> domains_;  // In lower case, longest first.
  std::string machine_;
};

}  // namespace ebbcache::server
