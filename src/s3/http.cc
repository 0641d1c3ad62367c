#include "s3/http.h"

#include <curl/curl.h>
#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <ctime>

namespace ebbcache::s3 {
namespace {

using std::chrono::sys_seconds;

constexpr char LowerCase(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c + 32) : c; }

template <typename AnyHeader>
std::optional<std::string_view> FindAnyHeader(std::span<const AnyHeader> headers,
                                              std::string_view name) {
  for (const AnyHeader& header : headers) {
    if (EqualsIgnoringCase(header.name, name)) return header.value;
  }
  return std::nullopt;
}

std::tm BrokenDown(sys_seconds time) { return fmt::gmtime(time.time_since_epoch().count()); }

// Reads `text` by a pattern in which each of YMDhms stands for one digit of that field.
std::optional<sys_seconds> ParseByPattern(std::string_view text, std::string_view pattern) {
  constexpr std::string_view kFields = "YMDhms";
  if (text.size() != pattern.size()) return std::nullopt;
  std::array<int, kFields.size()> values{};
  for (std::size_t i = 0; i < text.size(); ++i) {
    const auto field =
        static_cast<std::size_t>(std::ranges::find(kFields, pattern[i]) - kFields.begin());
    if (field == kFields.size()) {
      if (text[i] != pattern[i]) return std::nullopt;
    } else {
      if (text[i] < '0' || text[i] > '9') return std::nullopt;
      values[field] = values[field] * 10 + (text[i] - '0');
    }
  }
  const auto [year, month, day, hour, minute, second] = values;
  const auto date = std::chrono::year(year) / month / day;
  if (!date.ok() || hour > 23 || minute > 59 || second > 60) return std::nullopt;
  return std::chrono::sys_days(date) + std::chrono::seconds(hour * 3600 + minute * 60 + second);
}

}  // namespace

bool EqualsIgnoringCase(std::string_view a, std::string_view b) {
  return a.size() == b.size() && (a == b || std::ranges::equal(a, b, {}, LowerCase, LowerCase));
}

std::string Lowered(std::string_view text) {
  std::string out(text);
  std::ranges::transform(out, out.begin(), LowerCase);
  return out;
}

std::string_view Trimmed(std::string_view text) {
  while (!text.empty() && IsSpace(text.front())) text.remove_prefix(1);
  while (!text.empty() && IsSpace(text.back())) text.remove_suffix(1);
  return text;
}

std::string_view TakeUntil(std::string_view& text, char separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), taken.size() + 1));
  return taken;
}

std::optional<std::string_view> FindHeader(std::span<const HeaderView> headers,
                                           std::string_view name) {
  return FindAnyHeader(headers, name);
}

std::optional<std::string_view> FindHeader(std::span<const Header> headers, std::string_view name) {
  return FindAnyHeader(headers, name);
}

std::vector<HeaderView> ViewsOf(std::span<const Header> headers) {
  std::vector<HeaderView> views;
  views.reserve(headers.size());
  for (const Header& header : headers) views.push_back({header.name, header.value});
  return views;
}

std::optional<std::uint64_t> ParseUnsigned(std::string_view text, int base) {
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, base);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

std::optional<Range> ParseRange(std::string_view value) {
  if (TakeUntil(value, '=') != "bytes" || value.find('-') == std::string_view::npos) {
    return std::nullopt;
  }
  const std::string_view from = TakeUntil(value, '-');
  const auto first = ParseUnsigned(from);
  const auto last = ParseUnsigned(value);
  if (from.empty() && last) return Range::Last(*last);
  if (first && (value.empty() || last == Range::kToEnd)) return Range{.offset = *first};
  if (!first || !last || *last < *first) return std::nullopt;
  return Range{.offset = *first, .length = *last - *first + 1};
}

std::string FormatRange(const Range& range) {
  constexpr std::uint64_t kLargest = INT64_MAX - 1;  // Servers read these as signed numbers.
  if (range.suffix || range.length == 0) {
    return fmt::format("bytes=-{}", std::min(range.length, kLargest));
  }
  const std::uint64_t first = std::min(range.offset, kLargest);
  if (range.length > kLargest - first) return fmt::format("bytes={}-", first);
  return fmt::format("bytes={}-{}", first, first + range.length - 1);
}

std::string QuotedEtag(std::string_view etag) {
  if (etag.empty() || etag.ends_with('"')) return std::string(etag);
  return fmt::format("\"{}\"", etag);
}

std::string FormatHttpDate(sys_seconds time) {
  return fmt::format("{:%a, %d %b %Y %H:%M:%S} GMT", BrokenDown(time));
}

std::string FormatIsoDate(sys_seconds time) {
  return fmt::format("{:%Y-%m-%dT%H:%M:%S}.000Z", BrokenDown(time));
}

std::string FormatAmzDate(sys_seconds time) {
  return fmt::format("{:%Y%m%dT%H%M%S}Z", BrokenDown(time));
}

std::optional<sys_seconds> ParseHttpDate(std::string_view text) {
  std::array<char, 64> terminated{};
  if (text.size() >= terminated.size()) return std::nullopt;
  std::ranges::copy(text, terminated.begin());
  const std::time_t seconds = curl_getdate(terminated.data(), nullptr);
  if (seconds == -1) return std::nullopt;
  return sys_seconds(std::chrono::seconds(seconds));
}

std::optional<sys_seconds> ParseIsoDate(std::string_view text) {
  constexpr std::string_view kPattern = "YYYY-MM-DDThh:mm:ss";
  const auto local = ParseByPattern(text.substr(0, kPattern.size()), kPattern);
  const std::size_t zone_at = text.find_first_not_of(".0123456789", kPattern.size());
  if (!local || zone_at == std::string_view::npos) return std::nullopt;
  std::string_view zone = text.substr(zone_at);
  if (zone == "Z") return local;
  const char sign = zone.front();
  zone.remove_prefix(1);
  if (zone.size() != 5 || (sign != '+' && sign != '-')) return std::nullopt;
  const auto hours = ParseUnsigned(TakeUntil(zone, ':'));
  const auto minutes = ParseUnsigned(zone);
  if (!hours || !minutes) return std::nullopt;
  const std::chrono::minutes offset(*hours * 60 + *minutes);
  return sign == '+' ? *local - offset : *local + offset;
}

std::optional<sys_seconds> ParseAmzDate(std::string_view text) {
  return ParseByPattern(text, "YYYYMMDDThhmmssZ");
}

}  // namespace ebbcache::s3
