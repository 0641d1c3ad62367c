// Turns accesses into features, and keeps a sample of the reuse gaps that followed them.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <vector>

#include "policy/access.h"
#include "policy/feature_codes.h"
#include "policy/page_history.h"

namespace ebbcache::policy {

// The time from one access of a page to the next.
struct Gap {
  enum class State : std::uint8_t {
    kOpen,       // No next access yet: the gap is censored at its age.
    kClosed,     // It came after `length`.
    kForgotten,  // None had come when the page's history was dropped, after `length`.
  };

  double AgeAt(Instant now) const { return static_cast<double>((now - start).count()) / unit; }

  float miss_cost() const { return std::bit_cast<float>(std::uint32_t{cost_bits} << 16U); }
  void set_miss_cost(Money cost) {
    const auto usd = static_cast<float>(std::clamp(cost.usd, 1e-30, 1e30));
    cost_bits = static_cast<std::uint16_t>(std::bit_cast<std::uint32_t>(usd) >> 16U);
  }

  Instant start;
  float unit = 0;    // The page's break-even TTL, in nanoseconds.
  float length = 0;  // In that unit.
  std::uint32_t tag = 0;
  Features features{};
  std::uint16_t cost_bits = 0;  // The upper half of the miss cost, as a float.
  State state = State::kOpen;
};

// Whether a gap is in the sample, and for how long, never depends on how it ends.
class GapLog {
 public:
  enum class Sampling : std::uint8_t {
    kRecent,   // All of the latest gaps, and ever fewer of the older ones.
    kUniform,  // Any gap is as likely as any other.
  };

  // A gap that an access ended, and the TTL that had been noted for it.
  struct Ended {
    double length;
    Bin ttl;
    bool closed;  // If not, it was another page's, which was forgotten to make room.
  };

  struct Observation {
    Features features{};
    std::optional<Ended> ended;
    // Null if there was no room to remember the page. Valid until the next call.
    PageHistory::Record* record = nullptr;
  };

  // Takes at most `bytes`, or 124 KiB if that is more. A uniform sample takes 2 MiB more.
  GapLog(std::uint64_t bytes, Sampling sampling, std::uint64_t seed);

  void RaiseLimit(std::uint64_t bytes);

  // Requires: `access.now` never goes back, and break_even > 0 nanoseconds.
  Observation Observe(const Access& access, double break_even);
  void Prefetch(std::uint64_t key) const { history_.Prefetch(key); }

  const std::vector<Gap>& gaps() const { return gaps_; }
  // Spares it the work of sampling gaps that would be overwritten before gaps() is next read.
  void ExpectNextLookIn(std::uint64_t accesses);

 private:
  static constexpr std::size_t kRings = 7;

  // Places in `gaps_` that are overwritten in turn.
  struct Ring {
    std::vector<std::uint16_t> places;
    std::size_t next = 0;
  };

  std::uint64_t Random();
  void End(const PageHistory::Record& record, Instant now, Gap::State state);
  // Where in `gaps_` a new gap goes, which may be its end. UINT16_MAX if it is not sampled.
  std::uint16_t ChoosePlace(Instant now);

  Sampling sampling_;
  std::size_t ring_size_ = 240;
  PageHistory history_;
  std::vector<Gap> gaps_;
  std::array<Ring, kRings> rings_;
  std::uint64_t thinning_ = 1;  // One gap in this many is offered to the rings. A power of two.
  std::uint64_t offered_ = 0;
  std::uint64_t random_;
};

}  // namespace ebbcache::policy
