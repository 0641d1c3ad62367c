// The small pieces of HTTP that both sides of the cache need.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ebbcache/origin.h"

namespace ebbcache::s3 {

// A header as it was received: its name may be in any case.
struct HeaderView {
  std::string_view name;
  std::string_view value;
};

std::vector<HeaderView> ViewsOf(std::span<const Header> headers);

inline std::span<const std::byte> AsBytes(std::string_view text) {
  return std::as_bytes(std::span(text));
}
inline std::string_view AsText(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

constexpr bool IsSpace(char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; }
bool EqualsIgnoringCase(std::string_view a, std::string_view b);
std::string Lowered(std::string_view text);
std::string_view Trimmed(std::string_view text);

// Removes from `text`, and returns, what comes before the first `separator`, or all of it.
std::string_view TakeUntil(std::string_view& text, char separator);

// The value of the first header called `name`, which must be in lower case.
std::optional<std::string_view> FindHeader(std::span<const HeaderView> headers,
                                           std::string_view name);
std::optional<std::string_view> FindHeader(std::span<const Header> headers, std::string_view name);

// Digits and nothing else.
std::optional<std::uint64_t> ParseUnsigned(std::string_view text, int base = 10);

// A Range header. Empty if S3 would ignore it: malformed, backwards, or several ranges.
std::optional<Range> ParseRange(std::string_view value);
std::string FormatRange(const Range& range);

// `etag` in quotes, which some servers leave out.
std::string QuotedEtag(std::string_view etag);

std::string FormatHttpDate(std::chrono::sys_seconds time);  // "Sun, 06 Nov 1994 08:49:37 GMT"
std::string FormatIsoDate(std::chrono::sys_seconds time);   // "1994-11-06T08:49:37.000Z"
std::string FormatAmzDate(std::chrono::sys_seconds time);   // "19941106T084937Z"

// Any of HTTP's three forms.
std::optional<std::chrono::sys_seconds> ParseHttpDate(std::string_view text);
// RFC 3339. A fraction of a second is dropped.
std::optional<std::chrono::sys_seconds> ParseIsoDate(std::string_view text);
std::optional<std::chrono::sys_seconds> ParseAmzDate(std::string_view text);

}  // namespace ebbcache::s3
