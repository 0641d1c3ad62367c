// HTTP/1 requests, from plain bytes. Its source is the only one that includes Boost.Beast.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "ebbcache/result.h"
#include "ebbcache/units.h"
#include "s3/http.h"

namespace ebbcache::server {

inline constexpr std::size_t kMaxHeadBytes = 32_KiB;
inline constexpr std::size_t kMaxHeaders = 128;

// A request's head. The views point into the bytes that were parsed.
struct HttpRequest {
  std::string_view method;
  std::string_view path;   // Still encoded. It starts with '/'.
  std::string_view query;  // Likewise, without the '?'.
  std::string_view host;   // Empty if there is no such header.
  std::uint64_t content_length = 0;
  bool chunked = false;
  bool http11 = true;
  bool keep_alive = true;
  bool expects_continue = false;
  std::size_t header_count = 0;
  std::array<s3::HeaderView, kMaxHeaders> header_slots;

  std::span<const s3::HeaderView> headers() const { return {header_slots.data(), header_count}; }
};

// Parses the head at the front of `bytes` and returns its length, or 0 if it is not all there yet.
// Allocates nothing unless it fails. Errors carry S3's status and code.
Result<std::size_t> ParseHead(std::string_view bytes, HttpRequest& request);

// Removes the framing from a body sent with "Transfer-Encoding: chunked".
class ChunkedDecoder {
 public:
  ChunkedDecoder();
  ~ChunkedDecoder();

  // Consumes the front of `input`, and returns the next piece of the body: a part of `input`. If
  // that is empty and the body is not done, call again with more appended to what is left.
  Result<std::string_view> Decode(std::string_view& input);
  bool done() const;

 private:
  class Parser;
  std::unique_ptr<Parser> parser_;
};

std::string_view ReasonPhrase(int status);

}  // namespace ebbcache::server
