// Times and byte counts as traces spell them.
#pragma once

#include <charconv>
#include <cstdint>
#include <string>
#include <string_view>

#include "ebbcache/result.h"
#include "ebbcache/units.h"

namespace ebbcache::trace {

// Whether `text` is nothing but a whole number, which it stores.
inline bool ParseDigits(std::string_view text, std::uint64_t& number) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end();
}

// A number of `unit`s, exact to the nanosecond, or a date and time in UTC unless it gives an
// offset. `format` is for strptime. If it is empty, dates that leave no doubt are read: year first,
// or with the month's name. Times lie between 1970 and 2116.
Result<Instant> ParseTime(std::string_view text, Duration unit, const std::string& format = "");

// A whole number of bytes, up to kMaxBytes. A number that names no unit counts `unit`s.
Result<std::uint64_t> ParseBytes(std::string_view text, std::uint64_t unit = 1);

enum class Verb {
  kRead,        // Or any word that is not known.
  kBlockWrite,  // "write" or "set", which bring their page into the caches that such traces are of.
  kNoRead,      // An HTTP or S3 request other than a GET.
};

// What a word of the `op` column starts with, as in "PUT", "PutObject" or "REST.PUT.OBJECT".
Verb VerbOf(std::string_view word);

// The letters and digits of `text`, in lower case: what must match for names to be the same.
std::string Simplified(std::string_view text);

}  // namespace ebbcache::trace
