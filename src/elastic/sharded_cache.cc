// UntypedCache as shards, and the thread that maintains them.
#include <fmt/core.h>
#include <malloc.h>

#include <algorithm>
#include <cmath>
#include <condition_variable>
#include <thread>

#include "base/thread_pool.h"
#include "ebbcache/detail/untyped_cache.h"
#include "elastic/hit_counter.h"
#include "elastic/shard.h"

namespace ebbcache::elastic {
namespace {

constexpr auto kMaintenancePeriod = std::chrono::milliseconds(50);
constexpr std::size_t kMaxShards = 64;

std::size_t Cores() { return std::max(1U, std::thread::hardware_concurrency()); }

std::size_t ShardCount(const ElasticOptions& options) {
  if (options.shards != 0) return options.shards;
  return std::clamp<std::size_t>(options.capacity / 64_MiB, 1, std::min(Cores(), 16UL));
}

Result<void> CheckPrices(Rent rent, double miss_cost_factor) {
  if (!std::isfinite(rent.usd_per_gib_hour) || rent.usd_per_gib_hour < 0) {
    return Error{ErrorCode::kInvalidArgument,
                 fmt::format("the rent must be 0 or more, not {}", rent.usd_per_gib_hour)};
  }
  if (!std::isnormal(miss_cost_factor) || miss_cost_factor < 0) {
    return Error{ErrorCode::kInvalidArgument,
                 fmt::format("the miss cost factor must be above 0, not {}", miss_cost_factor)};
  }
  return {};
}

class ShardedCache final : public UntypedCache {
 public:
  ShardedCache(const ElasticOptions& options, const ItemType& type,
               std::function<void()> after_maintenance)
      : type_(type),
        shard_count_(ShardCount(options)),
        clock_(options.clock ? options.clock : SystemClock()),
        trim_heap_(options.trim_heap),
        after_maintenance_(std::move(after_maintenance)) {}

  Result<void> Start(const ElasticOptions& options) {
    const std::uint64_t share = options.capacity / shard_count_;
    policy::TierOptions policies{.capacity = share,
                                 .rent = options.rent,
                                 .rental = options.rental,
                                 .eviction = options.eviction};
    policies.learner.history_bytes = kFirstHistoryBytes;
    if (options.background) {
      policies.learner.post = [this](std::function<void()> job) { trainer_.Post(std::move(job)); };
    }
    const ShardOptions shard{.type = type_,
                             .clock = clock_.get(),
                             .exact_time = options.clock != nullptr || !options.background,
                             .history_bytes_per_entry = options.history_bytes_per_entry.value_or(8),
                             .buffers = std::bit_ceil(std::min(Cores(), 16UL)),
                             .capacity = share,
                             .rent = options.rent};
    for (; shards_.size() < shard_count_; ++policies.seed) {
      Result<policy::Tier> tier = policy::Tier::Create(policies);
      EBB_TRY(tier);
      if (!options.model.empty()) EBB_TRY(tier->LoadModel(options.model));
      shards_.push_back(std::make_unique<Shard>(shard, std::move(*tier)));
    }
    if (options.background) {
      maintainer_ = std::jthread([this](const std::stop_token& stop) { MaintainUntil(stop); });
    }
    return {};
  }

  void* Lookup(KeyRef key) override {
    void* item = Route(key).Lookup(key);
    if (item != nullptr) hits_.Increment();
    return item;
  }
  void* Insert(KeyRef key, const NewItem& item, bool must_fit) override {
    return Route(key).Insert(key, item, must_fit);
  }
  Result<void*> Load(KeyRef key, const std::function<Result<NewItem>()>& load) override {
    return Route(key).Load(key, load);
  }
  bool Erase(KeyRef key) override { return Route(key).Erase(key); }
  void Clear(bool pinned_too) override {
    for (const auto& shard : shards_) shard->Clear(pinned_too);
  }

  void Pin(void* item) override { Entry::Of(item).Pin(); }
  bool Release(void* item, bool erase_if_last) override {
    return (erase_if_last || !Entry::Of(item).TryUnpin()) && ReleaseLocked(item, erase_if_last);
  }

  void ForEach(const std::function<void(const void*)>& visit) override {
    for (const auto& shard : shards_) shard->ForEach(visit);
  }
  std::uint64_t PinnedBytes() override {
    std::uint64_t bytes = 0;
    for (const auto& shard : shards_) bytes += shard->PinnedBytes();
    return bytes;
  }

  void SetCapacity(std::uint64_t capacity) override {
    for (const auto& shard : shards_) shard->SetCapacity(capacity / shard_count_);
  }
  Result<void> SetPrices(Rent rent, double miss_cost_factor) override {
    EBB_TRY(CheckPrices(rent, miss_cost_factor));
    for (const auto& shard : shards_) shard->SetPrices(rent, miss_cost_factor);
    return {};
  }
  ElasticStats Stats() override {
    ElasticStats stats{.hits = hits_.Sum()};
    for (const auto& shard : shards_) shard->AddTo(stats);
    return stats;
  }

  void Maintain() override {
    for (const auto& shard : shards_) shard->Maintain();
    if (trim_heap_) TrimHeapIfShrunk();
    if (after_maintenance_) after_maintenance_();
  }

 private:
  // Spreads the key's hash, and picks its shard by bits that the index does not use.
  Shard& Route(KeyRef& key) {
    key.hash = Spread(key.hash);
    return *shards_[((key.hash >> 40U) * shard_count_) >> 24U];
  }

  [[gnu::noinline]] bool ReleaseLocked(void* item, bool erase_if_last) {
    KeyRef key{type_.hash(item), nullptr};
    return Route(key).Release(Entry::Of(item), erase_if_last);
  }

  void TrimHeapIfShrunk() {
    const ElasticStats stats = Stats();
    const std::uint64_t bytes = stats.bytes + stats.entries * 32;  // With the tier's own.
    const std::lock_guard lock(trim_mutex_);
    peak_bytes_ = std::max(peak_bytes_, bytes);
    if (peak_bytes_ - bytes < std::max(peak_bytes_ / 8, 8_MiB)) return;
    peak_bytes_ = bytes;
#ifdef __GLIBC__
    malloc_trim(0);
#endif
  }

  void MaintainUntil(const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any stopping;
    const auto stopped = [&] { return stop.stop_requested(); };
    while (!stopping.wait_for(lock, stop, kMaintenancePeriod, stopped)) Maintain();
  }

  const ItemType type_;
  const std::size_t shard_count_;
  const std::shared_ptr<Clock> clock_;
  const bool trim_heap_;
  const std::function<void()> after_maintenance_;
  ThreadPool trainer_{1};
  std::vector<std::unique_ptr<Shard>> shards_;
  HitCounter hits_;
  std::mutex trim_mutex_;
  std::uint64_t peak_bytes_ = 0;  // Since the heap was last trimmed.
  std::jthread maintainer_;
};

}  // namespace

Result<std::unique_ptr<UntypedCache>> UntypedCache::Create(
    const ElasticOptions& options, const ItemType& type, std::function<void()> after_maintenance) {
  EBB_TRY(CheckPrices(options.rent, 1));
  if (options.shards > kMaxShards) {
    return Error{ErrorCode::kInvalidArgument,
                 fmt::format("a cache has at most {} shards, not {}", kMaxShards, options.shards)};
  }
  auto cache = std::make_unique<ShardedCache>(options, type, std::move(after_maintenance));
  EBB_TRY(cache->Start(options));
  return std::unique_ptr<UntypedCache>(std::move(cache));
}

}  // namespace ebbcache::elastic
