// Broken invariants, and passing errors up.
#pragma once

#include <cstdio>
#include <cstdlib>

#include "ebbcache/result.h"

namespace ebbcache {

[[noreturn]] inline void CheckFailed(const char* condition, const char* file, int line) {
  std::fprintf(stderr, "ebbcache: broken invariant at %s:%d: %s\n", file, line, condition);
  std::abort();
}

}  // namespace ebbcache

// Stops the process, in release builds too. Never for bad input.
#define EBB_CHECK(condition)                         \
  (__builtin_expect(static_cast<bool>(condition), 1) \
       ? void()                                      \
       : ::ebbcache::CheckFailed(#condition, __FILE__, __LINE__))

// Returns the error of a failed Result from the enclosing function.
#define EBB_TRY(expression)                                                         \
  do {                                                                              \
    if (const auto& ebb_tried = (expression); !ebb_tried) return ebb_tried.error(); \
  } while (false)
