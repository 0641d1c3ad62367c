#include "base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <optional>
#include <span>
#include <system_error>

namespace ebbcache {
namespace {

struct Unit {
  std::string_view name;
  double factor;
};

constexpr auto kSizeUnits = std::to_array<Unit>({{"", 1},
                                                 {"b", 1},
                                                 {"k", 0x1p10},
                                                 {"kib", 0x1p10},
                                                 {"kb", 1e3},
                                                 {"m", 0x1p20},
                                                 {"mib", 0x1p20},
                                                 {"mb", 1e6},
                                                 {"g", 0x1p30},
                                                 {"gib", 0x1p30},
                                                 {"gb", 1e9},
                                                 {"t", 0x1p40},
                                                 {"tib", 0x1p40},
                                                 {"tb", 1e12}});
constexpr auto kTimeUnits = std::to_array<Unit>({{"ns", 1},
                                                 {"us", 1e3},
                                                 {"ms", 1e6},
                                                 {"s", 1e9},
                                                 {"m", 60e9},
                                                 {"min", 60e9},
                                                 {"h", 3600e9},
                                                 {"d", 86400e9}});
constexpr auto kNoUnit = std::to_array<Unit>({{"", 1}});

// A number that is not negative, times the unit that follows it.
std::optional<double> ParseQuantity(std::string_view text, std::span<const Unit> units) {
  double number = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || !std::isfinite(number) || std::signbit(number)) return std::nullopt;
  std::string_view name(rest, text.end());
  if (name.starts_with(' ')) name.remove_prefix(1);
  for (const Unit& unit : units) {
    const auto same = [](unsigned char a, unsigned char b) { return std::tolower(a) == b; };
    if (std::ranges::equal(name, unit.name, same)) return number * unit.factor;
  }
  return std::nullopt;
}

// `value` in the largest of `units` that it reaches, to three or four digits.
std::string FormatQuantity(double value, std::span<const Unit> units) {
  const Unit* best = units.data();
  for (const Unit& unit : units) {
    if (value >= unit.factor) best = &unit;
  }
  const double scaled = value / best->factor;
  return scaled >= 100 ? fmt::format("{:.0f} {}", scaled, best->name)
                       : fmt::format("{:.3g} {}", scaled, best->name);
}

Error NotA(std::string_view text, std::string_view expected) {
  return {ErrorCode::kInvalidArgument, fmt::format("{} is not {}", Quoted(text), expected)};
}

}  // namespace

Result<std::uint64_t> ParseSize(std::string_view text) {
  const auto bytes = ParseQuantity(text, kSizeUnits);
  if (!bytes || *bytes > 0x1p62 || (*bytes > 0 && *bytes < 1)) {
    return NotA(text, "a size such as 64MiB, 10GiB or 4096");
  }
  return static_cast<std::uint64_t>(std::llround(*bytes));
}

Result<Duration> ParseDuration(std::string_view text) {
  if (text == "0") return Duration::zero();
  const auto nanoseconds = ParseQuantity(text, kTimeUnits);
  if (!nanoseconds) return NotA(text, "a duration such as 500ms, 10s or 2h");
  if (*nanoseconds > 36525 * 86400e9) return NotA(text, "a duration of at most 100 years");
  return Duration(std::llround(*nanoseconds));
}

Result<Money> ParseMoney(std::string_view text) {
  const auto usd = ParseQuantity(text.substr(text.starts_with('$') ? 1 : 0), kNoUnit);
  if (!usd) return NotA(text, "a price in dollars such as 0.04");
  return Money{*usd};
}

std::string FormatSize(std::uint64_t bytes) {
  static constexpr auto kUnits = std::to_array<Unit>(
      {{"B", 1}, {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"TiB", 0x1p40}});
  return FormatQuantity(static_cast<double>(bytes), kUnits);
}

std::string FormatDuration(Duration duration) {
  static constexpr auto kUnits = std::to_array<Unit>({{"ns", 1},
                                                      {"us", 1e3},
                                                      {"ms", 1e6},
                                                      {"s", 1e9},
                                                      {"min", 60e9},
                                                      {"h", 3600e9},
                                                      {"d", 86400e9}});
  if (duration == kForever) return "forever";
  if (duration == Duration::zero()) return "0 s";
  return FormatQuantity(static_cast<double>(duration.count()), kUnits);
}

std::string FormatMoney(Money money) {
  const double amount = std::abs(money.usd);
  const int decimals = amount >= 1 || amount == 0 || !std::isfinite(amount)
                           ? 2
                           : std::min(12, 2 - static_cast<int>(std::floor(std::log10(amount))));
  return fmt::format("{}${:.{}f}", money.usd < 0 ? "-" : "", amount, decimals);
}

std::string Quoted(std::string_view text) {
  constexpr std::size_t kLongest = 300;
  std::string quoted = "'";
  for (const unsigned char c : text.substr(0, kLongest)) {
    if (c < 0x20 || c == 0x7f) {
      quoted += fmt::format("\\x{:02x}", c);
    } else {
      quoted += static_cast<char>(c);
    }
  }
  return quoted + (text.size() > kLongest ? "...'" : "'");
}

Error SystemError(std::string_view what, int errno_value) {
  ErrorCode code = ErrorCode::kIo;
  if (errno_value == ENOENT || errno_value == ENOTDIR) code = ErrorCode::kNotFound;
  if (errno_value == EACCES || errno_value == EPERM) code = ErrorCode::kAccessDenied;
  if (errno_value == ENOSPC || errno_value == EDQUOT) code = ErrorCode::kNoSpace;
  if (errno_value == EOPNOTSUPP) code = ErrorCode::kUnsupported;
  return {code, fmt::format("{}: {}", what, std::generic_category().message(errno_value))};
}

}  // namespace ebbcache
