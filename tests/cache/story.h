// What the cache's stories share.
#pragma once

#include <chrono>
#include <string>

#include "support/expect.h"
#include "support/scenario.h"

namespace ebbcache::testing {

using namespace std::chrono_literals;

// Reads a range, and passes if it gives what the origin has there now.
inline ::testing::AssertionResult ReadsRight(Scenario& s, const std::string& key,
                                             std::uint64_t offset, std::uint64_t length) {
  const Result<std::string> body = s.Get(key, offset, length);
  if (!body) return ::testing::AssertionFailure() << body.error().message;
  if (*body == s.Truth(key, offset, length)) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << "wrong bytes in " << key << " from " << offset;
}

// The same, and it must take exactly `bytes` from the origin.
inline ::testing::AssertionResult ReadFetches(Scenario& s, const std::string& key,
                                              std::uint64_t offset, std::uint64_t length,
                                              std::uint64_t bytes) {
  s.origin->TakeCounts();
  if (auto right = ReadsRight(s, key, offset, length); !right) return right;
  const std::uint64_t fetched = s.origin->TakeCounts().bytes;
  if (fetched == bytes) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << "it fetched " << fetched << " bytes, not " << bytes;
}

// Reads `count` objects of 256 KiB, named "0" and up, a second apart.
inline void ReadObjects(Scenario& s, int first, int count) {
  for (int i = first; i < first + count; ++i) {
    s.origin->Put(std::to_string(i), PatternBytes(256_KiB, i));
    ASSERT_TRUE(ReadsRight(s, std::to_string(i), 0, 256_KiB));
    s.Advance(1s);
  }
}

inline bool IsCached(Scenario& s, const std::string& key) {
  const std::vector<ObjectStatus> status = s.cache->Status(kBucket, key);
  return !status.empty() && status[0].name.key == key && status[0].cached_bytes == status[0].size;
}

// How many requests of either kind the origin has had since its counts were last taken.
inline std::uint64_t Requests(Scenario& s) {
  const FakeOrigin::Counts counts = s.origin->TakeCounts();
  return counts.gets + counts.heads;
}

inline ReadRequest RangeOf(std::string_view key, std::uint64_t offset, std::uint64_t length) {
  return {.bucket = kBucket, .key = key, .range = Range{offset, length}};
}

inline std::span<std::byte> Writable(std::string& text) {
  return std::as_writable_bytes(std::span(text));
}

}  // namespace ebbcache::testing
