// What the real cache has learned outlives its process.
#include <gtest/gtest.h>

#include <chrono>
#include <string>

#include "support/expect.h"
#include "support/scenario.h"

namespace ebbcache {
namespace {

using namespace std::chrono_literals;

// Reads a new object, which breaks even in RAM in about a minute, and waits a second.
bool KeepsANewObjectInRam(testing::Scenario& s, const std::string& key) {
  s.origin->Put(key, testing::PatternBytes(16_KiB, 1));
  const std::uint64_t before = s.cache->Stats().ram_bytes;
  EXPECT_OK(s.Get({.key = key}));
  s.Advance(1s);
  return s.cache->Stats().ram_bytes > before;
}

TEST(SavedModel, ARestartedCacheStillKnowsThatAScanIsNotWorthKeeping) {
  testing::Scenario s;
  EXPECT_TRUE(KeepsANewObjectInRam(s, "first"));
  for (int i = 0; i < 400; ++i) KeepsANewObjectInRam(s, std::to_string(i));
  s.Restart();
  EXPECT_FALSE(KeepsANewObjectInRam(s, "after"));
}

}  // namespace
}  // namespace ebbcache
