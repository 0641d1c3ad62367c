#include "sim/simulator.h"

#include <algorithm>
#include <bit>
#include <map>
#include <memory>
#include <mutex>
#include <new>
#include <utility>

#include "base/check.h"
#include "base/thread_pool.h"
#include "policy/per_page.h"
#include "sim/replay.h"

namespace ebbcache::sim {
namespace {

// Whether the two make the same decisions. A fixed cache's do not depend on its rent.
bool DecideAlike(const Candidate& a, Candidate b) {
  b.name = a.name;
  if (a.kind == Candidate::Kind::kNone || a.kind == Candidate::Kind::kFixed) {
    b.rent = a.rent;
  }
  return a == b;
}

}  // namespace

Simulator::Simulator(const trace::Trace& trace, Conditions conditions, std::size_t threads,
                     Progress progress)
    : trace_(&trace),
      conditions_(std::move(conditions)),
      threads_(threads),
      progress_(std::move(progress)) {}

Result<std::vector<Outcome>> Simulator::Run(const std::vector<Candidate>& candidates) {
  std::vector<Candidate> unknown;
  for (const Candidate& candidate : candidates) {
    const auto alike = [&](const Candidate& other) { return DecideAlike(candidate, other); };
    if (!Recall(candidate) && std::ranges::none_of(unknown, alike)) unknown.push_back(candidate);
  }
  EBB_TRY(RunNew(unknown));
  std::vector<Outcome> outcomes;
  outcomes.reserve(candidates.size());
  for (const Candidate& candidate : candidates) outcomes.push_back(*Recall(candidate));
  return outcomes;
}

std::optional<Outcome> Simulator::Recall(const Candidate& candidate) const {
  for (const Outcome& known : known_) {
    if (!DecideAlike(candidate, known.candidate)) continue;
    Outcome outcome = known;
    outcome.candidate = candidate;
    return outcome;
  }
  return std::nullopt;
}

Result<void> Simulator::RunNew(const std::vector<Candidate>& candidates) {
  const trace::Summary& summary = trace_->summary();
  std::map<double, std::shared_ptr<const policy::PerPageTtls>> per_page;  // By rent.
  if (std::ranges::any_of(candidates, TrainsOnFirstHalf)) {
    policy::PerPageTrainer trainer;
    EBB_TRY(Observe(summary.requests / 2, [&](const auto& access) { trainer.Observe(access); }));
    for (const Candidate& candidate : candidates) {
      auto& ttls = per_page[candidate.rent.usd_per_gib_hour];
      if (!ttls && TrainsOnFirstHalf(candidate)) ttls = trainer.Fit(candidate.rent);
    }
  }

  std::mutex mutex;
  const std::uint64_t total = replayed_ + candidates.size() * summary.requests;
  const auto run = [&](const Candidate& candidate) -> Result<Outcome> {
    auto replay = Replay::Create(
        candidate, conditions_,
        TrainsOnFirstHalf(candidate) ? per_page.at(candidate.rent.usd_per_gib_hour) : nullptr);
    EBB_TRY(replay);
    if (candidate.takes_capacity()) replay->SampleSizes(summary.first, summary.last);
    EBB_TRY(trace_->Read([&](std::span<const trace::Request> requests) {
      replay->Feed(requests);
      if (!progress_) return;
      const std::lock_guard lock(mutex);
      progress_(replayed_ += requests.size(), total);
    }));
    return replay->Finish();
  };

  const Error no_memory{ErrorCode::kNoSpace, "out of memory: try fewer --threads, or a --capacity"};
  std::vector<Result<Outcome>> outcomes(candidates.size(), no_memory);
  ThreadPool pool(threads_);
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    pool.Post([&, i] {
      try {
        outcomes[i] = run(candidates[i]);
      } catch (const std::bad_alloc&) {
        outcomes[i] = no_memory;
      }
    });
  }
  pool.Stop();
  for (Result<Outcome>& outcome : outcomes) {
    EBB_TRY(outcome);
    known_.push_back(std::move(*outcome));
  }
  return {};
}

Result<std::vector<std::uint64_t>> Simulator::CapacitiesWorthTrying(Rent rent) {
  const auto optimum = Run({{.kind = Candidate::Kind::kOptimal, .rent = rent}});
  EBB_TRY(optimum);
  const std::uint64_t largest = std::bit_ceil(optimum->front().distinct_bytes);
  const auto optimal = static_cast<std::uint64_t>(optimum->front().mean_bytes());
  const std::uint64_t smallest =
      std::clamp(std::bit_floor(optimal) / 8, largest >> 20U, largest >> 12U);
  std::vector<std::uint64_t> capacities = {std::max<std::uint64_t>(smallest, 1)};
  while (capacities.back() < largest) capacities.push_back(2 * capacities.back());
  return capacities;
}

Result<void> Simulator::Observe(std::uint64_t requests,
                                const std::function<void(const policy::Access&)>& observe) const {
  Replay replay({.kind = Candidate::Kind::kElastic}, conditions_, Observer(true, observe));
  return trace_->Read([&](std::span<const trace::Request> batch) {
    batch = batch.first(std::min<std::uint64_t>(requests, batch.size()));
    requests -= batch.size();
    replay.Feed(batch);
  });
}

bool TrainsOnFirstHalf(const Candidate& candidate) {
  return candidate.rental.starts_with("perpage-");
}

std::vector<Candidate> AtCapacities(const std::vector<Candidate>& each,
                                    const std::vector<std::uint64_t>& capacities) {
  std::vector<Candidate> all;
  for (const Candidate& candidate : each) {
    for (const std::uint64_t capacity : capacities) {
      all.push_back(candidate.WithCapacity(capacity));
      if (!candidate.takes_capacity()) break;
    }
  }
  return all;
}

Outcome Cheapest(const std::vector<Outcome>& outcomes) {
  return *std::ranges::min_element(outcomes, {}, [](const Outcome& o) { return o.total().usd; });
}

}  // namespace ebbcache::sim
