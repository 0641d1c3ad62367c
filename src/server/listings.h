#pragma once

#include <cstddef>
#include <deque>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>

#include "ebbcache/origin.h"
#include "s3/uri.h"

namespace ebbcache::server {

// Reads pages of listings. A continuation token is opaque, so it remembers where the latest pages
// ended, to know which keys the next ones cover. Thread-safe.
class ListingReader {
 public:
  static constexpr std::size_t kMaxTokens = 1024;

  // `xml` is the reply to a listing with the parameters `query`. After a token that is not known,
  // the page is taken to cover everything before it too, which can only cost confirmations.
  Result<Listing> Read(std::string_view bucket, std::span<const s3::Parameter> query,
                       std::string_view xml);

 private:
  std::mutex mutex_;
  std::unordered_map<std::string, std::string> last_keys_;
  std::deque<std::string> oldest_first_;
};

}  // namespace ebbcache::server
