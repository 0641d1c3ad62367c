// What memory grows with, and what it does not.
#include <malloc.h>

#include "cache/index_journal.h"
#include "cache/story.h"
#include "store/index_rows.h"
#include "support/process_memory.h"

namespace ebbcache::testing {
namespace {

using cache::Catalog;

double HeapBytes() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd);
}

TEST(ManyObjects, IndexTakesAtMostThreeThousandthsOfTheBytesAnd400AnObject) {
  if (kSanitized) GTEST_SKIP() << "the allocator is the sanitizer's";
  constexpr FileId kObjects = 14'000;  // The hash tables have just doubled.
  Scenario s;
  s.Stop();
  std::vector<store::BlockRecord> blocks(10);
  for (std::uint32_t i = 0; i < blocks.size(); ++i) blocks[i].index = i;
  for (FileId id = 1; id <= kObjects; ++id) {
    std::string key = std::to_string(id);
    key.resize(64, 'k');
    for (const IndexChange& row : {store::PutObject(id, {NameOf(key), std::string(34, 'e'), 8_MiB}),
                                   store::PutBlocks(id, 0, blocks)}) {
      s.disk->index[row.key] = *row.value;
    }
    s.disk->files[id];
  }
  const double before = HeapBytes();
  s.Start();
  const CacheStats stats = s.cache->Stats();
  ASSERT_EQ(stats.disk_data_bytes, kObjects * 160_KiB);
  EXPECT_LE(HeapBytes() - before, 0.003 * stats.disk_data_bytes + 400 * kObjects);
}

TEST(ManyObjects, NamesWithNothingCachedAreForgottenPastALimit) {
  const CacheOptions options;
  Catalog catalog(options);
  for (std::size_t i = 0; i < Catalog::kMaxActive + 20'000; ++i) {
    catalog.Activate({kBucket, std::to_string(i)}, Instant(i * 1us));
  }
  EXPECT_LE(catalog.active().size(), Catalog::kMaxActive);
  EXPECT_EQ(catalog.Find({kBucket, "0"}), nullptr);
}

TEST(ManyObjects, ReadTimesOfObjectsThatHaveGoneDoNotPileUp) {
  const CacheOptions options;
  Catalog catalog(options);
  cache::IndexJournal journal(catalog);
  for (int i = 0; i < 5000; ++i) {
    const auto entry = catalog.Activate({kBucket, std::to_string(i)}, Instant());
    const cache::Version& version = catalog.AddVersion(entry, "v", 1);
    journal.NoteRead(version, 0);
    catalog.ForgetVersion(version.id);
  }
  EXPECT_TRUE(journal.Take(cache::IndexJournal::Reads::kSome).empty());
  EXPECT_FALSE(journal.has_reads());
}

}  // namespace
}  // namespace ebbcache::testing
