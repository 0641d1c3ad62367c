#include "policy/gap_log.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace ebbcache::policy {
namespace {

using Record = PageHistory::Record;

constexpr std::uint16_t kNotSampled = UINT16_MAX;
constexpr unsigned kTickShift = 14;  // 16 microseconds, so ticks wrap after four years.
// What is still young is overwritten only once in this many tries. However fast pages come, some
// are then followed for as long as the longest TTL.
constexpr std::uint64_t kPatience = 64;
constexpr int kGapsInMean = 10;
constexpr double kMeanGapSteps = 511;  // In a break-even.
constexpr double kLongestTtl = TtlOf(kBinCount - 1);

std::uint64_t TickOf(Instant instant) {
  return static_cast<std::uint64_t>(instant.time_since_epoch().count()) >> kTickShift;
}

// What is left of `recent_reads` after a gap, in 256ths.
std::uint32_t Fading(Code gap) {
  static const auto table = [] {
    std::array<std::uint16_t, kLastCode + 1> shares{};
    for (int code = 0; code <= kLastCode; ++code) {
      shares[code] = std::lround(256 * std::exp(-Decode(kLastGap, code) / 8));
    }
    return shares;
  }();
  return table[gap];
}

void AddGap(Record& record, double length) {
  const Code gap = Encode(kLastGap, length);
  const auto mean = static_cast<int>(record.mean_gap);
  const auto recent = static_cast<std::uint32_t>(record.recent_quarter_reads);
  record.gaps = std::min(static_cast<int>(record.gaps) + 1, kGapsInMean);
  const double share = 1.0 / static_cast<int>(record.gaps);
  record.mean_gap = std::lrint(mean + (std::min(length, 2.0) * kMeanGapSteps - mean) * share);
  record.gap_before = record.last_gap;
  record.last_gap = gap;
  record.recent_quarter_reads = (recent * Fading(gap) + 128) / 256;
}

void AddRead(Record& record) {
  record.recent_quarter_reads =
      std::min(static_cast<std::uint32_t>(record.recent_quarter_reads) + 4, 127U);
}

void Describe(const Access& access, double break_even, const Record& record, Features& features) {
  features[kSize] = Encode(kSize, static_cast<double>(access.size));
  features[kMissCost] = Encode(kMissCost, access.miss_cost.usd);
  features[kBreakEven] = Encode(kBreakEven, break_even * 1e-9);
  features[kOperation] = std::min(access.operation, kLastOperation);
  features[kRecentReads] =
      Encode(kRecentReads, static_cast<int>(record.recent_quarter_reads) / 4.0);
  features[kLastGap] = record.last_gap;
  features[kGapBefore] = record.gap_before;
  features[kMeanGap] =
      record.gaps == 0 ? kLastCode
                       : Encode(kMeanGap, static_cast<int>(record.mean_gap) * (1 / kMeanGapSteps));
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
  if (Record& record = *place.record; record.tag != 0) {
    const auto nanoseconds = static_cast<std::int64_t>(record.TicksUntil(tick) << kTickShift);
    const double length = static_cast<double>(nanoseconds) / break_even;
    if (place.found || length > kLongestTtl || history_.can_grow() || Random() % kPatience == 0) {
      seen.ended = {length, static_cast<Bin>(record.ttl), place.found};
      End(record, access.now, place.found ? Gap::State::kClosed : Gap::State::kForgotten);
    } else {
      seen.record = nullptr;
    }
    if (place.found) AddGap(record, length);
  }
  Record unremembered;
  Record& record = seen.record != nullptr ? *seen.record : unremembered;
  if (!place.found) {
    record = {.tag = place.tag, .last_gap = kLastCode, .gap_before = kLastCode};
  }
  if (!access.speculative) AddRead(record);
  Describe(access, break_even, record, seen.features);
  if (seen.record == nullptr) return seen;

  const std::optional<std::size_t> sample = ChoosePlace(access.now);
  if (sample) {
    if (*sample == gaps_.size()) gaps_.emplace_back();
    Gap& gap = gaps_[*sample];
    gap.start = access.now;
    gap.unit = static_cast<float>(break_even);
    gap.tag = place.tag;
    gap.features = seen.features;
    gap.state = Gap::State::kOpen;
  }
  record.sample = sample.value_or(kNotSampled);
  record.tick = tick;
  return seen;
}

void GapLog::End(const Record& record, Instant now, Gap::State state) {
  if (record.sample == kNotSampled) return;
  Gap& gap = gaps_[record.sample];
  if (gap.tag != record.tag || gap.state != Gap::State::kOpen) return;  // It was overwritten.
  gap.length = static_cast<float>(gap.AgeAt(now));
  gap.state = state;
}

std::optional<std::size_t> GapLog::ChoosePlace(Instant now) {
  if (sampling_ == Sampling::kUniform) {
    const std::uint64_t place = ++offered_ <= kNotSampled ? offered_ - 1 : Random() % offered_;
    return place < kNotSampled ? std::optional(place) : std::nullopt;
  }
  // Each ring takes half as many gaps as the one before, and so reaches twice as far back.
  const std::uint64_t random = Random();
  Ring& ring = rings_[std::countr_zero(random | (1U << (kRings - 1)))];
  if (ring.places.size() < ring_size_) {
    if (gaps_.size() == gaps_.capacity()) {
      gaps_.reserve(std::min(2 * gaps_.size(), kRings * ring_size_));
    }
    return ring.places.emplace_back(gaps_.size());
  }
  const std::size_t place = ring.places[ring.next];
  if (++ring.next == ring_size_) ring.next = 0;
  // The ages differ by place, or the whole ring would be young at once.
  const auto old_age = kLongestTtl + static_cast<double>(ring.next % 8);
  const bool spared = &ring == &rings_.back() && gaps_[place].AgeAt(now) < old_age &&
                      (random >> kRings) % kPatience != 0;
  return spared ? std::nullopt : std::optional(place);
}

}  // namespace ebbcache::policy
