// Read-ahead and declarations, over Parquet files.
#include <random>

#include "cache/story.h"
#include "support/parquet_file.h"

namespace ebbcache::testing {
namespace {

class Table {
 public:
  Table(Scenario& s, int files, std::size_t row_groups, std::uint64_t chunk_bytes) : s_(s) {
    file_ = MakeParquetFile({.columns = NumberedColumns(40),
                             .row_groups = row_groups,
                             .chunk_bytes = [=](std::size_t, std::size_t) { return chunk_bytes; }});
    for (int i = 0; i < files; ++i) s.origin->Put(Key(i), file_.bytes);
    s.origin->Put("t/_SUCCESS", "done");
    s.List("t/");
  }

  static std::string Key(int file) { return "t/" + std::to_string(100 + file) + ".parquet"; }
  const ParquetFile& file() const { return file_; }

  void Read(int file, ByteRange range) {
    const std::uint64_t hits = s_.cache->Stats().hits;
    EXPECT_TRUE(ReadsRight(s_, Key(file), range.offset, range.length));
    waits += s_.cache->Stats().hits == hits ? 1 : 0;
    asked += ((range.end() + 16_KiB - 1) / 16_KiB - range.offset / 16_KiB) * 16_KiB;
  }
  void ReadFooter(int file) { Read(file, {file_.bytes.size() - 64_KiB, 64_KiB}); }
  void ReadGroup(int file, std::size_t group, std::initializer_list<std::size_t> columns) {
    for (const std::size_t column : columns) Read(file, file_.chunks[group][column]);
  }
  void Scan(int files, std::initializer_list<std::size_t> columns) {
    for (int file = 0; file < files; ++file) {
      ReadFooter(file);
      for (std::size_t group = 0; group < file_.chunks.size(); ++group)
        ReadGroup(file, group, columns);
    }
  }

  int waits = 0;            // Reads that had to wait for the origin.
  std::uint64_t asked = 0;  // In whole blocks.

 private:
  Scenario& s_;
  ParquetFile file_;
};

TEST(ReadAhead, ScanSoonStopsWaitingAndOnlyWhatItReadsReachesTheDisk) {
  Scenario s;
  Table table(s, 12, 4, 32_KiB);
  table.Scan(12, {1, 20, 33});
  EXPECT_LE(table.waits, 10);  // Of 156 reads.
  EXPECT_LE(s.disk->DataBytes(), table.asked);
  EXPECT_LT(s.origin->TakeCounts().gets, 12U * 13 / 2);
}

TEST(ReadAhead, SmallFilesOfAScanTakeOneGetEach) {
  Scenario s;
  Table table(s, 40, 1, 20_KiB);
  table.Scan(40, {1, 20});
  EXPECT_LE(s.origin->TakeCounts().gets, 40U + 10);
  EXPECT_TRUE(s.cache->Status(kBucket, "t/_").empty());
}

TEST(ReadAhead, WhereBytesAreBilledItFetchesLittleButTheColumns) {
  Scenario s({.prices = *Prices::Named("cross-region")});
  Table table(s, 12, 4, 32_KiB);
  table.Scan(12, {1, 20, 33});
  EXPECT_LE(table.waits, 10);  // Of 156 reads.
  EXPECT_LE(s.origin->TakeCounts().bytes, table.asked + 2 * 256_KiB);
}

TEST(ReadAhead, LearnsThatFootersAreShort) {
  Scenario s({.prices = *Prices::Named("cross-region")});
  Table table(s, 40, 1, 20_KiB);
  for (int file = 0; file < 40; ++file) table.ReadFooter(file);
  EXPECT_LE(s.origin->TakeCounts().bytes, table.asked + 2 * 256_KiB);
}

TEST(ReadAhead, GapsDoNotCrowdOutTheColumnsThatAreExpected) {
  Scenario s({.ram_bytes = 32_MiB});
  Table table(s, 24, 4, 32_KiB);
  table.Scan(24, {1, 8});
  EXPECT_GT(s.origin->TakeCounts().bytes, 32_MiB / 2);
  EXPECT_LE(s.cache->Stats().ram_bytes, 32_MiB / 4 + table.asked);
}

TEST(ReadAhead, WorksWhenRamIsAlreadyFull) {
  Scenario s({.ram_bytes = 16_MiB});
  s.origin->Put("filler", PatternBytes(16_MiB));
  ASSERT_TRUE(ReadsRight(s, "filler", 0, 16_MiB));
  Table table(s, 40, 1, 20_KiB);
  table.Scan(40, {1, 20});
  EXPECT_LE(table.waits, 10);
}

TEST(ReadAhead, SelectiveAndRandomReadersFetchAtMostTwiceWhatTheyAsk) {
  std::mt19937_64 random(1);
  const std::vector<std::function<void(Table&, int)>> readers{
      [](Table& table, int file) { table.ReadGroup(file, 2, {1, 20}); },
      [](Table& table, int file) { table.ReadGroup(file, 0, {1, 20}); },
      [&](Table& table, int file) {
        for (std::size_t group = 0; group < 4; ++group)
          table.ReadGroup(file, group, {random() % 40});
      },
      [&](Table& table, int) {
        for (int i = 0; i < 5; ++i)
          table.Read(static_cast<int>(random() % 12), {random() % 5_MiB, 9000});
      }};
  for (std::size_t i = 0; i < readers.size(); ++i) {
    Scenario s;
    Table table(s, 12, 4, 32_KiB);
    for (int file = 0; file < 12; ++file) {
      table.ReadFooter(file);
      readers[i](table, file);
    }
    EXPECT_LE(s.origin->TakeCounts().bytes, 2 * table.asked + 12 * 256_KiB) << "reader " << i;
  }
}

TEST(ReadAhead, AfterARestartAScanConfirmsTheFilesAheadOfIt) {
  Scenario s;
  Table table(s, 40, 1, 20_KiB);
  table.Scan(40, {1, 20});
  s.Restart();
  s.List("t/");
  s.origin->TakeCounts();
  table.Scan(10, {1, 20});
  const std::uint64_t early = s.origin->TakeCounts().heads;
  EXPECT_GT(early, 10U);
  EXPECT_LE(early, 20U);

  table.Scan(40, {1, 20});
  const FakeOrigin::Counts later = s.origin->TakeCounts();
  EXPECT_EQ(early + later.heads, 40U);
  EXPECT_EQ(later.gets, 0U);
}

TEST(ReadAhead, CanBeKeptWithinObjectsOrTurnedOff) {
  Scenario within({.read_ahead_across_objects = false});
  Table(within, 12, 4, 32_KiB).Scan(3, {1, 20});
  EXPECT_EQ(within.cache->Status(kBucket, "t/").size(), 3U);

  Scenario off({.read_ahead = false});
  Table table(off, 12, 4, 32_KiB);
  table.Scan(3, {1, 20});
  EXPECT_EQ(table.waits, 3 * 9);
}

TEST(ReadAhead, SequentialReaderOfAnyFormatGetsAhead) {
  Scenario s;
  s.origin->Put("log", PatternBytes(16_MiB));
  ASSERT_OK(s.Open("log"));
  for (std::uint64_t at = 0; at < 8_MiB; at += 64_KiB)
    ASSERT_TRUE(ReadsRight(s, "log", at, 64_KiB));
  EXPECT_LE(s.origin->TakeCounts().gets, 128U / 6);
  EXPECT_EQ(s.cache->Stats().hits, 128U - 3);
  EXPECT_EQ(s.disk->DataBytes(), 8_MiB);
}

TEST(ReadAhead, UnreadBytesAreEvictedFirstAndExpire) {
  Scenario s({.ram_bytes = 512_KiB, .rental = "breakeven"});
  s.origin->Put("old", PatternBytes(128_KiB));
  s.origin->Put("a", PatternBytes(1_MiB));
  ASSERT_TRUE(ReadsRight(s, "old", 0, 128_KiB));
  ASSERT_OK(s.Open("a"));
  ASSERT_TRUE(ReadFetches(s, "a", 1_MiB - 8, 8, 256_KiB));
  ASSERT_TRUE(ReadsRight(s, "a", 0, 256_KiB));
  EXPECT_EQ(s.cache->Status(kBucket, "old").at(0).ram_bytes, 128_KiB);
  s.Advance(30min);  // What was read has a copy on disk, and has long gone.
  EXPECT_EQ(s.cache->Stats().ram_bytes, 112_KiB);
  s.Advance(30min);
  EXPECT_EQ(s.cache->Stats().ram_bytes, 0U);
}

TEST(Warm, ColumnsThenCostNoByteAndTheDryRunSaidWhatItTook) {
  Scenario s({.prices = *Prices::Named("cross-region")});
  Table table(s, 1, 4, 32_KiB);
  const std::vector<std::string> names = NumberedColumns(40);
  const Declaration declaration{.name = NameOf(Table::Key(0)), .columns = {names[3], names[20]}};
  ASSERT_OK(s.cache->PlanWarm(declaration));
  EXPECT_LE(s.origin->TakeCounts().bytes, 256_KiB);
  const WarmReport plan = *s.cache->PlanWarm(declaration);
  ASSERT_OK(s.cache->Warm(declaration));
  const FakeOrigin::Counts counts = s.origin->TakeCounts();
  EXPECT_EQ(counts.gets, plan.requests);
  EXPECT_EQ(counts.bytes, plan.fetched_bytes);

  s.Restart();
  table.Scan(1, {3, 20});
  EXPECT_EQ(s.origin->TakeCounts().bytes, 0U);
  const std::vector<ColumnStatus> columns = s.cache->Columns(declaration.name);
  EXPECT_EQ(columns.at(3).cached_bytes, 128_KiB);
  EXPECT_EQ(columns.at(10).cached_bytes, 0U);
}

TEST(Warm, KeepsTheShortGapsThatReadersCross) {
  Scenario s;
  const Table table(s, 1, 1, 64_KiB);
  const std::vector<std::string> all = NumberedColumns(40);
  ASSERT_OK(s.cache->Warm({.name = NameOf(Table::Key(0)), .columns = {all[1], all[3], all[7]}}));
  s.Advance(24h);
  const ByteRange crossed = table.file().chunks[0][2];
  EXPECT_TRUE(ReadFetches(s, Table::Key(0), crossed.offset, crossed.length, 0));
  const ByteRange far = table.file().chunks[0][5];
  EXPECT_FALSE(ReadFetches(s, Table::Key(0), far.offset, far.length, 0));
}

TEST(Warm, NamesWhatIsWrongWithADeclaration) {
  Scenario s;
  const Table table(s, 1, 1, 1_KiB);
  const std::string column = NumberedColumns(40)[17];
  EXPECT_TRUE(Fails(s.cache->Warm({.name = NameOf(Table::Key(0)), .columns = {column + "x"}}),
                    ErrorCode::kInvalidArgument, column));
  EXPECT_TRUE(Fails(s.cache->Warm({.name = NameOf("t/_SUCCESS"), .columns = {column}}),
                    ErrorCode::kUnsupported, "Parquet"));
  EXPECT_TRUE(Fails(s.cache->Warm({NameOf("t/_SUCCESS"), {{100, 1}}}), ErrorCode::kInvalidRange));
}

TEST(Lease, OutlastsEvictionOverwriteAndPurgeAndRefusesUndeclaredRanges) {
  Scenario s({.disk_bytes = 2_MiB, .ram_bytes = 0});
  s.origin->Put("a", PatternBytes(4_MiB));
  const std::string expected = s.Truth("a", 1_MiB, 512_KiB);
  std::optional<Lease> lease = *s.cache->Declare({NameOf("a"), {{1_MiB, 512_KiB}}});

  ASSERT_TRUE(ReadsRight(s, "a", 0, 4_MiB));
  s.origin->Put("a", PatternBytes(4_MiB, 2));
  ASSERT_OK(s.Open("a"));
  ASSERT_TRUE(ReadsRight(s, "a", 0, 4_MiB));
  s.cache->Purge(kBucket, "");
  EXPECT_EQ(s.disk->DataBytes(), 512_KiB);

  std::string out(512_KiB, '.');
  ASSERT_OK(lease->Read(1_MiB, Writable(out)));
  EXPECT_TRUE(out == expected);
  EXPECT_TRUE(
      Fails(lease->Read(1_MiB + 1, Writable(out)), ErrorCode::kInvalidRange, "not declared"));
  lease.reset();
  s.Advance();
  EXPECT_TRUE(s.disk->files.empty());
}

TEST(Lease, DeclaringVerifiesWhatWasCachedAndRefusesWhatCannotFit) {
  Scenario s({.disk_bytes = 2_MiB});
  s.origin->Put("a", PatternBytes(1_MiB));
  s.origin->Put("b", PatternBytes(1_MiB, 2));
  ASSERT_TRUE(ReadsRight(s, "a", 0, 1_MiB));
  FakeDisk::FlipBit(s.disk->files.begin()->second.at(0), 0);

  const Result<Lease> lease = s.cache->Declare({NameOf("a")});
  ASSERT_OK(lease);
  EXPECT_EQ(*s.disk->files.begin()->second.at(0), s.Truth("a", 0, 4096));
  s.origin->TakeCounts();
  EXPECT_TRUE(Fails(s.cache->Declare({NameOf("b")}), ErrorCode::kNoSpace, "cannot pin"));
  EXPECT_EQ(s.origin->TakeCounts().gets, 0U);
}

}  // namespace
}  // namespace ebbcache::testing
