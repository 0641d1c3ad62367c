// Assertions on what a program wrote.
#pragma once

#include <string>

#include "cli/program.h"

namespace ebbcache::testing {

inline ::testing::AssertionResult Says(const std::string& text, const std::string& words) {
  if (text.find(words) != std::string::npos) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << "no \"" << words << "\" in: " << text;
}

// Passes if `program` fails, having written only one line, which holds `words`.
inline ::testing::AssertionResult Refuses(Program&& program, const std::string& words) {
  const int status = program.Wait();
  const std::string err = program.err();
  if ((status != 1 && status != 2) || err.find('\n') + 1 != err.size() || !program.out().empty()) {
    return ::testing::AssertionFailure() << "status " << status << ": " << program.out() << err;
  }
  return Says(err, words);
}

}  // namespace ebbcache::testing
