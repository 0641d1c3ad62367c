// Time, bytes and money.
#pragma once

#include <chrono>
#include <compare>
#include <cstdint>

namespace ebbcache {

using Duration = std::chrono::nanoseconds;
using Instant = std::chrono::sys_time<Duration>;

inline constexpr Duration kForever = Duration::max();

inline namespace literals {
// NOLINTBEGIN(readability-uppercase-literal-suffix)
constexpr std::uint64_t operator""_KiB(unsigned long long n) { return n << 10U; }
constexpr std::uint64_t operator""_MiB(unsigned long long n) { return n << 20U; }
constexpr std::uint64_t operator""_GiB(unsigned long long n) { return n << 30U; }
// NOLINTEND(readability-uppercase-literal-suffix)
}  // namespace literals

struct ByteRange {
  std::uint64_t offset = 0;
  std::uint64_t length = 0;

  constexpr std::uint64_t end() const { return offset + length; }
  bool operator==(const ByteRange&) const = default;
};

struct Money {
  double usd = 0;

  constexpr Money& operator+=(Money other) {
    usd += other.usd;
    return *this;
  }
  friend constexpr Money operator+(Money a, Money b) { return {a.usd + b.usd}; }
  friend constexpr Money operator-(Money a, Money b) { return {a.usd - b.usd}; }
  friend constexpr Money operator*(Money a, double factor) { return {a.usd * factor}; }
  friend constexpr double operator/(Money a, Money b) { return a.usd / b.usd; }
  auto operator<=>(const Money&) const = default;
};

// The price of keeping bytes. A rent of zero means that nothing expires.
struct Rent {
  double usd_per_gib_hour = 0;

  constexpr Money For(double byte_seconds) const {
    return {usd_per_gib_hour * byte_seconds / (3600.0 * 1_GiB)};
  }
  auto operator<=>(const Rent&) const = default;
};

}  // namespace ebbcache
