#include "policy/gap_log.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace ebbcache::policy {
namespace {

using Record = PageHistory::Record;

constexpr std::uint16_t kNotSampled = UINT16_MAX;
constexpr unsigned kTickShift = 14;  // 16 microseconds, so ticks wrap after nine years.
// What is still young is overwritten only once in this many tries. However fast pages come, some
// are then followed for as long as the longest TTL.
constexpr std::uint64_t kPatience = 64;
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

void AddGap(Record& record, Code gap) {
  const auto usual = static_cast<std::uint32_t>(record.usual_gap);
  const auto recent = static_cast<std::uint32_t>(record.recent_quarter_reads);
  record.usual_gap = usual == kLastCode ? gap : (2 * usual + gap + 1) / 3;
  record.gap_before = record.last_gap;
  record.last_gap = gap;
  record.recent_quarter_reads = (recent * Fading(gap) + 128) / 256;
}

void AddRead(Record& record) {
  record.reads = std::min(static_cast<std::uint32_t>(record.reads) + 1, 63U);
  record.recent_quarter_reads =
      std::min(static_cast<std::uint32_t>(record.recent_quarter_reads) + 4, 127U);
}

Features FeaturesOf(const Access& access, double break_even, const Record& record) {
  Features features;
  features[kSize] = Encode(kSize, static_cast<double>(access.size));
  features[kMissCost] = Encode(kMissCost, access.miss_cost.usd);
  features[kBreakEven] = Encode(kBreakEven, break_even * 1e-9);
  features[kOperation] = std::min(access.operation, kLastOperation);
  features[kReads] = Encode(kReads, static_cast<int>(record.reads));
  features[kRecentReads] =
      Encode(kRecentReads, static_cast<int>(record.recent_quarter_reads) / 4.0);
  features[kLastGap] = record.last_gap;
  features[kGapBefore] = record.gap_before;
  features[kUsualGap] = record.usual_gap;
  return features;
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
  Record record = *place.record;
  Observation seen;
  seen.record = place.record;
  if (record.used) {
    const auto nanoseconds = static_cast<std::int64_t>(record.TicksUntil(tick) << kTickShift);
    const double length = static_cast<double>(nanoseconds) / break_even;
    if (place.found || length > kLongestTtl || history_.can_grow() || Random() % kPatience == 0) {
      seen.ended = {length, static_cast<Bin>(record.ttl), place.found};
      End(record, access.now, place.found ? Gap::State::kClosed : Gap::State::kForgotten);
    } else {
      seen.record = nullptr;
    }
    if (place.found) AddGap(record, Encode(kLastGap, length));
  }
  if (!place.found) {
    record = {.tag = place.tag,
              .used = 1,
              .last_gap = kLastCode,
              .gap_before = kLastCode,
              .usual_gap = kLastCode};
  }
  if (!access.speculative) AddRead(record);
  seen.features = FeaturesOf(access, break_even, record);
  if (seen.record == nullptr) return seen;

  const std::optional<std::size_t> sample = ChoosePlace(access.now);
  if (sample) {
    if (*sample == gaps_.size()) gaps_.emplace_back();
    gaps_[*sample] = {.start = access.now,
                      .unit = static_cast<float>(break_even),
                      .tag = place.tag,
                      .features = seen.features};
  }
  record.sample = sample.value_or(kNotSampled);
  record.tick = tick;
  *seen.record = record;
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
  const bool spared = &ring == &rings_.back() && gaps_[place].AgeAt(now) < kLongestTtl &&
                      (random >> kRings) % kPatience != 0;
  return spared ? std::nullopt : std::optional(place);
}

}  // namespace ebbcache::policy
