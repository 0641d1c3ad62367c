// How a shard's tier hears of the hits that took no lock.
#include <algorithm>
#include <array>

#include "elastic/hit_counter.h"
#include "elastic/shard.h"

namespace ebbcache::elastic {
namespace {

// The most that a buffer lists, unless time is exact, and about the most marks that a sweep takes
// in one Maintain. So this bounds the work that hits can cause.
constexpr std::size_t kListedHits = 8192;

}  // namespace

void Shard::MarkHit(Cell cell) {
  if ((At(cell).state.fetch_or(Entry::kHit) & Entry::kHit) != 0) return;
  HitBuffer& buffer = buffers_[ThisThreadsLane() & (buffers_.size() - 1)];
  if (exact_time_ || buffer.size() < kListedHits) {
    buffer.Add(cell);
  } else if (!unlisted_hits_) {
    unlisted_hits_ = true;
  }
}

void Shard::DrainHits() {
  HitBuffer::Batch batch;
  for (HitBuffer& buffer : buffers_) {
    for (std::size_t left = buffer.size(); left > 0; left -= std::min(left, batch.size())) {
      Touch(buffer.Take(batch));
    }
  }
}

void Shard::SweepForHits() {
  if (unswept_ == 0 && unlisted_hits_.exchange(false)) unswept_ = cells_.end();
  HitBuffer::Batch batch;
  // Passing a cell by costs about a sixteenth of a touch.
  for (std::size_t work = 0; work < 16 * kListedHits && unswept_ > 0;) {
    std::size_t count = 0;
    for (; count < batch.size() && unswept_ > 0 && work < 16 * kListedHits; ++work) {
      const Cell cell = --unswept_;
      if (cells_.taken(cell) && At(cell).Is(Entry::kHit)) batch[count++] = cell;
    }
    Touch({batch.data(), count});
    work += 16 * count;
  }
}

// In passes, so that the cache misses of a batch overlap.
void Shard::Touch(std::span<const Cell> cells) {
  std::array<policy::Slot, HitBuffer::kBatch> slots;
  std::array<std::uint64_t, HitBuffer::kBatch> hashes;
  std::size_t count = 0;
  for (const Cell cell : cells) {
    Entry& entry = At(cell);
    if (!entry.Is(Entry::kHit) || entry.Is(Entry::kHeld)) continue;
    entry.state.fetch_and(~Entry::kHit, std::memory_order_relaxed);
    slots[count] = entry.slot;
    hashes[count] = HashOf(entry);
    tier_.Prefetch(slots[count], hashes[count]);
    prices_.Prefetch(slots[count++]);
  }
  const Instant now = now_;
  for (std::size_t i = 0; i < count; ++i) {
    tier_.Touch(slots[i], prices_[slots[i]].For(hashes[i], tier_.SizeOf(slots[i]), now));
  }
}

}  // namespace ebbcache::elastic
