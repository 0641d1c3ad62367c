#include "policy/gap_log.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace ebbcache::policy {
namespace {

using Record = PageHistory::Record;

constexpr std::uint16_t kNotSampled = UINT16_MAX;
constexpr unsigned kTickShift = 15;  // 33 microseconds, so ticks wrap after a year.
// What is still young is overwritten only once in this many tries. However fast pages come, some
// are then followed for as long as the longest TTL.
constexpr std::uint64_t kPatience = 64;
constexpr int kGapsInMean = 15;
constexpr int kMeanGapSteps = 2047;  // In a break-even.
constexpr double kLongestTtl = TtlOf(kBinCount - 1);

std::uint64_t TickOf(Instant instant) {
  return static_cast<std::uint64_t>(instant.time_since_epoch().count()) >> kTickShift;
}

// What is left of `recent_reads` after a gap of each code, in 4096ths.
constexpr auto kFading = [] {
  std::array<int, kLastCode + 1> shares{};
  for (int code = 0; code <= kLastCode; ++code) {
    // The compiler cannot call std::exp, so e^-x is (1 - x / 2^20) squared 20 times.
    double share = 1 - Decode(kLastGap, code) / 8 * 0x1p-20;
    for (int i = 0; i < 20; ++i) share = share < 1e-9 ? 0 : share * share;
    shares[code] = static_cast<int>(4096 * share);
  }
  return shares;
}();

int GapsSeen(const Record& record) { return record.mean_gap_and_count % 16; }
int MeanGap(const Record& record) { return record.mean_gap_and_count / 16; }

void AddGap(Record& record, double length) {
  const Code gap = Encode(kLastGap, length);
  const int count = std::min(GapsSeen(record) + 1, kGapsInMean);
  // Whole numbers are capped without a branch.
  const int steps =
      std::min(static_cast<int>(std::min(length, 1e6) * kMeanGapSteps), 2 * kMeanGapSteps);
  const int mean = MeanGap(record) + (steps - MeanGap(record)) / count;
  record.mean_gap_and_count = static_cast<std::uint16_t>(16 * mean + count);
  record.gap_before = record.last_gap;
  record.last_gap = gap;
  record.recent_quarter_reads = (record.recent_quarter_reads * kFading[gap] + 2048) / 4096;
}

void Describe(const Access& access, double break_even, const Record& record, Features& features) {
  features[kSize] = Encode(kSize, static_cast<double>(access.size));
  features[kMissCost] = Encode(kMissCost, access.miss_cost.usd);
  features[kBreakEven] = Encode(kBreakEven, break_even * 1e-9);
  features[kOperation] = std::min(access.operation, kLastOperation);
  features[kRecentReads] = Encode(kRecentReads, record.recent_quarter_reads / 4.0);
  features[kLastGap] = record.last_gap;
  features[kGapBefore] = record.gap_before;
  features[kMeanGap] =
      GapsSeen(record) == 0 ? kLastCode : Encode(kMeanGap, MeanGap(record) * (1.0 / kMeanGapSteps));
}

}  // namespace

GapLog::GapLog(std::uint64_t bytes, Sampling sampling, std::uint64_t seed)
    : sampling_(sampling), random_(seed) {
  RaiseLimit(bytes);
}

void GapLog::RaiseLimit(std::uint64_t bytes) {
  ring_size_ = std::clamp<std::uint64_t>(bytes / 1024, ring_size_, 8192);
  history_.RaiseLimit(bytes - std::min(bytes, kRings * ring_size_ * (sizeof(Gap) + 4)));
}

void GapLog::ExpectNextLookIn(std::uint64_t accesses) {
  thinning_ = std::bit_floor(std::clamp<std::uint64_t>(accesses / (2 * ring_size_), 1, 16));
}

// Knuth's linear congruential generator, of which only the high bits are good.
std::uint64_t GapLog::Random() {
  random_ = random_ * 6364136223846793005 + 1442695040888963407;
  return random_ >> 24U;
}

GapLog::Observation GapLog::Observe(const Access& access, double break_even) {
  const std::uint64_t tick = TickOf(access.now);
  const PageHistory::Place place = history_.Find(access.key, tick);
  Observation seen;
  seen.record = place.record;
  if (Record& record = *place.record; record.tag() != 0) {
    const auto nanoseconds = static_cast<std::int64_t>(record.TicksUntil(tick) << kTickShift);
    const double length = static_cast<double>(nanoseconds) / break_even;
    if (place.found || length > kLongestTtl || history_.can_grow() || Random() % kPatience == 0) {
      seen.ended = {length, record.ttl, place.found};
      End(record, access.now, place.found ? Gap::State::kClosed : Gap::State::kForgotten);
    } else {
      seen.record = nullptr;
    }
    if (place.found) AddGap(record, length);
  }
  Record unremembered;
  Record& record = seen.record != nullptr ? *seen.record : unremembered;
  if (!place.found) {
    record = {.last_gap = kLastCode, .gap_before = kLastCode};
  }
  if (!access.speculative) {
    record.recent_quarter_reads = std::min(record.recent_quarter_reads + 4, 255);
  }
  Describe(access, break_even, record, seen.features);
  if (seen.record == nullptr) return seen;

  record.Stamp(place.tag, tick);
  record.sample = ChoosePlace(access.now);
  if (record.sample != kNotSampled) {
    if (record.sample == gaps_.size()) gaps_.emplace_back();
    Gap& gap = gaps_[record.sample];
    gap.start = access.now;
    gap.unit = static_cast<float>(break_even);
    gap.set_miss_cost(access.miss_cost);
    gap.tag = place.tag;
    gap.features = seen.features;
    gap.state = Gap::State::kOpen;
  }
  return seen;
}

void GapLog::End(const Record& record, Instant now, Gap::State state) {
  if (record.sample == kNotSampled) return;
  Gap& gap = gaps_[record.sample];
  if (gap.tag != record.tag() || gap.state != Gap::State::kOpen) return;  // It was overwritten.
  gap.length = static_cast<float>(gap.AgeAt(now));
  gap.state = state;
}

std::uint16_t GapLog::ChoosePlace(Instant now) {
  if (sampling_ == Sampling::kUniform) {
    const std::uint64_t place = ++offered_ <= kNotSampled ? offered_ - 1 : Random() % offered_;
    return static_cast<std::uint16_t>(std::min<std::uint64_t>(place, kNotSampled));
  }
  const std::uint64_t random = Random();
  if (((random >> 24U) & (thinning_ - 1)) != 0) return kNotSampled;
  // Each ring takes half as many gaps as the one before, and so reaches twice as far back.
  Ring& ring = rings_[std::countr_zero(random | (1U << (kRings - 1)))];
  if (ring.places.size() < ring_size_) {
    if (gaps_.size() == gaps_.capacity()) {
      gaps_.reserve(std::min(2 * gaps_.size(), kRings * ring_size_));
    }
    return ring.places.emplace_back(gaps_.size());
  }
  const std::uint16_t place = ring.places[ring.next];
  if (++ring.next == ring_size_) ring.next = 0;
  // The ages differ by place, or the whole ring would be young at once.
  const auto old_age = kLongestTtl + static_cast<double>(ring.next % 8);
  const bool spared = &ring == &rings_.back() && gaps_[place].AgeAt(now) < old_age &&
                      (random >> kRings) % kPatience != 0;
  return spared ? kNotSampled : place;
}

}  // namespace ebbcache::policy
