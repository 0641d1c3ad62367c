#include "server/listings.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/check.h"
#include "s3/xml.h"

namespace ebbcache::server {

Result<Listing> ListingReader::Read(std::string_view bucket, std::span<const s3::Parameter> query,
                                    std::string_view xml) {
  auto page = s3::ParseListing(bucket, query, xml);
  EBB_TRY(page);
  Listing& listing = page->listing;
  const auto name_of = [bucket](std::string_view token) {
    return fmt::format("{}/{}", bucket, token);
  };

  const std::scoped_lock lock(mutex_);
  if (const auto token = s3::FindParameter(query, "continuation-token"); token && !token->empty()) {
    const auto found = last_keys_.find(name_of(*token));
    listing.after = found == last_keys_.end() ? "" : found->second;
  }
  constexpr std::size_t kMaxTokenBytes = 4_KiB;
  if (listing.truncated && !page->next_token.empty() && page->next_token.size() <= kMaxTokenBytes) {
    std::string last = listing.after;
    if (!listing.objects.empty()) last = std::max(last, listing.objects.back().key);
    if (!listing.common_prefixes.empty()) last = std::max(last, listing.common_prefixes.back());
    const auto [place, added] = last_keys_.try_emplace(name_of(page->next_token), last);
    // An origin may give one token for pages that end differently. The earlier end is the safe one.
    place->second = std::min(place->second, last);
    if (added) oldest_first_.push_back(place->first);
    if (oldest_first_.size() > kMaxTokens) {
      last_keys_.erase(oldest_first_.front());
      oldest_first_.pop_front();
    }
  }
  return std::move(listing);
}

}  // namespace ebbcache::server
