#include <fmt/core.h>
#include <rocksdb/version.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <mutex>
#include <string>
#include <string_view>

#include "base/check.h"
#include "ebbcache/detail/untyped_cache.h"
#include "ebbcache/rocksdb_cache.h"
#include "elastic/page_allocator.h"
#include "policy/costs.h"

static_assert(ROCKSDB_MAJOR == 7 && (ROCKSDB_MINOR == 8 || ROCKSDB_MINOR == 9),
              "rocksdb::Cache is another interface in this version of RocksDB");

namespace ebbcache {
namespace {

using rocksdb::Slice;
using rocksdb::Status;

class BlockAllocator final : public rocksdb::MemoryAllocator {
 public:
  const char* Name() const override { return "EbbcachePageAllocator"; }
  void* Allocate(std::size_t size) override { return heap_.Allocate(size); }
  void Deallocate(void* block) override { heap_.Free(block); }
  std::size_t UsableSize(void* block, std::size_t) const override { return heap_.SizeOf(block); }

  void ReleasePages() { heap_.ReleasePages(); }

 private:
  elastic::PageAllocator heap_;
};

// A block's key has 16 bytes, one too many for a std::string to hold in place.
class BlockKey {
 public:
  explicit BlockKey(std::string_view key) {
    if (key.size() == usual_.size()) {
      key.copy(usual_.data(), usual_.size());
    } else {
      other_ = std::make_unique<std::string>(key);
    }
  }

  std::string_view view() const {
    return other_ ? *other_ : std::string_view(usual_.data(), usual_.size());
  }

 private:
  std::array<char, 16> usual_{};
  std::unique_ptr<std::string> other_;
};

struct Block : rocksdb::Cache::Handle {
  void Delete() const {
    if (deleter != nullptr) deleter(key.view(), value);
  }

  BlockKey key;
  void* value;
  rocksdb::Cache::DeleterFn deleter;
  std::size_t charge;
};

// The books on a block count against the capacity, as they do in LRUCache.
constexpr std::size_t kMetadataCharge = sizeof(Block) + 50;
// Blocks are large, so they can afford to have eight keys remembered for each.
constexpr std::uint32_t kHistoryBytesPerBlock = 128;

const Block& BlockAt(const void* item) { return *static_cast<const Block*>(item); }
std::string_view KeyAt(const void* key) { return static_cast<const Slice*>(key)->ToStringView(); }
std::uint64_t HashKey(std::string_view key) { return std::hash<std::string_view>{}(key); }
elastic::KeyRef RefTo(const Slice& key) { return {HashKey(key.ToStringView()), &key}; }

constexpr elastic::ItemType kBlockType{
    .size = sizeof(Block),
    .alignment = alignof(Block),
    .hash = [](const void* item) { return HashKey(BlockAt(item).key.view()); },
    .has_key = [](const void* item,
                  const void* key) { return BlockAt(item).key.view() == KeyAt(key); },
    .same_key = [](const void* a, const void* b) { return KeyAt(a) == KeyAt(b); },
    .move = [](void* to, void* item) { new (to) Block(std::move(*static_cast<Block*>(item))); },
    .destroy =
        [](void* item) {
          BlockAt(item).Delete();
          BlockAt(item).~Block();
        },
};

// RocksDB tells a cache nothing of an entry's kind (data, index, filter, blob, ...), but gives each
// kind a deleter of its own. This numbers them as they appear. Thread-safe.
class Kinds {
 public:
  std::uint8_t Tag(rocksdb::Cache::DeleterFn deleter, rocksdb::Cache::Priority priority) {
    std::size_t kind = 0;
    for (; kind < deleters_.size(); ++kind) {
      rocksdb::Cache::DeleterFn known = deleters_[kind].load(std::memory_order_relaxed);
      if (known == nullptr && deleters_[kind].compare_exchange_strong(known, deleter)) break;
      if (known == deleter) break;
    }
    return static_cast<std::uint8_t>(kind + (priority == rocksdb::Cache::Priority::HIGH ? 8 : 0));
  }

 private:
  std::array<std::atomic<rocksdb::Cache::DeleterFn>, 7> deleters_{};  // Any more are one kind.
};

class ElasticBlockCache final : public RocksDbCache {
 public:
  ElasticBlockCache(const RocksDbCacheOptions& options, std::shared_ptr<BlockAllocator> allocator,
                    std::unique_ptr<elastic::UntypedCache> blocks)
      : RocksDbCache(std::move(allocator)),
        blocks_(std::move(blocks)),
        miss_cost_(options.miss_cost),
        policies_(fmt::format("    rental : {}\n    eviction : {}\n", options.elastic.rental,
                              options.elastic.eviction)),
        capacity_(options.elastic.capacity),
        strict_(options.strict_capacity_limit) {}

  using Cache::Insert;
  using Cache::Lookup;
  using Cache::Release;

  const char* Name() const override { return "EbbcacheElasticCache"; }
  std::string GetPrintableOptions() const override {
    return fmt::format("    capacity : {}\n{}", GetCapacity(), policies_);
  }

  Status Insert(const Slice& key, void* value, std::size_t charge, DeleterFn deleter,
                Handle** handle, Priority priority) override {
    Block block{{}, BlockKey(key.ToStringView()), value, deleter, charge};
    const EntryCost cost{
        .size = charge + kMetadataCharge,
        .miss_cost = miss_cost_ ? *miss_cost_ : policy::DiskReadCost(Prices{}, charge),
        .operation = kinds_.Tag(deleter, priority)};
    void* item = blocks_->Insert(RefTo(key), {&block, cost}, handle == nullptr || strict_);
    if (handle != nullptr) {
      *handle = static_cast<Block*>(item);
      return item != nullptr ? Status::OK() : Status::MemoryLimit("The block cache is full.");
    }
    if (item != nullptr) {
      blocks_->Release(item, false);
    } else {
      block.Delete();  // As if it were evicted at once.
    }
    return Status::OK();
  }

  Handle* Lookup(const Slice& key, rocksdb::Statistics*) override {
    return static_cast<Block*>(blocks_->Lookup(RefTo(key)));
  }
  bool Ref(Handle* handle) override {
    blocks_->Pin(BlockOf(handle));
    return true;
  }
  bool Release(Handle* handle, bool erase_if_last_ref) override {
    return handle != nullptr && blocks_->Release(BlockOf(handle), erase_if_last_ref);
  }
  void Erase(const Slice& key) override { blocks_->Erase(RefTo(key)); }
  void EraseUnRefEntries() override { blocks_->Clear(/*pinned_too=*/false); }

  void* Value(Handle* handle) override { return BlockOf(handle)->value; }
  std::size_t GetCharge(Handle* handle) const override { return BlockOf(handle)->charge; }
  std::size_t GetUsage(Handle* handle) const override {
    return GetCharge(handle) + kMetadataCharge;
  }
  DeleterFn GetDeleter(Handle* handle) const override { return BlockOf(handle)->deleter; }

  std::uint64_t NewId() override { return ++last_id_; }
  void SetCapacity(std::size_t capacity) override {
    const std::lock_guard lock(capacity_mutex_);
    capacity_ = capacity;
    blocks_->SetCapacity(capacity);
  }
  std::size_t GetCapacity() const override { return capacity_; }
  void SetStrictCapacityLimit(bool strict) override { strict_ = strict; }
  bool HasStrictCapacityLimit() const override { return strict_; }

  std::size_t GetUsage() const override { return blocks_->Stats().bytes; }
  std::size_t GetOccupancyCount() const override { return blocks_->Stats().entries; }
  std::size_t GetPinnedUsage() const override { return blocks_->PinnedBytes(); }
  void ApplyToAllEntries(
      const std::function<void(const Slice&, void*, std::size_t, DeleterFn)>& callback,
      const ApplyToAllEntriesOptions&) override {
    blocks_->ForEach([&](const void* item) {
      const Block& block = BlockAt(item);
      callback(block.key.view(), block.value, block.charge, block.deleter);
    });
  }

  Result<void> SetPrices(Rent rent, double miss_cost_factor) override {
    return blocks_->SetPrices(rent, miss_cost_factor);
  }
  ElasticStats Stats() override { return blocks_->Stats(); }
  void Maintain() override { blocks_->Maintain(); }

 private:
  static Block* BlockOf(Handle* handle) { return static_cast<Block*>(handle); }

  const std::unique_ptr<elastic::UntypedCache> blocks_;
  const std::optional<Money> miss_cost_;
  const std::string policies_;
  Kinds kinds_;
  std::mutex capacity_mutex_;
  std::atomic<std::size_t> capacity_;
  std::atomic<bool> strict_;
  std::atomic<std::uint64_t> last_id_ = 0;
};

}  // namespace

Result<std::shared_ptr<RocksDbCache>> RocksDbCache::Create(const RocksDbCacheOptions& options) {
  if (const double usd = options.miss_cost.value_or(Money{}).usd; !std::isfinite(usd) || usd < 0) {
    return Error{ErrorCode::kInvalidArgument,
                 fmt::format("the miss cost must be 0 or more, not {}", usd)};
  }
  auto allocator = std::make_shared<BlockAllocator>();
  ElasticOptions elastic = options.elastic;
  if (!elastic.history_bytes_per_entry) elastic.history_bytes_per_entry = kHistoryBytesPerBlock;
  auto blocks = elastic::UntypedCache::Create(elastic, kBlockType,
                                              [allocator] { allocator->ReleasePages(); });
  EBB_TRY(blocks);
  return std::make_shared<ElasticBlockCache>(options, std::move(allocator), std::move(*blocks));
}

std::shared_ptr<RocksDbCache> NewRocksDbCache(std::uint64_t capacity) {
  return *RocksDbCache::Create({.elastic = {.capacity = capacity}});
}

}  // namespace ebbcache
