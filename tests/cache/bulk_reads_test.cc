// One read that is large beside a tier.
#include "cache/story.h"

namespace ebbcache::testing {
namespace {

TEST(BulkRead, LeavesWhatRamHoldsAlone) {
  Scenario s({.ram_bytes = 8_MiB, .in_flight_bytes = 16_MiB});
  s.origin->Put("hot", PatternBytes(1_MiB));
  s.origin->Put("bulk", PatternBytes(17_MiB));
  ASSERT_TRUE(ReadsRight(s, "hot", 0, 1_MiB));
  ASSERT_OK(s.Open("bulk"));
  ASSERT_TRUE(ReadsRight(s, "bulk", 0, 17_MiB));
  EXPECT_EQ(s.cache->Stats().ram_bytes, 1_MiB);
  EXPECT_TRUE(ReadFetches(s, "bulk", 0, 17_MiB, 0));
}

TEST(BulkRead, StaysInRamIfNothingElseCanHoldIt) {
  Scenario s({.disk_bytes = 0, .ram_bytes = 20_MiB, .in_flight_bytes = 16_MiB});
  s.origin->Put("bulk", PatternBytes(17_MiB));
  ASSERT_TRUE(ReadsRight(s, "bulk", 0, 17_MiB));
  EXPECT_TRUE(ReadFetches(s, "bulk", 0, 17_MiB, 0));
}

TEST(BulkRead, WaitsForTheDiskOnlyWhereBytesHaveAPrice) {
  const std::string bytes = PatternBytes(17_MiB);
  for (const bool priced : {false, true}) {
    Scenario s({.disk_bytes = 64_MiB,
                .in_flight_bytes = 16_MiB,
                .prices = {.per_gib = {priced ? 0.02 : 0}}});
    s.origin->Put("bulk", bytes);
    ASSERT_OK(s.Open("bulk"));
    ASSERT_TRUE(ReadsRight(s, "bulk", 0, 17_MiB));
    const std::uint64_t kept = s.cache->Stats().disk_data_bytes;
    EXPECT_GT(kept, 0U);
    EXPECT_EQ(kept == 17_MiB, priced) << kept;
  }
}

}  // namespace
}  // namespace ebbcache::testing
