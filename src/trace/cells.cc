#include "trace/cells.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <chrono>
#include <cmath>
#include <ctime>
#include <optional>

#include "base/text.h"
#include "trace/request.h"

namespace ebbcache::trace {
namespace {

constexpr std::int64_t kLatestNanosecond = 1LL << 62U;
constexpr std::int64_t kBillion = 1'000'000'000;

constexpr auto kDateFormats = std::to_array<const char*>(
    {"%Y-%m-%dT%H:%M:%S", "%d/%b/%Y:%H:%M:%S", "%Y-%m-%d %H:%M:%S", "%Y/%m/%d %H:%M:%S",
     "%d %b %Y %H:%M:%S", "%d-%b-%Y %H:%M:%S", "%b %d, %Y %H:%M:%S", "%a, %d %b %Y %H:%M:%S",
     "%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M", "%Y-%m-%d"});

Error BadCell(std::string_view text, std::string_view cause) {
  return {ErrorCode::kInvalidArgument, Quoted(text) + " " + std::string(cause)};
}

bool IsDigit(char c) { return c >= '0' && c <= '9'; }

// Removes ".25" from the front of `text`, and returns it in billionths.
std::int64_t TakeFraction(std::string_view& text) {
  if (!text.starts_with('.')) return 0;
  std::int64_t billionths = 0;
  std::int64_t worth = kBillion;
  for (text.remove_prefix(1); !text.empty() && IsDigit(text[0]); text.remove_prefix(1)) {
    worth /= 10;
    billionths += worth * (text[0] - '0');
  }
  return billionths;
}

// In nanoseconds. A double would lose the last digits of a calendar time.
std::optional<__int128> ParseNumericTime(std::string_view text, Duration unit) {
  std::int64_t whole = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), whole);
  if (error == std::errc() && text[0] != '-') {
    const __int128 time = __int128{whole} * unit.count();
    if (end == text.end()) return time;
    std::string_view rest(end, text.end());
    const std::int64_t fraction = TakeFraction(rest);
    if (rest.empty()) {
      return time + fraction * (unit.count() / kBillion) +
             fraction * (unit.count() % kBillion) / kBillion;
    }
  }
  double number = 0;
  const auto [last, failure] = std::from_chars(text.begin(), text.end(), number);
  if (failure != std::errc() || last != text.end() || !std::isfinite(number)) return std::nullopt;
  return static_cast<__int128>(std::round(std::clamp(number * unit.count(), -1e19, 1e19)));
}

std::optional<__int128> ParseDate(const std::string& text, const char* format) {
  std::tm date{};
  const char* end = strptime(text.c_str(), format, &date);
  if (end == nullptr) return std::nullopt;
  std::string_view rest(end, text.data() + text.size());
  const std::int64_t fraction = TakeFraction(rest);
  if (!rest.empty() && rest != " UTC" && rest != " GMT") {
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it ends where `text` does.
    if (strptime(rest.data(), "%z", &date) != text.data() + text.size()) return std::nullopt;
  }
  const auto day = std::chrono::year(date.tm_year + 1900) / (date.tm_mon + 1) / date.tm_mday;
  if (!day.ok() || date.tm_year < -900) return std::nullopt;  // %Y takes two digits for a year.
  const __int128 days = std::chrono::sys_days(day).time_since_epoch().count();
  const int seconds = date.tm_hour * 3600 + date.tm_min * 60 + date.tm_sec;
  return (days * 86400 + seconds - date.tm_gmtoff) * kBillion + fraction;
}

}  // namespace

Result<Instant> ParseTime(std::string_view text, Duration unit, const std::string& format) {
  std::optional<__int128> time;
  if (format.empty()) time = ParseNumericTime(text, unit);
  if (time && *time > kLatestNanosecond) {
    return BadCell(text, "is after the year 2116: give its unit, as in --time-unit ms");
  }
  if (!time && !format.empty()) {
    time = ParseDate(std::string(text), format.c_str());
    if (!time) return BadCell(text, "does not match --time-format " + Quoted(format));
  }
  for (const auto* known = kDateFormats.begin(); !time && known != kDateFormats.end(); ++known) {
    time = ParseDate(std::string(text), *known);
  }
  if (!time) {
    return BadCell(text,
                   "is not a number or a date such as 2024-01-31T12:00:00Z (for day-first or "
                   "month-first dates, say which, as in --time-format '%d/%m/%Y %H:%M:%S')");
  }
  if (*time < 0) return BadCell(text, "is negative, or before 1970");
  if (*time > kLatestNanosecond) return BadCell(text, "is after the year 2116");
  return Instant(Duration(static_cast<std::int64_t>(*time)));
}

Result<std::uint64_t> ParseBytes(std::string_view text, std::uint64_t unit) {
  std::uint64_t count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  auto bytes = static_cast<double>(count) * static_cast<double>(unit);
  if (error != std::errc() || end != text.end()) {
    const auto [last, failure] = std::from_chars(text.begin(), text.end(), bytes);
    if (failure == std::errc() && last == text.end() && std::isfinite(bytes) && bytes >= 0) {
      if (unit == 1 && end - text.begin() <= 3 && text.end() - end == 4 && *end == '.') {
        return BadCell(text, "could be a decimal or a number of thousands: write it plainly");
      }
      if (unit == 1 && bytes != std::floor(bytes)) {
        return BadCell(text, "is not a whole number of bytes: give its unit with --size-unit");
      }
      bytes = std::ceil(bytes * static_cast<double>(unit));
    } else if (const auto named = ParseSize(text)) {
      bytes = static_cast<double>(*named);
    } else {
      return BadCell(text, "is not a number of bytes, such as 4096 or 4KiB");
    }
  }
  if (bytes > kMaxBytes) return BadCell(text, "is over the limit of 32 TiB");
  return static_cast<std::uint64_t>(static_cast<std::int64_t>(bytes));
}

Verb VerbOf(std::string_view word) {
  if (word.starts_with("REST.")) word.remove_prefix(5);
  const auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; };
  const auto is = [&](std::string_view verb) {
    if (!std::ranges::equal(word.substr(0, verb.size()), verb, {}, lower)) return false;
    if (word.size() == verb.size()) return true;
    // "HeadObject" is a HEAD, and neither "header" nor "HEADER" is.
    const auto last = static_cast<unsigned char>(word[verb.size() - 1]);
    const auto next = static_cast<unsigned char>(word[verb.size()]);
    return std::isalpha(next) == 0 || (std::islower(last) != 0 && std::isupper(next) != 0);
  };
  // This runs for every row, and most words are settled by their first letter.
  switch (word.empty() ? 0 : lower(word[0])) {
    case 'c':
    case 'd':
    case 'h':
    case 'l':
    case 'o':
    case 'p':
      return is("put") || is("post") || is("patch") || is("copy") || is("delete") || is("head") ||
                     is("list") || is("options")
                 ? Verb::kNoRead
                 : Verb::kRead;
    case 's':
    case 'w':
      return is("write") || is("set") ? Verb::kBlockWrite : Verb::kRead;
    default:
      return Verb::kRead;
  }
}

std::string Simplified(std::string_view text) {
  std::string simple;
  for (const unsigned char c : text) {
    if (std::isalnum(c) != 0 || c >= 0x80) simple += static_cast<char>(std::tolower(c));
  }
  return simple;
}

}  // namespace ebbcache::trace
