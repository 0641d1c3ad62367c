#include "server/host_names.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <functional>

#include "s3/http.h"

namespace ebbcache::server {

HostNames::HostNames(std::vector<std::string> domains) : domains_(std::move(domains)) {
  domains_.emplace_back("localhost");
  for (std::string& domain : domains_) domain = s3::Lowered(domain);
  std::ranges::sort(domains_, std::greater(), &std::string::size);
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  machine_ = s3::Lowered(name.data());
}

std::optional<std::string_view> HostNames::BucketIn(std::string_view host) const {
  if (host.starts_with('[')) return "";
  host = host.substr(0, host.find(':'));
  if (host.ends_with('.')) host.remove_suffix(1);
  if (host.empty()) return std::nullopt;
  // No name in the DNS is all digits and dots.
  const auto numeric = [](char c) { return c == '.' || (c >= '0' && c <= '9'); };
  if (std::ranges::all_of(host, numeric) || s3::EqualsIgnoringCase(host, machine_)) return "";
  for (const std::string& domain : domains_) {
    if (host.size() < domain.size()) continue;
    const std::string_view front = host.substr(0, host.size() - domain.size());
    if (!s3::EqualsIgnoringCase(host.substr(front.size()), domain)) continue;
    if (front.empty()) return "";
    if (front.ends_with('.')) return front.substr(0, front.size() - 1);
  }
  return std::nullopt;
}

}  // namespace ebbcache::server
