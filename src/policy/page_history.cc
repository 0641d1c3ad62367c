#include "policy/page_history.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace ebbcache::policy {
namespace {

constexpr unsigned kFirstBucketBits = 10;
constexpr std::size_t kMostBuckets = 1U << 26U;  // Leaves 12 bits of a tag to tell pages apart.
constexpr int kSplitsPerOverflow = 32;

// Keys may be counters or addresses, so every bit must reach every other. From SplitMix64.
std::uint64_t Scramble(std::uint64_t key) {
  key = (key ^ (key >> 30U)) * 0xbf58476d1ce4e5b9;
  key = (key ^ (key >> 27U)) * 0x94d049bb133111eb;
  return key ^ (key >> 31U);
}

}  // namespace

void PageHistory::RaiseLimit(std::uint64_t bytes) {
  constexpr std::size_t kChunk = Column<Bucket>::kChunk;
  static_assert(kChunk == 1U << kFirstBucketBits);
  limit_ = std::clamp(bytes / sizeof(Bucket) / kChunk * kChunk, limit_, kMostBuckets);
}

std::size_t PageHistory::BucketOf(std::uint64_t hash) const {
  const std::size_t round = std::bit_floor(count_);
  const std::size_t bucket = hash & (2 * round - 1);
  return bucket < count_ ? bucket : bucket - round;
}

void PageHistory::Prefetch(std::uint64_t key) const {
  if (buckets_.size() == 0) return;
  const Bucket& bucket = buckets_[BucketOf(Scramble(key))];
  __builtin_prefetch(bucket.records.data());
  __builtin_prefetch(&bucket.records[4]);
}

PageHistory::Place PageHistory::Find(std::uint64_t key, std::uint64_t now) {
  if (buckets_.size() == 0) buckets_.Grow({});
  const std::uint64_t hash = Scramble(key);
  const auto tag = static_cast<std::uint32_t>(hash >> kFirstBucketBits) & ((1U << 28U) - 1);
  for (bool may_grow = can_grow();; may_grow = false) {
    auto& records = buckets_[BucketOf(hash)].records;
    for (Record& record : records) {
      if (!record.used || record.tag == tag) return {&record, tag, record.used != 0};
    }
    if (!may_grow) {
      const auto age = [now](const Record& record) { return record.TicksUntil(now); };
      return {&*std::ranges::max_element(records, {}, age), tag, false};
    }
    for (int i = 0; i < kSplitsPerOverflow && can_grow(); ++i) Split();
  }
}

void PageHistory::Split() {
  if (count_ == buckets_.size()) buckets_.Grow({});
  const std::size_t round = std::bit_floor(count_);
  const std::array halves{&buckets_[count_ - round], &buckets_[count_]};
  const Bucket whole = std::exchange(*halves[0], {});
  std::array<std::size_t, 2> filled{};
  for (const Record& record : whole.records) {
    if (!record.used) break;
    const std::size_t half = (record.tag & (round >> kFirstBucketBits)) != 0 ? 1 : 0;
    halves[half]->records[filled[half]++] = record;
  }
  ++count_;
}

}  // namespace ebbcache::policy
