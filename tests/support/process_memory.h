#pragma once

#include <cstdint>
#include <fstream>
#include <string>

namespace ebbcache::testing {

// The process's resident memory that no file backs. Signed, since it is there to be subtracted.
inline std::int64_t AnonymousBytes() {
  std::ifstream rollup("/proc/self/smaps_rollup");
  std::string word;
  while (rollup >> word && word != "Anonymous:") {
  }
  std::int64_t kib = 0;
  rollup >> kib;
  return kib * 1024;
}

// Sanitizers keep memory of their own, so the process's says little under them.
#ifdef EBBCACHE_SANITIZED
inline constexpr bool kSanitized = true;
#else
inline constexpr bool kSanitized = false;
#endif

}  // namespace ebbcache::testing
