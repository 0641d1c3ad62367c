#include <gtest/gtest.h>
#include <rocksdb/db.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/table.h>
#include <rocksdb/write_buffer_manager.h>

#include <map>
#include <random>

#include "ebbcache/rocksdb_cache.h"
#include "support/expect.h"
#include "support/fake_clock.h"
#include "support/process_memory.h"

namespace ebbcache {
namespace {

using namespace std::chrono_literals;

void CountDeletion(const rocksdb::Slice&, void* deletions) { ++*static_cast<int*>(deletions); }

// Each story is told of LRUCache too, which shows that it is RocksDB's contract.
class CacheContract : public ::testing::TestWithParam<bool> {
 protected:
  rocksdb::Cache::Handle* Insert(const std::string& key, std::size_t charge) {
    rocksdb::Cache::Handle* handle = nullptr;
    status_ = cache_->Insert(key, &deletions_, charge, CountDeletion, &handle);
    return handle;
  }
  bool Has(const std::string& key) {
    rocksdb::Cache::Handle* handle = cache_->Lookup(key);
    if (handle != nullptr) cache_->Release(handle);
    return handle != nullptr;
  }

  int deletions_ = 0;
  rocksdb::Status status_;
  std::shared_ptr<rocksdb::Cache> cache_ =
      GetParam() ? rocksdb::NewLRUCache(1_MiB, 0)
                 : *RocksDbCache::Create({.elastic = {.capacity = 1_MiB, .rent = {0}}});
};
INSTANTIATE_TEST_SUITE_P(ElasticAndLru, CacheContract, ::testing::Bool());

TEST_P(CacheContract, ErasedEntryIsDeletedAtItsLastRelease) {
  for (const std::string& key : {std::string(), std::string(16, 'k'), std::string(99, 'k')}) {
    deletions_ = 0;
    auto* handle = Insert(key, 1000);
    EXPECT_EQ(cache_->Value(handle), &deletions_);
    EXPECT_EQ(cache_->GetCharge(handle), 1000U);
    EXPECT_EQ(cache_->GetDeleter(handle), &CountDeletion);
    EXPECT_TRUE(cache_->Ref(handle) && Has(key));
    cache_->Erase(key);
    EXPECT_FALSE(Has(key));
    EXPECT_NEAR(cache_->GetPinnedUsage(), cache_->GetUsage(handle), 200);
    EXPECT_FALSE(cache_->Release(handle));
    EXPECT_EQ(deletions_, 0);
    EXPECT_TRUE(cache_->Release(handle));
    EXPECT_EQ(deletions_, 1);
  }
}

TEST_P(CacheContract, ReleaseErasesOnlyIfItIsTheLast) {
  auto* handle = Insert("key", 1000);
  EXPECT_FALSE(cache_->Release(cache_->Lookup("key"), true));
  EXPECT_TRUE(Has("key"));
  EXPECT_TRUE(cache_->Release(handle, true));
  EXPECT_EQ(cache_->GetUsage(), 0U);
}

TEST_P(CacheContract, PinsFillTheCapacity) {
  auto* first = Insert("first", 700_KiB);
  EXPECT_TRUE(cache_->Insert("unpinned", &deletions_, 700_KiB, CountDeletion).ok());
  EXPECT_EQ(deletions_, 1);

  cache_->SetStrictCapacityLimit(true);
  EXPECT_EQ(Insert("refused", 700_KiB), nullptr);
  EXPECT_TRUE(status_.IsMemoryLimit());
  EXPECT_EQ(deletions_, 1);  // It is the caller's still.

  cache_->SetStrictCapacityLimit(false);
  auto* second = Insert("second", 700_KiB);
  EXPECT_GT(cache_->GetUsage(), 1400_KiB);
  cache_->Release(first);
  cache_->Release(second);
  EXPECT_LT(cache_->GetUsage(), 1_MiB);
}

TEST_P(CacheContract, WalksEntriesAndDeletesEachOnce) {
  auto* pinned = Insert("pinned", 1);
  cache_->Release(Insert("loose", 2));
  std::map<std::string, std::size_t> seen;
  cache_->ApplyToAllEntries([&](const rocksdb::Slice& key, void*, std::size_t charge,
                                rocksdb::Cache::DeleterFn) { seen[key.ToString()] = charge; },
                            {});
  EXPECT_EQ(seen, (std::map<std::string, std::size_t>{{"loose", 2}, {"pinned", 1}}));
  cache_->EraseUnRefEntries();
  EXPECT_TRUE(Has("pinned") && !Has("loose"));
  cache_->Release(pinned);
  cache_.reset();
  EXPECT_EQ(deletions_, 2);
}

class RealRocksDb : public ::testing::Test {
 protected:
  void Open(const std::shared_ptr<rocksdb::Cache>& cache, rocksdb::Options options = {}) {
    rocksdb::BlockBasedTableOptions table;
    table.block_cache = cache;
    table.cache_index_and_filter_blocks = true;
    table.pin_l0_filter_and_index_blocks_in_cache = true;
    table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
    options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
    options.create_if_missing = true;
    rocksdb::DB* db = nullptr;
    ASSERT_TRUE(rocksdb::DB::Open(options, directory_.path(), &db).ok());
    db_.reset(db);
  }
  void Put(int key, const std::string& value) {
    rocksdb::WriteOptions options;
    options.disableWAL = true;
    ASSERT_TRUE(db_->Put(options, std::to_string(key), value).ok());
  }
  std::string Get(int key) {
    std::string value;
    const rocksdb::Status status = db_->Get({}, std::to_string(key), &value);
    return status.ok() || status.IsNotFound() ? value : status.ToString();
  }

  testing::TempDir directory_;
  std::unique_ptr<rocksdb::DB> db_;
};

TEST_F(RealRocksDb, ReadsWhatItWroteThroughFlushesAndCompactions) {
  const auto cache = NewRocksDbCache(2_MiB);
  rocksdb::Options options;
  options.write_buffer_size = 512_KiB;
  options.write_buffer_manager = std::make_shared<rocksdb::WriteBufferManager>(0, cache);
  options.row_cache = NewRocksDbCache(256_KiB);
  Open(cache, options);
  std::map<int, std::string> model;
  std::mt19937 random(1);
  for (int step = 0; step < 20'000; ++step) {
    const int key = static_cast<int>(random() % 3000);
    if (step % 3 != 0) {
      ASSERT_EQ(Get(key), model[key]);
      continue;
    }
    Put(key, model[key] = std::string(random() % 2000, 'v') + std::to_string(step));
  }
  EXPECT_GT(cache->Stats().hits, 0U);
  EXPECT_GT(cache->Stats().evicted, 0U);
  std::map<std::string, std::string> report;
  ASSERT_TRUE(db_->GetMapProperty(rocksdb::DB::Properties::kBlockCacheEntryStats, &report));
  EXPECT_EQ(report["capacity"], std::to_string(2_MiB));
}

TEST_F(RealRocksDb, IdleBlocksGiveTheirPagesBack) {
  const auto clock = std::make_shared<testing::FakeClock>();
  const auto cache = *RocksDbCache::Create({
      .elastic = {.rental = "ttl:10m", .background = false, .trim_heap = false, .clock = clock},
  });
  Open(cache);
  const std::string value(3900, 'v');
  for (int key = 0; key < 8192; ++key) Put(key, value);
  ASSERT_TRUE(db_->Flush({}).ok());
  for (int key = 0; key < 8192; ++key) ASSERT_EQ(Get(key), value);
  EXPECT_GT(cache->GetUsage(), 32_MiB);

  clock->Advance(9min);
  for (int key = 0; key < 8192; key += 4) Get(key);
  clock->Advance(2min);
  const std::int64_t before = testing::AnonymousBytes();
  cache->Maintain();
  EXPECT_LT(cache->GetUsage(), 9_MiB);
  EXPECT_TRUE(testing::kSanitized || before - testing::AnonymousBytes() > std::int64_t{22_MiB});
  for (int key = 0; key < 8192; ++key) ASSERT_EQ(Get(key), value);
}

}  // namespace
}  // namespace ebbcache
