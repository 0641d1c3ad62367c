#include <deque>

#include "cache/story.h"

namespace ebbcache::testing {
namespace {

TEST(ReadPath, ColdReadIsOneGetAndItsRepeatNone) {
  Scenario s;
  s.origin->Put("a", PatternBytes(4_MiB));
  ASSERT_OK(s.Open("a"));
  s.origin->TakeCounts();

  EXPECT_TRUE(ReadsRight(s, "a", 20'000, 100'000));
  const FakeOrigin::Counts cold = s.origin->TakeCounts();
  EXPECT_EQ(cold.gets + cold.heads, 1U);
  EXPECT_EQ(cold.bytes, 7 * 16_KiB);
  EXPECT_TRUE(ReadsRight(s, "a", 20'000, 100'000));
  EXPECT_EQ(Requests(s), 0U);
  EXPECT_EQ(s.disk->DataBytes(), 7 * 16_KiB);
}

TEST(ReadPath, FirstReadOfAnUnknownObjectNeedsNoHead) {
  Scenario s;
  s.origin->Put("a", PatternBytes(1_MiB));
  EXPECT_TRUE(ReadsRight(s, "a", 20'000, 100));
  EXPECT_EQ(Requests(s), 1U);
}

TEST(ReadPath, ShiftedBoundariesFetchNothing) {
  Scenario s;
  s.origin->Put("a", PatternBytes(8_MiB));
  ASSERT_TRUE(ReadsRight(s, "a", 3_MiB, 5_MiB));  // As long as a footer gets.
  EXPECT_TRUE(ReadFetches(s, "a", 3_MiB + 1, 12'345, 0));
  EXPECT_TRUE(ReadFetches(s, "a", 7_MiB - 8, 1_MiB, 0));
}

TEST(ReadPath, OnlyMissingBlocksAreFetchedAndNeighboursShareAGet) {
  Scenario s;
  s.origin->Put("a", PatternBytes(1_MiB));
  ASSERT_TRUE(ReadsRight(s, "a", 64_KiB, 16_KiB));
  s.origin->TakeCounts();
  EXPECT_TRUE(ReadsRight(s, "a", 0, 1_MiB));
  const FakeOrigin::Counts counts = s.origin->TakeCounts();
  EXPECT_EQ(counts.gets, 2U);
  EXPECT_EQ(counts.bytes, 1_MiB - 16_KiB);
}

TEST(ReadPath, TailReadBringsTheLikelyFooterAndOnlyWhatIsReadReachesTheDisk) {
  Scenario s;
  s.origin->Put("a", PatternBytes(2_MiB));
  s.List();
  EXPECT_TRUE(ReadFetches(s, "a", 2_MiB - 16_KiB, 16_KiB, 256_KiB));
  EXPECT_EQ(s.disk->DataBytes(), 16_KiB);
  EXPECT_TRUE(ReadFetches(s, "a", 2_MiB - 128_KiB, 128_KiB, 0));
  EXPECT_EQ(s.disk->DataBytes(), 128_KiB);
}

TEST(ReadPath, ManyReadersOfOneColdRangeShareOneGetEvenIfTheFirstLeaves) {
  for (const std::uint64_t ram : {0_MiB, 64_MiB}) {
    Scenario s({.disk_bytes = 1_MiB, .ram_bytes = ram});
    s.origin->Put("a", PatternBytes(4_MiB));
    std::deque<Download> readers;
    for (int i = 0; i < 64; ++i) readers.emplace_back(*s.cache, RangeOf("a", 100, 600_KiB));
    readers.pop_front();
    for (Download& reader : readers) EXPECT_TRUE(*s.Finish(reader) == s.Truth("a", 100, 600_KiB));
    EXPECT_EQ(s.origin->TakeCounts().bodies, 1U);
  }
}

TEST(ReadPath, ManyReadersOfOneColdRangeShareOneGetThoughItIsEvictedUnderThem) {
  Scenario s({.disk_bytes = 1_MiB, .ram_bytes = 512_KiB});
  s.origin->Put("a", PatternBytes(4_MiB));
  std::deque<Download> readers;
  for (int i = 0; i < 64; ++i) readers.emplace_back(*s.cache, RangeOf("a", 100, 600_KiB));
  s.executor->RunAll();
  for (int i = 0; i < 8; ++i) {
    for (Download& reader : readers) reader.Take(50_KiB);
    s.origin->Put(std::to_string(i), PatternBytes(256_KiB, i));
    ASSERT_TRUE(ReadsRight(s, std::to_string(i), 0, 256_KiB));
  }
  ASSERT_TRUE(s.cache->Status(kBucket, "a").empty());
  for (Download& reader : readers) EXPECT_TRUE(*s.Finish(reader) == s.Truth("a", 100, 600_KiB));
  EXPECT_EQ(s.origin->TakeCounts().bodies, 1U + 8);
}

TEST(ReadPath, ReaderInMidFileIsToldOfADeleteOrARevocation) {
  for (const ErrorCode code : {ErrorCode::kNotFound, ErrorCode::kAccessDenied}) {
    Scenario s;
    s.origin->Put("a", PatternBytes(2_MiB));
    ASSERT_OK(s.Open("a"));
    ASSERT_TRUE(ReadsRight(s, "a", 0, 1000));
    code == ErrorCode::kNotFound ? s.origin->Delete("a") : s.origin->Forbid("a");
    EXPECT_TRUE(Fails(s.Get("a", 1_MiB, 1000), code));
    EXPECT_TRUE(Fails(s.Get("a", 0, 1000), code));
  }
}

TEST(ReadPath, FirstByteGoesOutBeforeTheFillEnds) {
  Scenario s;
  s.origin->Put("a", PatternBytes(2_MiB));
  Download download(*s.cache, RangeOf("a", 0, 2_MiB));
  while (download.body.empty() && s.executor->RunOne()) download.Take();
  EXPECT_FALSE(download.body.empty());
  EXPECT_LT(s.origin->TakeCounts().bytes, 1_MiB);
  EXPECT_EQ(s.cache->Stats().ram_bytes, 0U);
}

TEST(ReadPath, LargeReadRunsInParallelPartsAndBoundedMemory) {
  Scenario s({.disk_bytes = 0, .ram_bytes = 0, .in_flight_bytes = 32_MiB});
  s.origin->Put("a", PatternBytes(48_MiB));
  ASSERT_OK(s.Open("a"));
  Download download(*s.cache, RangeOf("a", 0, 48_MiB));
  s.executor->RunAll();
  EXPECT_EQ(s.origin->TakeCounts().gets, 4U);  // It has not read a byte yet.
  while (!download.Take(1_MiB)) {
    s.executor->RunAll();
    ASSERT_LE(s.cache->Stats().in_flight_bytes, 20_MiB);
  }
  EXPECT_TRUE(download.body == s.Truth("a"));
  EXPECT_EQ(s.origin->TakeCounts().gets, 8U);
}

TEST(ReadPath, SlowReadersStayWithinTheBudgetAndCannotStarveOthers) {
  Scenario s({.disk_bytes = 0, .ram_bytes = 0, .in_flight_bytes = 16_MiB});
  s.origin->Put("a", PatternBytes(8_MiB));
  std::deque<Download> slow;
  for (int i = 0; i < 200; ++i) {
    slow.emplace_back(*s.cache, RangeOf("a", 0, 8_MiB));
    s.executor->RunAll();
    slow.back().Take(10);
    ASSERT_LE(s.cache->Stats().in_flight_bytes, 16_MiB + 256_KiB);
  }
  s.Advance(2s);
  EXPECT_TRUE(ReadsRight(s, "a", 5_MiB, 1_MiB));
  EXPECT_TRUE(*s.Finish(slow.front()) == s.Truth("a"));
}

TEST(ReadPath, RangesFollowS3) {
  Scenario s;
  s.origin->Put("ten", "0123456789");
  s.origin->Put("empty", "");
  for (int round = 0; round < 2; ++round) {  // Cold, then warm.
    EXPECT_TRUE(Fails(s.Get("ten", 100, 100), ErrorCode::kInvalidRange));
    EXPECT_EQ(*s.Get("ten", 1, 1), "1");
    EXPECT_EQ(*s.Get("ten", 0, 101), "0123456789");
    EXPECT_EQ(*s.Get({.key = "ten", .range = Range::Last(2)}), "89");
    EXPECT_EQ(*s.Get({.key = "ten", .range = Range::Last(15)}), "0123456789");
    EXPECT_TRUE(Fails(s.Get({.key = "ten", .range = Range::Last(0)}), ErrorCode::kInvalidRange));
    EXPECT_EQ(*s.Get({.key = "empty"}), "");
    EXPECT_EQ(*s.Get({.key = "empty", .range = Range::Last(5)}), "");
    EXPECT_TRUE(Fails(s.Get("empty", 0, Range::kToEnd), ErrorCode::kInvalidRange));
    EXPECT_TRUE(Fails(s.Get("missing", 100, 100), ErrorCode::kNotFound));
  }
}

TEST(ReadPath, EtagConditionsOverrideTheirDateTwins) {
  Scenario s;
  const std::string etag = s.origin->Put("a", "bytes");
  const auto before = FakeOrigin::kDate - 1s;
  const auto not_modified = [&](ReadRequest request) {
    request.bucket = kBucket;
    Download download(*s.cache, request);
    return s.Finish(download).ok() && download.not_modified;
  };
  EXPECT_TRUE(not_modified({.key = "a", .if_none_match = etag, .if_modified_since = before}));
  EXPECT_EQ(s.origin->TakeCounts().bytes, 0U);
  EXPECT_TRUE(not_modified({.key = "a", .if_modified_since = FakeOrigin::kDate}));
  EXPECT_FALSE(
      not_modified({.key = "a", .if_none_match = "x", .if_modified_since = FakeOrigin::kDate}));
  EXPECT_OK(s.Get({.key = "a", .if_match = "\"x\", v1", .if_unmodified_since = before}));
  EXPECT_TRUE(Fails(s.Get({.key = "a", .if_match = "x"}), ErrorCode::kPreconditionFailed));
  EXPECT_TRUE(
      Fails(s.Get({.key = "a", .if_unmodified_since = before}), ErrorCode::kPreconditionFailed));
}

TEST(ReadPath, KeysAreNeverTreatedAsPaths) {
  const TempDir dir;
  Scenario s({.directory = dir.path(), .ram_bytes = 0});
  const std::vector<std::string> keys{
      "a", "a/", "a//b", "a/b", "a/../b", "b", std::string(1024, 'k')};
  std::uint64_t seed = 0;
  for (const std::string& key : keys) s.origin->Put(key, PatternBytes(100, ++seed));
  for (const std::string& key : keys) EXPECT_TRUE(ReadFetches(s, key, 0, 100, 100));
  s.Restart();
  for (const std::string& key : keys) EXPECT_TRUE(ReadFetches(s, key, 0, 100, 0));
}

TEST(ReadPath, ObjectWithNoEtagIsPassedThroughInOneGet) {
  Scenario s;
  s.origin->faults.no_etag = true;
  s.origin->Put("a", PatternBytes(9_MiB));
  EXPECT_TRUE(ReadsRight(s, "a", 0, 9_MiB));
  s.origin->Put("a", PatternBytes(9_MiB, 2));
  s.origin->TakeCounts();

  Download download(*s.cache, RangeOf("a", 0, 9_MiB));
  s.executor->RunAll();
  EXPECT_LT(s.origin->TakeCounts().bytes, 1_MiB);  // It waits for the reader.
  EXPECT_TRUE(*s.Finish(download) == s.Truth("a"));
  EXPECT_EQ(Requests(s), 0U);
  EXPECT_EQ(s.cache->Stats().ram_bytes + s.disk->DataBytes(), 0U);
}

TEST(BadOrigin, NothingThatItGetsWrongIsServedWholeOrCached) {
  for (const FakeOrigin::Faults faults :
       std::initializer_list<FakeOrigin::Faults>{{.down = true},
                                                 {.shifts_range = true},
                                                 {.short_body = true},
                                                 {.long_body = true},
                                                 {.resets = true}}) {
    for (const int known : {0, 1, 2}) {  // Unknown, opened, or passed through.
      Scenario s;
      s.origin->Put("a", PatternBytes(1_MiB));
      s.origin->faults.no_etag = known == 2;
      if (known > 0) std::ignore = s.Open("a");
      s.origin->faults = faults;
      s.origin->faults.no_etag = known == 2;
      Download download(*s.cache, RangeOf("a", 32_KiB, 512_KiB));
      EXPECT_FALSE(s.Finish(download).ok());
      EXPECT_LT(download.body.size(), 512_KiB);
      EXPECT_TRUE(download.body == s.Truth("a", 32_KiB, download.body.size()));
      s.Advance();
      EXPECT_EQ(s.cache->Stats().ram_bytes + s.disk->DataBytes(), 0U);
      s.origin->faults = {};
      EXPECT_TRUE(ReadsRight(s, "a", 32_KiB, 512_KiB));
    }
  }
}

TEST(BadOrigin, TrustedHitsGoOnWhileItIsDown) {
  Scenario s({.trust = {{"bucket/*"}}});
  s.origin->Put("a", PatternBytes(1_MiB));
  ASSERT_TRUE(ReadsRight(s, "a", 0, 1_MiB));
  s.origin->faults.down = true;
  s.Advance(48h);
  EXPECT_OK(s.Open("a"));
  EXPECT_TRUE(ReadsRight(s, "a", 0, 1_MiB));
}

TEST(Library, ReadStopsAtTheEndAsAFileDoes) {
  Scenario s;
  s.origin->Put("ten", "0123456789");
  std::string out(8, '.');
  EXPECT_EQ(*s.cache->Read(NameOf("ten"), 6, Writable(out)), 4U);
  EXPECT_EQ(out, "6789....");
  EXPECT_EQ(*s.cache->Read(NameOf("ten"), 10, Writable(out)), 0U);
  EXPECT_TRUE(Fails(s.cache->Read(NameOf("none"), 0, Writable(out)), ErrorCode::kNotFound));
}

TEST(Library, BatchBridgesGapsOnlyWhereBytesAreCheap) {
  for (const auto& [prices, gets] : {std::pair("same-region", 1U), std::pair("internet", 3U)}) {
    Scenario s({.prices = *Prices::Named(prices)});
    s.origin->Put("a", PatternBytes(4_MiB));
    std::vector<std::string> outs(3, std::string(1000, '.'));
    const std::vector<RangeBuffer> batch{
        {1_MiB, Writable(outs[0])}, {5, Writable(outs[1])}, {500_KiB, Writable(outs[2])}};
    ASSERT_OK(s.cache->ReadBatch(NameOf("a"), batch));
    for (int i = 0; i < 3; ++i) EXPECT_TRUE(outs[i] == s.Truth("a", batch[i].offset, 1000));
    EXPECT_EQ(s.origin->TakeCounts().gets, gets);
    s.Advance();
    EXPECT_EQ(s.disk->DataBytes(), 3 * 16_KiB);

    const RangeBuffer past{4_MiB - 1, Writable(outs[0])};
    EXPECT_TRUE(Fails(s.cache->ReadBatch(NameOf("a"), {&past, 1}), ErrorCode::kInvalidRange));
  }
}

TEST(Library, ClosingCancelsWhatIsUnderWay) {
  Scenario s;
  s.origin->Put("a", PatternBytes(1_MiB));
  std::string out(1_MiB, '.');
  std::optional<Result<std::size_t>> outcome;
  s.cache->Read(NameOf("a"), 0, Writable(out),
                [&](const Result<std::size_t>& read) { outcome = read; });
  s.Stop();
  ASSERT_TRUE(outcome);
  EXPECT_TRUE(Fails(*outcome, ErrorCode::kCancelled));
}

TEST(Library, BillCountsEveryRequestAndTheRent) {
  Scenario s({.prices = *Prices::Named("cross-region"), .rental = "breakeven"});
  s.origin->Put("a", PatternBytes(1_MiB));
  ASSERT_OK(s.Open("a"));
  for (int i = 0; i < 9; ++i) ASSERT_TRUE(ReadsRight(s, "a", 0, 512_KiB));
  s.Advance(10s);
  const CacheStats stats = s.cache->Stats();
  EXPECT_EQ(stats.hits, 8U);
  EXPECT_DOUBLE_EQ(stats.bill.requests.usd, 2 * 4e-7);
  EXPECT_DOUBLE_EQ(stats.bill.transfer.usd, 0.02 / 2048);
  EXPECT_DOUBLE_EQ(stats.bill.ram_rent.usd, 0.004445 / 2048 / 360);
  EXPECT_DOUBLE_EQ(stats.bill_uncached.total().usd, 10 * 4e-7 + 9 * 0.02 / 2048);
}

}  // namespace
}  // namespace ebbcache::testing
