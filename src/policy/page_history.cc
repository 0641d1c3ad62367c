#include "policy/page_history.h"

#include <algorithm>
#include <bit>
#include <new>
#include <utility>

#include "policy/memory_hints.h"

namespace ebbcache::policy {
namespace {

constexpr std::size_t kMostChunks = 1U << 12U;  // Leaves 12 bits of a tag to tell pages apart.

// A page's two buckets are within this many of each other, and so mostly in one page of memory.
constexpr std::size_t kNeighbourhood = 32;

// Keys may be counters or addresses, so every bit must reach every other. From SplitMix64.
std::uint64_t Scramble(std::uint64_t key) {
  key = (key ^ (key >> 30U)) * 0xbf58476d1ce4e5b9;
  key = (key ^ (key >> 27U)) * 0x94d049bb133111eb;
  return key ^ (key >> 31U);
}

}  // namespace

void PageHistory::RaiseLimit(std::uint64_t bytes) {
  most_chunks_ = std::clamp(bytes / sizeof(Chunk), most_chunks_, kMostChunks);
}

PageHistory::Address PageHistory::AddressOf(std::uint64_t key) const {
  const std::uint64_t hash = Scramble(key);
  const auto tag = std::max(static_cast<std::uint32_t>(hash >> (64 - kTagBits)), 1U);
  const std::size_t round = std::bit_floor(chunks_.size());
  const std::size_t number = tag & (2 * round - 1);
  Chunk& chunk = *chunks_[number - round * static_cast<std::size_t>(number >= chunks_.size())];
  const std::size_t first = hash % chunk.size();
  return {tag, {&chunk[first], &chunk[first ^ (hash / chunk.size() % kNeighbourhood | 1U)]}};
}

void PageHistory::Prefetch(std::uint64_t key) const {
  if (chunks_.empty()) return;
  for (const Bucket* bucket : AddressOf(key).buckets) PrefetchLine(bucket);
}

PageHistory::Place PageHistory::Find(std::uint64_t key, std::uint64_t now) {
  if (chunks_.empty()) AddChunk();
  // A chunk that awaits its split is up to twice as full as the mean, so up to three quarters.
  if (can_grow() && 8 * used_ > 3 * chunks_.size() * sizeof(Chunk) / sizeof(Record)) Split();

  const Address address = AddressOf(key);
  const std::uint32_t tag = address.tag;
  // They alternate between the buckets, so the first that is unused is in the emptier.
  const auto nth = [&](std::size_t i) { return &address.buckets[i % 2]->records[i / 2]; };
  unsigned matching = 0;
#pragma GCC unroll 8
  for (unsigned i = 0; i < 2 * kWays; ++i) matching |= unsigned{nth(i)->tag() == tag} << i;
  if (matching != 0) return {nth(std::countr_zero(matching)), tag, true};

  std::uint64_t best = 0;  // An age, and then a number.
#pragma GCC unroll 8
  for (unsigned i = 0; i < 2 * kWays; ++i) {
    const std::uint64_t age = nth(i)->TicksUntil(now) | std::uint64_t{nth(i)->tag() == 0}
                                                            << kTickBits;
    best = std::max(best, age << 8U | (255 - i));
  }
  Record* record = nth(255 - best % 256);
  if (record->tag() == 0) ++used_;
  return {record, tag, false};
}

PageHistory::Chunk& PageHistory::AddChunk() {
  if (spare_chunks_ == 0) {
    constexpr std::size_t kInHugePage = kHugePageBytes / sizeof(Chunk);
    const bool huge = chunks_.size() >= kInHugePage && chunks_.size() + kInHugePage <= most_chunks_;
    const std::size_t bytes = huge ? kHugePageBytes : sizeof(Chunk);
    const std::align_val_t alignment{huge ? kHugePageBytes : alignof(Chunk)};
    memory_.emplace_back(operator new(bytes, alignment),
                         [alignment](void* memory) { operator delete(memory, alignment); });
    AskForHugePages(memory_.back().get(), bytes);
    spare_chunks_ = bytes / sizeof(Chunk);
  }
  Chunk* place = static_cast<Chunk*>(memory_.back().get()) + --spare_chunks_;
  return *chunks_.emplace_back(new (place) Chunk{});
}

void PageHistory::Split() {
  const std::size_t round = std::bit_floor(chunks_.size());
  Chunk& old = *chunks_[chunks_.size() - round];
  Chunk& added = AddChunk();
  for (std::size_t i = 0; i < old.size(); ++i) {
    const std::array halves{&old[i], &added[i]};
    std::array<std::size_t, 2> filled{};
    for (const Record& record : std::exchange(old[i].records, {})) {
      if (record.tag() == 0) break;
      const std::size_t half = (record.tag() & round) != 0 ? 1 : 0;
      halves[half]->records[filled[half]++] = record;
    }
  }
}

}  // namespace ebbcache::policy
