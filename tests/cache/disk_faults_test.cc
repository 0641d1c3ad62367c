// What damage, crashes and a failing disk cost.
#include "cache/story.h"
#include "store/index_rows.h"

namespace ebbcache::testing {
namespace {

using Call = FakeDisk::Call;

void FailCalls(Scenario& s, Call failing, ErrorCode code) {
  s.disk->before_call = [=](Call call) {
    return call == failing ? std::optional(code) : std::nullopt;
  };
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

TEST(Damage, HolesAreNeverServedAfterARestart) {
  for (const bool killed : {false, true}) {
    Scenario s;
    s.origin->Put("a", PatternBytes(1_MiB));
    ASSERT_TRUE(ReadsRight(s, "a", 64_KiB, 16_KiB));
    killed ? s.Kill() : s.Stop();
    s.Start();
    EXPECT_TRUE(ReadFetches(s, "a", 0, 1_MiB, 1_MiB - 16_KiB));
  }
}

TEST(Damage, OneObjectsRowsAndFileCannotVouchForAnother) {
  Scenario s({.ram_bytes = 0, .rental = "breakeven"});
  ReadObjects(s, 0, 2);
  s.Stop();
  std::swap(s.disk->files.at(1), s.disk->files.at(2));
  std::swap(s.disk->index.at(store::PutBlocks(1, 0, {}).key),
            s.disk->index.at(store::PutBlocks(2, 0, {}).key));
  s.Start();
  EXPECT_TRUE(ReadFetches(s, "0", 0, 256_KiB, 256_KiB));
}

TEST(Crash, JustAfterAWriteDoesNotBringTheOldVersionBack) {
  Scenario s({.trust = {{"*"}}});
  ReadObjects(s, 0, 1);
  s.origin->Put("0", PatternBytes(256_KiB, 9));
  s.cache->Invalidate(NameOf("0"));
  s.Kill();
  ASSERT_EQ(s.disk->DataBytes(), 256_KiB);
  s.Start();
  EXPECT_TRUE(ReadFetches(s, "0", 0, 256_KiB, 256_KiB));
}

TEST(Crash, BetweenWritingAndRecordingLeavesNoBytesInAFileThatStays) {
  Scenario s;
  s.origin->Put("a", PatternBytes(1_MiB));
  ASSERT_TRUE(ReadsRight(s, "a", 64_KiB, 16_KiB));
  FailCalls(s, Call::kWriteIndex, ErrorCode::kIo);
  ASSERT_TRUE(ReadsRight(s, "a", 0, 512_KiB));
  s.Kill();
  ASSERT_GT(s.disk->DataBytes(), 16_KiB);
  s.disk->before_call = nullptr;
  s.Start();
  EXPECT_EQ(s.disk->DataBytes(), 16_KiB);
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

TEST(BadDisk, RunningOutOfDescriptorsCostsNoCachedBlock) {
  Scenario s({.ram_bytes = 0});
  ReadObjects(s, 0, 1);
  FailCalls(s, Call::kRead, ErrorCode::kOverloaded);
  const std::uint64_t written = s.cache->Stats().disk_written_bytes;
  EXPECT_TRUE(ReadFetches(s, "0", 0, 256_KiB, 256_KiB));
  s.disk->before_call = nullptr;
  EXPECT_TRUE(ReadFetches(s, "0", 0, 256_KiB, 0));
  EXPECT_EQ(s.cache->Stats().disk_written_bytes, written);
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

}  // namespace
}  // namespace ebbcache::testing
