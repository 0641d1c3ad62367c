#include "sim/replay.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "policy/block_layout.h"
#include "policy/costs.h"
#include "policy/fetch_plan.h"

namespace ebbcache::sim {
namespace {

using trace::Request;

constexpr std::size_t kLongestRun = 512;

// Signed numbers convert faster.
double Real(std::uint64_t number) { return static_cast<double>(static_cast<std::int64_t>(number)); }

// The server tells reads apart by their range, unless they were declared or read ahead.
std::uint8_t ServerOperation(const Request& request) {
  const auto given = static_cast<Operation>(request.operation);
  if (given == Operation::kDeclared || given == Operation::kReadAhead) return request.operation;
  return static_cast<std::uint8_t>(
      policy::Classify({request.offset, request.size}, request.object_size));
}

}  // namespace

Result<Replay> Replay::Create(const Candidate& candidate, const Conditions& conditions,
                              std::shared_ptr<const policy::PerPageTtls> per_page) {
  const auto make_tier = [&](std::uint64_t capacity, Rent rent) -> Result<std::unique_ptr<Keeper>> {
    auto tier = policy::Tier::Create({.capacity = capacity,
                                      .rent = rent,
                                      .rental = candidate.rental,
                                      .eviction = candidate.eviction,
                                      .seed = conditions.seed,
                                      .per_page = per_page});
    EBB_TRY(tier);
    if (!conditions.model.empty()) EBB_TRY(tier->LoadModel(conditions.model));
    return TierKeeper(*std::move(tier), capacity);
  };
  if (candidate.kind == Candidate::Kind::kNone) {
    return Replay(candidate, conditions, Observer(false, [](const policy::Access&) {}));
  }
  if (candidate.kind == Candidate::Kind::kOptimal) {
    return Replay(candidate, conditions, OptimalKeeper(candidate.rent));
  }
  const bool fixed = candidate.kind == Candidate::Kind::kFixed;
  auto keeper = make_tier(candidate.capacity, fixed ? Rent{} : candidate.rent);
  EBB_TRY(keeper);
  Replay replay(candidate, conditions, *std::move(keeper));
  if (candidate.ram_in_front > 0) {
    auto ram = make_tier(candidate.ram_in_front, conditions.prices.ram_rent);
    EBB_TRY(ram);
    replay.ram_in_front_ = *std::move(ram);
  }
  return replay;
}

Replay::Replay(const Candidate& candidate, const Conditions& conditions,
               std::unique_ptr<Keeper> keeper)
    : conditions_(&conditions), keeper_(std::move(keeper)), outcome_{.candidate = candidate} {}

void Replay::SampleSizes(Instant first, Instant last) {
  sampled_until_ = first;
  const Duration period = (last - first) / Outcome::kSizeSamples;
  if (period == Duration::zero()) return;
  for (int i = 0; i < Outcome::kSizeSamples; ++i) sample_ends_.push_back(last - i * period);
}

void Replay::Feed(std::span<const Request> requests) {
  while (!requests.empty()) {
    const Instant due = Prepare(requests.front());
    std::size_t most = std::min(requests.size(), kLongestRun);
    const std::uint64_t from = conditions_->window.from_request;
    if (fed_ < from) most = std::min<std::uint64_t>(most, from - fed_);
    std::size_t count = 1;
    while (count < most && requests[count].time < due) ++count;

    const auto run = requests.first(count);
    if (run.front().has_offset && outcome_.candidate.kind != Candidate::Kind::kNone) {
      for (const Request& request : run) ReadBlocks(request);
    } else {
      ReadPages(run);
    }
    outcome_.requests += count;
    fed_ += count;
    now_ = run.back().time;
    requests = requests.subspan(count);
  }
}

Instant Replay::Prepare(const Request& next) {
  const Window& window = conditions_->window;
  if (!window_start_ && fed_ >= window.from_request) {
    window_start_ = std::max(next.time, window.from_time.value_or(next.time)) + window.warm_up;
  }
  if (!measuring_ && window_start_ && *window_start_ <= next.time) {
    TakeSamples(*window_start_);
    measuring_ = true;
    outcome_ = {.candidate = outcome_.candidate, .sizes = std::move(outcome_.sizes)};
    keeper_->StartMeasuring(*window_start_);
    if (ram_in_front_) ram_in_front_->StartMeasuring(*window_start_);
  }
  TakeSamples(next.time);
  const Instant sample = sample_ends_.empty() ? Instant::max() : sample_ends_.back();
  return measuring_ ? sample : std::min(sample, window_start_.value_or(sample));
}

void Replay::TakeSamples(Instant until) {
  for (; !sample_ends_.empty() && sample_ends_.back() <= until; sample_ends_.pop_back()) {
    const Instant end = sample_ends_.back();
    const double total = keeper_->ByteSeconds(end);
    outcome_.sizes.push_back((total - std::exchange(sampled_byte_seconds_, total)) /
                             Seconds(end - std::exchange(sampled_until_, end)));
  }
}

Prices Replay::PricesFor(const Request& request) const {
  if (!request.has_cost && !conditions_->miss_cost) return conditions_->prices;
  return {.per_get = request.has_cost ? request.cost : *conditions_->miss_cost,
          .per_hour_waited = {}};
}

void Replay::ReadPages(std::span<const Request> requests) {
  // A miss's price is linear in its size, so the prices are consulted once for the whole run.
  const Prices prices = PricesFor({});
  const Money per_byte = policy::TransferCost(prices, 1);
  const Money per_request = policy::RequestCost(prices);
  const bool whole_pages = conditions_->whole_pages;

  accesses_.resize(requests.size());
  for (std::size_t i = 0; i < requests.size(); ++i) {
    const Request& request = requests[i];
    policy::Access& access = accesses_[i];
    access.key = trace::CombineKeys(request.key, request.size);
    access.size = whole_pages ? InWholePages(request.size) : request.size;
    access.miss_cost =
        request.has_cost ? request.cost : per_request + per_byte * Real(request.size);
    access.operation = request.operation;
    access.now = request.time;
  }
  std::array<bool, kLongestRun> hits{};
  if (ram_in_front_) {
    for (std::size_t i = 0; i < requests.size(); ++i) {
      hits[i] = ReadThroughRam(accesses_[i], PricesFor(requests[i]));
    }
  } else {
    keeper_->ReadAll(accesses_, std::span(hits).first(requests.size()));
  }
  std::uint64_t misses = 0;
  std::uint64_t whole_hits = 0;
  std::uint64_t miss_bytes = 0;
  std::uint64_t priced_misses = 0;  // Those with no cost of their own.
  std::uint64_t priced_bytes = 0;
  for (std::size_t i = 0; i < requests.size(); ++i) {
    const Request& request = requests[i];
    const auto missed = static_cast<std::uint64_t>(!hits[i]);  // A branch would guess wrong.
    misses += missed;
    whole_hits += (1 - missed) * static_cast<std::uint64_t>(!request.partial);
    miss_bytes += missed * request.size;
    if (request.has_cost) {
      outcome_.origin += request.cost * Real(missed);
    } else {
      priced_misses += missed;
      priced_bytes += missed * request.size;
    }
  }
  outcome_.misses += misses;
  outcome_.whole_hits += whole_hits;
  outcome_.gets += misses;
  outcome_.miss_bytes += miss_bytes;
  Charge(prices, priced_misses, priced_bytes);
}

void Replay::Charge(const Prices& prices, std::uint64_t gets, std::uint64_t bytes) {
  outcome_.origin += policy::BilledCost(prices, gets, bytes);
  outcome_.waiting += policy::WaitCost(prices, Real(gets) * Seconds(prices.origin_latency) +
                                                   Real(bytes) / prices.origin_bytes_per_second);
}

// A RAM hit counts as a read of the disk's copy. What nobody has asked for stays off the disk.
bool Replay::ReadThroughRam(const policy::Access& access, const Prices& prices) {
  if (!ram_in_front_) return keeper_->Read(access);
  if (access.speculative) return ram_in_front_->Read(access);
  policy::Access in_ram = access;
  in_ram.miss_cost = policy::DiskReadCost(prices, access.size);
  const bool from_ram = ram_in_front_->Read(in_ram);
  const bool on_disk = keeper_->Read(access);
  if (on_disk && !from_ram) outcome_.waiting += in_ram.miss_cost;
  return from_ram || on_disk;
}

void Replay::ReadBlocks(const Request& request) {
  const Prices prices = PricesFor(request);
  const policy::BlockLayout layout(request.object_size, conditions_->blocks);
  const ByteRange range{request.offset, request.size};
  const policy::BlockSpan asked = layout.Covering(range);
  const std::uint64_t object = trace::CombineKeys(request.key, request.object_size);
  const std::uint8_t operation = ServerOperation(request);
  const auto access_to = [&](std::uint32_t block) -> policy::Access {
    const std::uint64_t size = InWholePages(layout.Bytes(block).length);
    return {.key = trace::CombineKeys(object, block),
            .size = size,
            .miss_cost = policy::RefetchCost(prices, size, range.length),
            .operation = operation,
            .now = request.time,
            .block = true};
  };
  const auto held = [&](std::uint32_t block) {
    const policy::Access access = access_to(block);
    return keeper_->Holds(access) || (ram_in_front_ && ram_in_front_->Holds(access));
  };

  std::vector<policy::BlockSpan> plan;
  std::uint32_t first_missing = asked.first;
  while (first_missing < asked.end && held(first_missing)) ++first_missing;
  if (first_missing < asked.end) {
    const policy::BlockSpan wanted = policy::WithLikelyFooter(layout, range);
    plan = policy::PlanFetches(layout, {&wanted, 1}, held);
    // The likely footer rides on a GET that is needed anyway, or is not fetched.
    std::erase_if(plan, [&](policy::BlockSpan span) { return span.end <= asked.first; });
    ++outcome_.misses;
  } else if (static_cast<Operation>(operation) == Operation::kWhole) {
    ++outcome_.whole_hits;
  }
  // The blocks that are held come first, so that the new ones do not evict them unread.
  auto fetch = plan.begin();
  for (std::uint32_t block = asked.first; block < asked.end; ++block) {
    while (fetch != plan.end() && fetch->end <= block) ++fetch;
    if (fetch == plan.end() || !fetch->Contains(block)) ReadThroughRam(access_to(block), prices);
  }
  for (const policy::BlockSpan span : plan) {
    const std::uint64_t bytes = layout.Bytes(span).length;
    ++outcome_.gets;
    outcome_.miss_bytes += bytes;
    Charge(prices, 1, bytes);
    for (auto block = span.first; block < span.end; ++block) {
      policy::Access access = access_to(block);
      if (!asked.Contains(block)) {
        access.miss_cost = policy::RefetchCost(prices, access.size, bytes);
        access.operation = static_cast<std::uint8_t>(Operation::kReadAhead);
        access.speculative = true;
      }
      ReadThroughRam(access, prices);
    }
  }
}

Result<Outcome> Replay::Finish() {
  if (!measuring_) {
    return Error{ErrorCode::kInvalidArgument,
                 "no request is left to measure: the trace ends " +
                     FormatDuration(window_start_.value_or(now_) - now_) +
                     " before --measure-from and --warm-up do"};
  }
  outcome_.seconds = Seconds(now_ - *window_start_);
  outcome_.byte_seconds = outcome_.candidate.kind == Candidate::Kind::kFixed
                              ? static_cast<double>(outcome_.candidate.capacity) * outcome_.seconds
                              : keeper_->MeasuredByteSeconds(now_);
  outcome_.peak_bytes = keeper_->peak_bytes();
  outcome_.distinct_bytes = keeper_->distinct_bytes();
  if (ram_in_front_) {
    outcome_.ram_in_front_byte_seconds = ram_in_front_->MeasuredByteSeconds(now_);
    outcome_.ram_in_front_rent =
        conditions_->prices.ram_rent.For(outcome_.ram_in_front_byte_seconds);
    outcome_.ram_in_front_peak_bytes = ram_in_front_->peak_bytes();
  }
  if (!std::isfinite(outcome_.total().usd)) {
    return Error{ErrorCode::kInvalidArgument, "the prices are too large to add up"};
  }
  return outcome_;
}

}  // namespace ebbcache::sim
