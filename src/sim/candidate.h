// A cache to simulate, the conditions that it runs under, and how it did.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ebbcache/options.h"
#include "ebbcache/prices.h"
#include "ebbcache/result.h"
#include "ebbcache/units.h"

namespace ebbcache::sim {

inline constexpr std::uint64_t kUnbounded = UINT64_MAX;

struct Candidate {
  enum class Kind {
    kNone,     // No cache.
    kOptimal,  // Knows the future, and is unbounded.
    kFixed,    // Only evicts, and pays for its whole capacity.
    kElastic,  // Pays for the bytes that it holds.
  };

  // Reads "none", "opt", an eviction policy, a rental policy or "RENTAL+EVICTION". A rental policy
  // alone is given `eviction`.
  static Result<Candidate> Parse(std::string_view name, std::string_view eviction = "lru");

  bool takes_capacity() const { return kind == Kind::kFixed || kind == Kind::kElastic; }
  [[nodiscard]] Candidate WithCapacity(std::uint64_t bytes) const;
  [[nodiscard]] Candidate WithRent(Rent price) const;
  bool operator==(const Candidate&) const = default;

  std::string name{};
  Kind kind = Kind::kNone;
  std::string rental = "breakeven";
  std::string eviction = "lru";
  std::uint64_t capacity = kUnbounded;
  Rent rent{};
  // If not 0, this cache is a disk, behind an elastic RAM tier of this capacity that has the same
  // policies and pays Prices::ram_rent.
  std::uint64_t ram_in_front = 0;
};

// Which part of a trace counts. Every cache runs from the trace's start regardless.
struct Window {
  std::uint64_t from_request = 0;
  std::optional<Instant> from_time{};
  Duration warm_up{};  // Measuring starts this long after both are reached.
};

struct Conditions {
  Prices prices{};
  // The whole price of a GET, in place of `prices`. A request's own cost comes before either.
  std::optional<Money> miss_cost{};
  BlockSizes blocks{};
  Window window{};
  std::uint64_t seed = 1;
  std::string model{};  // For `learned` to start from.
  // Whether a request with no offset takes up whole pages, as on the server, or just its size.
  bool whole_pages = false;
};

// Over the window.
struct Outcome {
  Candidate candidate;
  std::uint64_t requests = 0;
  std::uint64_t misses = 0;  // Requests that needed the origin.
  // Hits that read a whole object, or may have. The server sends a HEAD for each, unless it trusts
  // the object. No cost here includes those.
  std::uint64_t whole_hits = 0;
  std::uint64_t gets = 0;
  std::uint64_t miss_bytes = 0;
  double seconds = 0;
  double byte_seconds = 0;  // Those paid for.
  double ram_in_front_byte_seconds = 0;
  Money origin;
  Money ram_in_front_rent;
  Money waiting;  // Nobody bills it.

  // Over the whole trace.
  std::uint64_t peak_bytes = 0;
  std::uint64_t ram_in_front_peak_bytes = 0;
  std::uint64_t distinct_bytes = 0;  // Only the optimum counts them.
  std::vector<double> sizes;         // Mean bytes held in each of kSizeSamples equal periods.

  static constexpr int kSizeSamples = 200;

  Money rent() const { return candidate.rent.For(byte_seconds) + ram_in_front_rent; }
  Money bill() const { return origin + rent(); }
  // What the policies try to keep low.
  Money total() const { return bill() + waiting; }
  double mean_bytes() const { return seconds > 0 ? byte_seconds / seconds : 0; }
  double miss_rate() const { return static_cast<double>(misses) / static_cast<double>(requests); }
};

}  // namespace ebbcache::sim
