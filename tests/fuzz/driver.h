// What a fuzzer is made of. An input's first byte chooses the parser that gets the rest.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/check.h"
#include "ebbcache/result.h"

namespace ebbcache::fuzz {

struct Parser {
  // Stops the process if a property fails. Returns whether the parser accepted `input`.
  bool (*check)(std::string_view input);
  std::vector<std::string> seeds;  // Each must be accepted.
};

// Each fuzzer defines this.
std::vector<Parser> Parsers();

// Whether `result` holds a value. Checks that a refusal gives its cause, in one line.
template <typename T>
bool Accepted(const Result<T>& result) {
  if (result) return true;
  const std::string& message = result.error().message;
  EBB_CHECK(!message.empty() && message.find_first_of("\r\n") == std::string::npos);
  return false;
}

// Removes the first byte of `input`, and returns it. Zero if there is none.
unsigned TakeByte(std::string_view& input);

// The path of a file in memory that holds `contents`, until the next call.
std::string FileHolding(std::string_view contents);

}  // namespace ebbcache::fuzz
