// Sizes, durations and money as people write them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "ebbcache/result.h"
#include "ebbcache/units.h"

namespace ebbcache {

// "4096", "64MiB", "1.5 GiB", "10gb". KB, MB, GB and TB are decimal; K, M, G and T are binary.
Result<std::uint64_t> ParseSize(std::string_view text);
// "500ms", "10s", "1.5h", "0", with units ns, us, ms, s, m or min, h and d. At most 100 years.
Result<Duration> ParseDuration(std::string_view text);
// A finite amount that is not negative, such as "0.04", "$0.04" or "4e-7".
Result<Money> ParseMoney(std::string_view text);

std::string FormatSize(std::uint64_t bytes);    // "1.5 GiB"
std::string FormatDuration(Duration duration);  // "2.5 min"
std::string FormatMoney(Money money);           // "$12.30", "$0.000412"

// `text` in quotes, safe to print on one line: control characters are escaped, and it is cut short
// if very long.
std::string Quoted(std::string_view text);

// An error that says what failed, and why according to `errno_value`.
Error SystemError(std::string_view what, int errno_value);

constexpr double Seconds(Duration duration) { return static_cast<double>(duration.count()) / 1e9; }

}  // namespace ebbcache
