// Answers ListObjects, in both versions, from any store that can give its keys in order.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "ebbcache/origin.h"
#include "ebbcache/result.h"
#include "s3/uri.h"

namespace ebbcache::s3 {

// Gathers one page. The store offers its objects in key order until the page is full.
class PageBuilder {
 public:
  // Fails, with S3's status and code, on a bad parameter.
  static Result<PageBuilder> Open(std::string_view bucket, std::span<const Parameter> query);

  // Whether the page could gain anything from `key`, or from a key that begins with `start`.
  bool Wants(std::string_view key) const;
  bool WantsUnder(std::string_view start) const;

  void Offer(Listing::Object object);
  bool full() const { return page_.truncated || max_keys_ == 0; }

  std::string Xml() const;

 private:
  PageBuilder() = default;

  // Whether a common prefix that is already listed, on this page or the last, stands for `key`.
  bool IsRolledUp(std::string_view key) const;
  // The common prefix that stands for `key`, or nothing.
  std::string_view CommonPrefix(std::string_view key) const;

  Listing page_;
  std::string last_;  // The last entry so far, or else where the page begins.
  std::size_t max_keys_ = 0;
  bool v2_ = false;
  bool url_encoded_ = false;
  std::string token_;
};

}  // namespace ebbcache::s3
