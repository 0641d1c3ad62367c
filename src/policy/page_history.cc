#include "policy/page_history.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace ebbcache::policy {
namespace {

constexpr std::size_t kMostChunks = 1U << 14U;  // Leaves 12 bits of a tag to tell pages apart.

// Keys may be counters or addresses, so every bit must reach every other. From SplitMix64.
std::uint64_t Scramble(std::uint64_t key) {
  key = (key ^ (key >> 30U)) * 0xbf58476d1ce4e5b9;
  key = (key ^ (key >> 27U)) * 0x94d049bb133111eb;
  return key ^ (key >> 31U);
}

}  // namespace

void PageHistory::RaiseLimit(std::uint64_t bytes) {
  most_chunks_ = std::clamp(bytes / (sizeof(Bucket) * kChunk), most_chunks_, kMostChunks);
}

PageHistory::Address PageHistory::AddressOf(std::uint64_t key) const {
  const std::uint64_t hash = Scramble(key);
  const auto tag = std::max(static_cast<std::uint32_t>(hash >> (64 - kTagBits)), 1U);
  const std::size_t round = std::bit_floor(chunks_);
  const std::size_t chunk = tag & (2 * round - 1);
  const std::size_t first = (chunk - round * static_cast<std::size_t>(chunk >= chunks_)) * kChunk;
  return {tag, {first + hash % kChunk, first + hash / kChunk % kChunk}};
}

void PageHistory::Prefetch(std::uint64_t key) const {
  for (const std::size_t bucket : AddressOf(key).buckets) buckets_.Prefetch(bucket);
}

PageHistory::Place PageHistory::Find(std::uint64_t key, std::uint64_t now) {
  if (buckets_.size() == 0) buckets_.Grow({});
  // A chunk that awaits its split is up to twice as full as the mean, so up to three quarters.
  if (can_grow() && 8 * used_ > 3 * kWays * buckets_.size()) Split();

  const auto [tag, where] = AddressOf(key);
  const std::array buckets{&buckets_[where[0]], &buckets_[where[1]]};
  // They alternate between the buckets, so the first that is unused is in the emptier.
  const auto nth = [&](std::size_t i) { return &buckets[i % 2]->records[i / 2]; };
  unsigned matching = 0;
#pragma GCC unroll 8
  for (unsigned i = 0; i < 2 * kWays; ++i) matching |= unsigned{nth(i)->tag == tag} << i;
  if (matching != 0) return {nth(std::countr_zero(matching)), tag, true};

  std::uint64_t best = 0;  // An age, and then a number.
#pragma GCC unroll 8
  for (unsigned i = 0; i < 2 * kWays; ++i) {
    const std::uint64_t age = nth(i)->TicksUntil(now) | std::uint64_t{nth(i)->tag == 0}
                                                            << kTickBits;
    best = std::max(best, age << 8U | (255 - i));
  }
  Record* record = nth(255 - best % 256);
  if (record->tag == 0) ++used_;
  return {record, tag, false};
}

void PageHistory::Split() {
  const std::size_t round = std::bit_floor(chunks_);
  buckets_.Grow({});
  for (std::size_t i = chunks_ * kChunk; i < buckets_.size(); ++i) {
    const std::array halves{&buckets_[i - round * kChunk], &buckets_[i]};
    std::array<std::size_t, 2> filled{};
    for (const Record& record : std::exchange(halves[0]->records, {})) {
      if (record.tag == 0) break;
      const std::size_t half = (record.tag & round) != 0 ? 1 : 0;
      halves[half]->records[filled[half]++] = record;
    }
  }
  ++chunks_;
}

}  // namespace ebbcache::policy
