#include <deque>

#include "cache/story.h"

namespace ebbcache::testing {
namespace {

TEST(RamTier, IdleBlockLeavesOnceRentExceedsADiskRead) {
  Scenario s({.rental = "breakeven"});
  ReadObjects(s, 0, 1);
  s.Advance(50s);
  ASSERT_TRUE(ReadsRight(s, "0", 0, 16_KiB));  // This one gets a new minute.
  EXPECT_EQ(s.cache->Stats().ram_bytes, 256_KiB);
  s.Advance(30s);
  EXPECT_EQ(s.cache->Stats().ram_bytes, 16_KiB);
  s.Advance(40s);
  EXPECT_EQ(s.cache->Stats().ram_bytes, 0U);
  EXPECT_TRUE(ReadFetches(s, "0", 0, 256_KiB, 0));
}

TEST(RamTier, WithNoDiskABlockIsWorthItsShareOfAGet) {
  Scenario s({.disk_bytes = 0, .rental = "breakeven"});
  ReadObjects(s, 0, 1);
  s.Advance(43min);
  EXPECT_TRUE(IsCached(s, "0"));
  s.Advance(1min);
  EXPECT_FALSE(IsCached(s, "0"));
}

TEST(RamTier, EvictsOnlyAtItsLimitAndLeastRecentlyReadFirst) {
  Scenario s({.disk_bytes = 0, .ram_bytes = 1_MiB});
  ReadObjects(s, 0, 4);
  EXPECT_EQ(s.cache->Stats().ram_evicted_bytes, 0U);
  ASSERT_TRUE(ReadFetches(s, "0", 0, 256_KiB, 0));
  ReadObjects(s, 4, 1);
  EXPECT_EQ(s.cache->Stats().ram_bytes, 1_MiB);
  EXPECT_TRUE(IsCached(s, "0"));
  EXPECT_FALSE(IsCached(s, "1"));
}

TEST(RamTier, ReaderWhoseBytesExpireUnderItStillGetsThem) {
  Scenario s({.disk_bytes = 0, .trust = {{"*"}}});
  ReadObjects(s, 0, 1);
  Download download(*s.cache, RangeOf("0", 0, 256_KiB));
  download.Take(1000);
  s.Advance(24h);
  ASSERT_EQ(s.cache->Stats().ram_bytes, 0U);
  EXPECT_TRUE(*s.Finish(download) == s.Truth("0"));
}

TEST(DiskTier, IsElasticGivenARentAndRemovesEmptyFiles) {
  Scenario s({.prices = {.disk_rent = {0.00025}}, .rental = "breakeven"});
  ReadObjects(s, 0, 1);
  s.Advance(12h);
  EXPECT_EQ(s.disk->DataBytes(), 256_KiB);
  s.Advance(1h);
  EXPECT_TRUE(s.disk->files.empty());
  EXPECT_TRUE(s.disk->index.empty());
}

TEST(DiskTier, KeepsItsLruOrderAcrossAStopAndAKill) {
  for (const bool killed : {false, true}) {
    Scenario s({.disk_bytes = 1200_KiB});
    ReadObjects(s, 0, 4);
    ASSERT_TRUE(ReadFetches(s, "0", 0, 256_KiB, 0));  // A RAM hit is a read of the disk's copy.
    if (killed) s.Advance(1s);
    killed ? s.Kill() : s.Stop();
    s.Start();
    ReadObjects(s, 4, 1);
    for (const char* key : {"0", "2", "3", "4"}) EXPECT_TRUE(IsCached(s, key)) << key;
    EXPECT_FALSE(IsCached(s, "1"));
  }
}

TEST(DiskTier, ShrinksWhenRestartedWithLessRoomAndKeepsBlocksOfAnotherLayout) {
  Scenario s;
  ReadObjects(s, 0, 8);
  s.options.disk_bytes = 1_MiB;
  s.options.blocks = *BlockSizes::Parse("64KiB");
  s.Restart();
  EXPECT_LE(s.disk->DataBytes() + FakeDisk::kOverheadBytes, 1_MiB);
  EXPECT_TRUE(ReadFetches(s, "7", 0, 256_KiB, 0));
}

TEST(DiskTier, StaysWithinItsLimitUnderReadersOfALargerObject) {
  Scenario s({.disk_bytes = 4_MiB, .ram_bytes = 0});
  s.executor->Shuffle(1);
  s.origin->Put("a", PatternBytes(32_MiB));
  std::deque<Download> readers;
  for (std::uint64_t i = 0; i < 16; ++i)
    readers.emplace_back(*s.cache, RangeOf("a", i * 2_MiB, 6_MiB));
  for (Download& reader : readers) {
    const std::string body = *s.Finish(reader);
    EXPECT_TRUE(body == s.Truth("a", reader.range.offset, 6_MiB));
  }
  s.Advance();
  EXPECT_GT(s.disk->DataBytes(), 3_MiB);
  EXPECT_LE(s.disk->most_data_bytes + FakeDisk::kOverheadBytes, 4_MiB);
  EXPECT_EQ(s.cache->Stats().disk_bytes, s.disk->DataBytes() + FakeDisk::kOverheadBytes);
}

TEST(DiskTier, PinnedBlocksPayRent) {
  Scenario s({.prices = {.disk_rent = {0.00025}}});
  s.origin->Put("a", PatternBytes(1_MiB));
  std::optional<Result<Lease>> lease = s.cache->Declare({NameOf("a")});
  ASSERT_OK(*lease);
  s.Advance(100s);
  EXPECT_DOUBLE_EQ(s.cache->Stats().disk_byte_seconds, 100.0 * 1_MiB);
  lease.reset();
  s.Advance(100s);
  EXPECT_DOUBLE_EQ(s.cache->Stats().disk_byte_seconds, 200.0 * 1_MiB);
}

TEST(DiskTier, BlocksReadInTheFutureSurviveACalendarThatWentBack) {
  Scenario s({.prices = {.disk_rent = {1}}, .rental = "ttl:1h"});
  ReadObjects(s, 0, 1);
  s.Stop();
  s.clock->Advance(-24h);
  s.Start();
  EXPECT_TRUE(IsCached(s, "0"));
  s.Advance(61min);
  EXPECT_FALSE(IsCached(s, "0"));
}

TEST(Flush, DoesNotWaitForFillsThatComeAfterIt) {
  Scenario s({.ram_bytes = 0});
  s.origin->Put("a", PatternBytes(1000));
  int others = 0;
  bool inside = false;
  // Whenever the disk is about to catch up, more arrives than its next pass can take.
  s.disk->before_call = [&](FakeDisk::Call call) {
    if (call != FakeDisk::Call::kWriteIndex || std::exchange(inside, true)) return std::nullopt;
    for (const int end = std::min(others + 130, 1300); others < end; ++others) {
      s.origin->Put(std::to_string(others), "bytes");
      EXPECT_OK(s.Get({.key = std::to_string(others)}));
    }
    inside = false;
    return std::nullopt;
  };
  ASSERT_OK(s.cache->Warm({NameOf("a")}));
  EXPECT_LT(others, 1300);
  EXPECT_EQ(s.cache->Status(kBucket, "a").at(0).disk_bytes, 1000U);
}

TEST(Inspect, PurgeFreesAPrefixAndNothingElse) {
  Scenario s;
  ReadObjects(s, 9, 3);
  const PurgeReport purged = s.cache->Purge(kBucket, "1");
  EXPECT_EQ(purged.objects, 2U);
  EXPECT_EQ(purged.bytes, 512_KiB);
  EXPECT_EQ(s.disk->DataBytes(), 256_KiB);
  EXPECT_EQ(s.cache->Stats().ram_bytes, 256_KiB);
  EXPECT_TRUE(ReadFetches(s, "10", 0, 256_KiB, 256_KiB));
  EXPECT_EQ(s.cache->TopPrefixes(5).at(0).reads, 4U);
}

}  // namespace
}  // namespace ebbcache::testing
