// One cache, fed one trace.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "policy/access.h"
#include "policy/per_page.h"
#include "sim/candidate.h"
#include "sim/keeper.h"
#include "trace/request.h"

namespace ebbcache::sim {

// What `bytes` take up in RAM or on a disk.
constexpr std::uint64_t InWholePages(std::uint64_t bytes) {
  return (bytes + 4_KiB - 1) / 4_KiB * 4_KiB;
}

// A request without an offset reads one page, and a new size is a new page. A request with one
// reads the server's blocks, and fetches those that are missing as the server does.
class Replay {
 public:
  // `conditions` must outlive the replay. `per_page` is for the perpage-* policies.
  static Result<Replay> Create(const Candidate& candidate, const Conditions& conditions,
                               std::shared_ptr<const policy::PerPageTtls> per_page = {});
  Replay(const Candidate& candidate, const Conditions& conditions, std::unique_ptr<Keeper> keeper);

  // Asks for Outcome::sizes over this period. Call it before Feed.
  void SampleSizes(Instant first, Instant last);
  // Requires: requests come in time order.
  void Feed(std::span<const trace::Request> requests);
  // Fails if the window holds no request.
  Result<Outcome> Finish();

 private:
  // Does what is due before `next`, and returns the time up to which nothing more is.
  Instant Prepare(const trace::Request& next);
  void TakeSamples(Instant until);
  void ReadPages(std::span<const trace::Request> requests);
  void ReadBlocks(const trace::Request& request);
  bool ReadThroughRam(const policy::Access& access, const Prices& prices);
  void Charge(const Prices& prices, std::uint64_t gets, std::uint64_t bytes);
  Prices PricesFor(const trace::Request& request) const;

  const Conditions* conditions_;
  std::unique_ptr<Keeper> keeper_;
  std::unique_ptr<Keeper> ram_in_front_;  // Or null.
  Outcome outcome_;
  std::vector<policy::Access> accesses_;

  std::uint64_t fed_ = 0;
  Instant now_;
  std::optional<Instant> window_start_;  // Known once the window's first request is reached.
  bool measuring_ = false;
  std::vector<Instant> sample_ends_;  // The latest first.
  Instant sampled_until_;
  double sampled_byte_seconds_ = 0;
};

}  // namespace ebbcache::sim
