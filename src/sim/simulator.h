// Many caches, fed one trace.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "ebbcache/result.h"
#include "policy/access.h"
#include "sim/candidate.h"
#include "trace/trace.h"

namespace ebbcache::sim {

// Each thread replays the trace through one cache at a time, so memory follows the threads and not
// the candidates. Results do not depend on the threads. Not thread-safe.
class Simulator {
 public:
  // Told the requests replayed and those asked for so far, by one thread at a time.
  using Progress = std::function<void(std::uint64_t done, std::uint64_t total)>;

  // `trace` must outlive the simulator.
  Simulator(const trace::Trace& trace, Conditions conditions, std::size_t threads = 1,
            Progress progress = {});

  // The outcomes, in the same order. Those that were run before are remembered.
  Result<std::vector<Outcome>> Run(const std::vector<Candidate>& candidates);

  // From 13 to 21 powers of two, rising until all of the trace's distinct bytes fit. They start
  // well below the optimum's mean size at `rent`.
  Result<std::vector<std::uint64_t>> CapacitiesWorthTrying(Rent rent);

  // Shows `observe` the accesses that the first `requests` make, as a policy would see them.
  Result<void> Observe(std::uint64_t requests,
                       const std::function<void(const policy::Access&)>& observe) const;

  const trace::Trace& trace() const { return *trace_; }
  const Conditions& conditions() const { return conditions_; }

 private:
  std::optional<Outcome> Recall(const Candidate& candidate) const;
  Result<void> RunNew(const std::vector<Candidate>& candidates);

  const trace::Trace* trace_;
  Conditions conditions_;
  std::size_t threads_;
  Progress progress_;
  std::uint64_t replayed_ = 0;
  std::vector<Outcome> known_;
};

// Whether its TTLs are fitted to the first half of the trace.
bool TrainsOnFirstHalf(const Candidate& candidate);

// `each` at each of `capacities`, or once if it takes no capacity.
std::vector<Candidate> AtCapacities(const std::vector<Candidate>& each,
                                    const std::vector<std::uint64_t>& capacities);

// The one of least total(), and the first of those that tie. Requires: there is one.
Outcome Cheapest(const std::vector<Outcome>& outcomes);

}  // namespace ebbcache::sim
