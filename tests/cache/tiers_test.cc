#include <deque>

#include "cache/story.h"

namespace ebbcache::testing {
namespace {

using Call = FakeDisk::Call;

// Reads `count` objects of 256 KiB, named "0" and up, a second apart.
void ReadObjects(Scenario& s, int first, int count) {
  for (int i = first; i < first + count; ++i) {
    s.origin->Put(std::to_string(i), PatternBytes(256_KiB, i));
    ASSERT_TRUE(ReadsRight(s, std::to_string(i), 0, 256_KiB));
    s.Advance(1s);
  }
}

bool IsCached(Scenario& s, const std::string& key) {
  const std::vector<ObjectStatus> status = s.cache->Status(kBucket, key);
  return !status.empty() && status[0].name.key == key && status[0].cached_bytes == status[0].size;
}

void FailCalls(Scenario& s, Call failing, ErrorCode code) {
  s.disk->before_call = [=](Call call) {
    return call == failing ? std::optional(code) : std::nullopt;
  };
}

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

TEST(Damage, CostsOnlyTheBlocksThatItTouchedLiveOrStopped) {
  const std::vector<std::pair<std::function<void(FakeDisk&)>, std::uint64_t>> damages{
      {[](FakeDisk& disk) { FakeDisk::FlipBit(disk.files.begin()->second.at(20_KiB), 7); }, 16_KiB},
      {[](FakeDisk& disk) { disk.files.begin()->second.erase(40_KiB); }, 16_KiB},
      {[](FakeDisk& disk) {
         FakeDisk::File& file = disk.files.begin()->second;
         file.erase(file.find(128_KiB), file.end());
       },
       128_KiB},
      {[](FakeDisk& disk) { disk.files.clear(); }, 256_KiB}};
  for (const auto& [damage, lost] : damages) {
    for (const bool stopped : {false, true}) {
      Scenario s({.ram_bytes = 0});
      ReadObjects(s, 0, 1);
      if (stopped) s.Stop();
      damage(*s.disk);
      if (stopped) s.Start();
      EXPECT_TRUE(ReadFetches(s, "0", 0, 256_KiB, lost));
      EXPECT_TRUE(ReadFetches(s, "0", 0, 256_KiB, 0));
      EXPECT_EQ(s.disk->DataBytes(), 256_KiB);
    }
  }
}

TEST(Damage, LostOrUnreadableIndexLeavesNoOrphans) {
  const std::vector<std::function<void(Scenario&)>> damages{
      [](Scenario& s) { s.disk->index.clear(); },
      [](Scenario& s) { FailCalls(s, Call::kScanIndex, ErrorCode::kCorrupt); },
      [](Scenario& s) {
        for (auto& [key, value] : s.disk->index) value.pop_back();
        s.disk->index["junk"] = "junk";
      }};
  for (const auto& damage : damages) {
    Scenario s({.rental = "breakeven"});
    ReadObjects(s, 0, 2);
    s.Stop();
    damage(s);
    s.Start();
    EXPECT_TRUE(s.disk->files.empty());
    EXPECT_TRUE(s.disk->index.empty());
    EXPECT_TRUE(ReadFetches(s, "1", 0, 256_KiB, 256_KiB));
  }
}

TEST(Crash, AtEveryStepOfFillsEvictionsAndExpiriesLeavesRightBytesAndNoLeak) {
  for (int step = 0, reached = 0; reached >= step; ++step) {
    Scenario s(
        {.disk_bytes = 1_MiB, .ram_bytes = 0, .prices = {.disk_rent = {1}}, .rental = "ttl:4s"});
    reached = -1;
    s.disk->before_call = [&](Call) {
      s.disk->dead = ++reached == step;
      return std::nullopt;
    };
    ReadObjects(s, 0, 5);
    s.Advance(2s);
    s.Kill();
    s.disk->before_call = nullptr;
    std::mt19937_64 random(step);
    s.disk->CutPower(random);
    s.Start();
    for (int i = 0; i < 5; ++i) ASSERT_TRUE(ReadsRight(s, std::to_string(i), 0, 256_KiB)) << step;
    s.Advance(1min);
    ASSERT_TRUE(s.disk->files.empty()) << step;
  }
}

TEST(BadDisk, FullOrFailingItCostsMissesAndComesBackByItself) {
  for (const Call call : {Call::kWrite, Call::kWriteIndex, Call::kRead, Call::kStat}) {
    for (const ErrorCode code : {ErrorCode::kNoSpace, ErrorCode::kIo}) {
      Scenario s({.ram_bytes = 0});
      FailCalls(s, call, code);
      s.Restart();
      ReadObjects(s, 0, 3);
      EXPECT_TRUE(ReadsRight(s, "0", 0, 256_KiB));
      EXPECT_GT(s.cache->Stats().disk_errors, 0U);

      s.disk->before_call = nullptr;
      s.Advance(11s);
      ReadObjects(s, 3, 1);
      EXPECT_TRUE(s.cache->Stats().disk_healthy);
      s.Restart();
      EXPECT_TRUE(ReadFetches(s, "3", 0, 256_KiB, 0));
    }
  }
}

TEST(BadDisk, SmallerThanTheLimitItStillTakesNewBlocks) {
  Scenario s({.ram_bytes = 0});
  s.disk->before_call = [&](Call call) {
    const bool full = call == Call::kWrite && s.disk->DataBytes() >= 2_MiB;
    return full ? std::optional(ErrorCode::kNoSpace) : std::nullopt;
  };
  ReadObjects(s, 0, 14);
  EXPECT_TRUE(IsCached(s, "13"));
  EXPECT_FALSE(IsCached(s, "0"));
}

TEST(BadDisk, StalledReadIsFinishedFromTheOrigin) {
  Scenario s({.ram_bytes = 0});
  ReadObjects(s, 0, 2);
  Download download(*s.cache, RangeOf("0", 0, 256_KiB));
  s.disk->before_call = [&](Call) {  // The world goes on while this call hangs.
    s.disk->before_call = nullptr;
    download.Take();
    s.Advance(2s);
    EXPECT_FALSE(s.cache->Stats().disk_healthy);
    EXPECT_TRUE(*s.Finish(download) == s.Truth("0"));
    EXPECT_TRUE(ReadFetches(s, "1", 0, 256_KiB, 256_KiB));
    return std::nullopt;
  };
  s.executor->RunAll();
  EXPECT_TRUE(download.outcome);
  EXPECT_TRUE(ReadFetches(s, "1", 0, 256_KiB, 0));
}

TEST(BadDisk, StalledWriteHoldsNeitherReadersNorMuchMemory) {
  Scenario s({.ram_bytes = 0, .in_flight_bytes = 32_MiB});
  s.origin->Put("big", PatternBytes(40_MiB));
  bool stalled = false;
  s.disk->before_call = [&](Call) {
    s.disk->before_call = nullptr;
    stalled = true;
    s.Advance(2s);
    EXPECT_TRUE(ReadsRight(s, "big", 0, 40_MiB));
    EXPECT_LE(s.cache->Stats().in_flight_bytes, 10_MiB);
    return std::nullopt;
  };
  ReadObjects(s, 0, 2);
  EXPECT_TRUE(stalled);
  EXPECT_TRUE(IsCached(s, "1"));
}

TEST(Start, ReadsArePassedThroughWhileALargeIndexLoads) {
  Scenario s;
  ReadObjects(s, 0, 1);
  s.Stop();
  std::function<void()> load;
  s.executor->divert_next = &load;
  s.Start();
  EXPECT_TRUE(ReadFetches(s, "0", 0, 1000, 1000));
  load();
  EXPECT_TRUE(ReadFetches(s, "0", 0, 1000, 0));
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
