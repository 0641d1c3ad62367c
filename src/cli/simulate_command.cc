#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <thread>

#include "base/whole_file.h"
#include "cli/commands.h"
#include "cli/simulate_input.h"
#include "policy/tier.h"
#include "sim/advice.h"
#include "sim/layouts.h"
#include "sim/replay.h"
#include "sim/report.h"
#include "trace/cells.h"

namespace ebbcache::cli {
namespace {

using sim::Candidate;
using sim::Outcome;

struct SimulateArgs {
  TraceInput input;
  std::vector<std::string> policies;
  std::vector<std::uint64_t> capacities;
  std::string eviction;
  std::uint64_t ram_in_front = 0;
  bool disk_rent_given = false;
  bool from_half = false;
  std::optional<Duration> from_start;
  std::string model;
  std::string report;
  bool json = false;
  std::uint64_t threads = std::max(1U, std::thread::hardware_concurrency());

  Rent rent() const {
    const Prices& prices = input.conditions.prices;
    return input.rent.value_or(ram_in_front > 0 ? prices.disk_rent : prices.ram_rent);
  }
  bool wants_advice() const {
    return policies.empty() && capacities.empty() && ram_in_front == 0 && !json;
  }
};

Result<void> SetCapacities(SimulateArgs& args, std::string_view text) {
  std::vector<std::string> items;
  EBB_TRY(ListOnto(items)(text));
  for (const std::string& item : items) {
    EBB_TRY(Onto(args.capacities, ParseSize)(item));
    if (item.size() > 1 && item[0] == '0' && item[1] >= '0' && item[1] <= '9') {
      return Error{ErrorCode::kInvalidArgument, Quoted(text) + " has a size " + Quoted(item) +
                                                    ": commas part sizes, not thousands"};
    }
    if (args.capacities.back() == 0) {
      return Error{ErrorCode::kInvalidArgument,
                   "a capacity cannot be 0: no cache is --policy none"};
    }
  }
  return {};
}

Result<void> SetMeasureFrom(SimulateArgs& args, std::string_view text) {
  sim::Window& window = args.input.conditions.window;
  args.from_half = text == "half" || text == "paper";
  if (text == "paper") window.warm_up = std::chrono::hours(24);
  if (args.from_half) return {};
  const trace::ReadOptions& options = args.input.options;
  if (const auto time = trace::ParseTime(text, options.time_unit, options.time_format)) {
    window.from_time = *time;
  } else if (const auto after = ParseDuration(text)) {
    args.from_start = *after;
  } else {
    return Error{
        ErrorCode::kInvalidArgument,
        Quoted(text) + " is not half, paper, a time as the trace spells it, or a duration"};
  }
  return {};
}

// Settles what --measure-from left until the trace was known.
Result<void> PlaceWindow(SimulateArgs& args, const trace::Summary& summary) {
  sim::Window& window = args.input.conditions.window;
  if (window.from_time && *window.from_time < summary.first) {
    return Error{
        ErrorCode::kInvalidArgument,
        "--measure-from: that time is " + FormatDuration(summary.first - *window.from_time) +
            " before the trace starts; a duration after its start needs a unit, as in 90s"};
  }
  if (args.from_half) window.from_request = summary.requests / 2;
  if (args.from_start) {
    window.from_time = summary.first;
    window.warm_up = std::min(window.warm_up + *args.from_start, Duration(std::chrono::years(100)));
  }
  return {};
}

Result<std::vector<Candidate>> ParsePolicies(const SimulateArgs& args) {
  std::vector<std::string> names = args.policies;
  if (names.empty()) {
    // The paper sets its elastic caches against GDSF, and lets GDSF evict for them.
    const std::string eviction = args.eviction.empty() ? "+gdsf" : "";
    names = {"learned" + eviction, "breakeven" + eviction, "gdsf", "lru", "s3fifo", "opt", "none"};
  }
  std::vector<Candidate> policies;
  for (const std::string& name : names) {
    auto policy = Candidate::Parse(name, args.eviction.empty() ? "lru" : args.eviction);
    if (!policy) return policy.error().In("--policy");
    if (policy->rental.starts_with("ttl:") && args.rent() == Rent{}) {
      return Error{ErrorCode::kInvalidArgument,
                   Quoted(name) + " needs a rent: with a rent of 0 nothing expires"};
    }
    if (policy->takes_capacity()) policy->ram_in_front = args.ram_in_front;
    if (policy->ram_in_front > 0 && sim::TrainsOnFirstHalf(*policy)) {
      return Error{ErrorCode::kInvalidArgument, "--ram needs a policy that the server can run"};
    }
    if (policy->kind == Candidate::Kind::kFixed && args.ram_in_front > 0)
      policy->rental = "learned";
    policies.push_back(policy->WithRent(args.rent()));
  }
  return policies;
}

// With no --capacity, elastic caches are unbounded and fixed ones are tried at many sizes.
Result<std::vector<Candidate>> Sized(const SimulateArgs& args,
                                     const std::vector<Candidate>& policies,
                                     sim::Simulator& simulator) {
  if (!args.capacities.empty()) return sim::AtCapacities(policies, args.capacities);
  std::vector<Candidate> sized;
  for (const Candidate& policy : policies) {
    if (policy.kind != Candidate::Kind::kFixed) {
      sized.push_back(policy);
      continue;
    }
    const auto capacities = simulator.CapacitiesWorthTrying(args.rent());
    EBB_TRY(capacities);
    for (const std::uint64_t bytes : *capacities) sized.push_back(policy.WithCapacity(bytes));
  }
  return sized;
}

// The one cache asked for, if it can run while the trace is first read.
std::optional<Candidate> SoleCandidate(const SimulateArgs& args,
                                       const std::vector<Candidate>& policies) {
  if (policies.size() > 1 || args.capacities.size() > 1 || args.from_half || args.from_start ||
      !args.report.empty() || sim::TrainsOnFirstHalf(policies[0])) {
    return std::nullopt;
  }
  if (!args.capacities.empty()) return policies[0].WithCapacity(args.capacities[0]);
  return policies[0].kind == Candidate::Kind::kFixed ? std::nullopt : std::optional(policies[0]);
}

Result<sim::Findings> Advise(const SimulateArgs& args, sim::Simulator& simulator) {
  // Disk is weighed only where every price is a real one.
  const sim::Conditions& conditions = simulator.conditions();
  std::optional<Rent> disk_rent;
  if (!args.input.rent && !conditions.miss_cost && !simulator.trace().summary().has_costs) {
    disk_rent = args.disk_rent_given ? conditions.prices.disk_rent : sim::kVolumeRent;
  }
  return sim::Advise(simulator, {.ram_rent = args.rent(),
                                 .disk_rent = disk_rent,
                                 .eviction = args.eviction,
                                 .model_file = args.model});
}

sim::Findings Tabulate(const std::vector<Outcome>& outcomes, const trace::Summary& summary) {
  const Outcome& any = outcomes.front();
  const std::string title =
      fmt::format("Dollars for {} {} requests, with rent at ${:g} a GiB-hour",
                  any.requests == summary.requests ? "all" : "the last",
                  sim::FormatCount(any.requests), any.candidate.rent.usd_per_gib_hour);
  return {sim::DescribeTrace(summary), {sim::OutcomeTable(title, outcomes)}};
}

Result<void> LoadModel(SimulateArgs& args) {
  if (args.model.empty()) return {};
  const auto model = ReadWholeFile(args.model, 16_MiB);
  EBB_TRY(model);
  if (const auto valid = policy::Tier::Create({.rental = "learned"})->LoadModel(*model); !valid) {
    return valid.error().In(Quoted(args.model));
  }
  args.input.conditions.model = *model;
  return {};
}

Result<void> WriteReport(const SimulateArgs& args, sim::Simulator& simulator,
                         const sim::Findings& findings, const std::vector<Candidate>& policies) {
  std::string title;
  for (const std::filesystem::path path : args.input.paths) {
    const auto name = (path.has_filename() ? path : path.parent_path()).filename();
    title += (title.empty() ? "" : ", ") + (path == "-" ? "Standard input" : name.string());
  }
  const auto page = sim::Report(simulator, title, findings, policies, args.rent());
  EBB_TRY(page);
  return WriteWholeFile(args.report, *page);
}

Result<void> Simulate(SimulateArgs& args) {
  const auto policies = ParsePolicies(args);
  EBB_TRY(policies);
  EBB_TRY(args.input.CheckOutput(args.report));
  if (AreSameFile(args.report, args.model)) {
    return Error{ErrorCode::kInvalidArgument,
                 Quoted(args.report) + " is the model: name another file"};
  }
  EBB_TRY(LoadModel(args));

  sim::Conditions& conditions = args.input.conditions;
  conditions.whole_pages = args.wants_advice();
  std::optional<sim::Replay> sole;
  trace::Consumer feed;
  if (const auto candidate = SoleCandidate(args, *policies)) {
    auto replay = sim::Replay::Create(*candidate, conditions);
    EBB_TRY(replay);
    sole = *std::move(replay);
    feed = [&](std::span<const trace::Request> requests) { sole->Feed(requests); };
  }
  ProgressLine progress;
  const auto trace = args.input.Open(progress, feed);
  EBB_TRY(trace);
  const trace::Summary& summary = trace->summary();
  if (!trace->streamed()) sole.reset();
  EBB_TRY(PlaceWindow(args, summary));
  sim::Simulator simulator(*trace, conditions, args.threads, [&](auto done, auto total) {
    if (!progress.Due()) return;
    progress.Show(fmt::format("Simulating: {:.1f} of {} runs", 1.0 * done / summary.requests,
                              total / summary.requests));
  });

  std::vector<Outcome> outcomes;
  if (sole) {
    const auto outcome = sole->Finish();
    EBB_TRY(outcome);
    outcomes = {*outcome};
  } else if (!args.wants_advice()) {
    const auto candidates = Sized(args, *policies, simulator);
    EBB_TRY(candidates);
    const auto all = simulator.Run(*candidates);
    EBB_TRY(all);
    outcomes = *all;
  }
  auto findings = outcomes.empty() ? Advise(args, simulator) : Tabulate(outcomes, summary);
  EBB_TRY(findings);
  if (summary.has_offsets && (!args.json || !args.report.empty())) {
    const auto layouts = sim::CompareLayouts(*trace, conditions.blocks);
    EBB_TRY(layouts);
    findings->tables.push_back(sim::LayoutTable(*layouts));
  }
  progress.Erase();
  std::fputs((args.json ? sim::AsJson(outcomes) : sim::AsText(*findings)).c_str(), stdout);
  if (args.report.empty()) return {};
  return WriteReport(args, simulator, *findings, *policies);
}

// A recommendation tells a disk that is said to be free from one whose rent was not given.
void WatchDiskRent(SimulateArgs& args, Flag& flag) {
  flag.help += fmt::format(" (default: {}, or {:g} for a recommendation)", flag.fallback,
                           sim::kVolumeRent.usd_per_gib_hour);
  flag.fallback.clear();
  flag.set = [&args, set = flag.set](std::string_view text) {
    args.disk_rent_given = true;
    return set(text);
  };
}

}  // namespace

Command SimulateCommand() {
  const auto args = std::make_shared<SimulateArgs>();
  std::vector<Flag> flags = {
      args->input.PathsFlag(),
      {.name = "--policy",
       .value = "A,B",
       .help = "Elastic: learned, breakeven, randomized, perpage-breakeven, perpage-randomized or "
               "ttl:DURATION, each also as RENTAL+EVICTION. Fixed size: lru, gdsf or s3fifo. "
               "Also opt and none",
       .set = ListOnto(args->policies),
       .repeatable = true},
      {.name = "--capacity",
       .value = "SIZE,...",
       .help = "Without it, elastic caches are unbounded and fixed ones are tried at many sizes",
       .set = [args](std::string_view text) { return SetCapacities(*args, text); },
       .repeatable = true},
      {"--eviction",
       "POLICY",
       "For elastic policies that name none, if not lru; a recommendation tries no other",
       Into(args->eviction),
       "",
       {"lru", "gdsf", "s3fifo"}},
      {"--ram", "SIZE", "Make each cache a disk at --disk-rent, behind this much elastic RAM",
       Into(args->ram_in_front, ParseSize)},
      {"--model", "FILE", "A model from `ebbcache train` for learned to start from",
       Into(args->model)},
      {"--json", "", "Print the results as JSON", Into(args->json)},
      {"--report", "FILE", "Also write an HTML page with charts", Into(args->report)}};
  args->input.AddCostFlags(flags);
  WatchDiskRent(*args, *std::ranges::find(flags, "--disk-rent", &Flag::name));
  args->input.AddFormatFlags(flags);
  flags.insert(flags.end(),
               {{"--measure-from", "WHEN",
                 "Count costs from half (the middle request), paper (a day after it), a time as "
                 "the trace spells it, or a duration after its start",
                 [args](std::string_view text) { return SetMeasureFrom(*args, text); }},
                {"--warm-up", "DURATION", "Start counting this much later still",
                 Into(args->input.conditions.window.warm_up, ParseDuration)},
                {"--seed", "N", "For the randomized policies",
                 Into(args->input.conditions.seed, Between(0, UINT64_MAX)), "1"},
                {"--threads", "N", "How many caches to run at once; one for each core by default",
                 Into(args->threads, Between(1, 1024))}});
  return {.name = "simulate",
          .summary = "Find what a cache would cost on a trace, and how big it should be",
          .details =
              "It reads CSV and TSV (time,key,size, and optionally offset, object_size, cost, "
              "op and bucket), S3 server access logs, traces from `serve --record`, oracleGeneral "
              "and MSR. With only a trace, it recommends a cache and its flags.",
          .examples = {{"Get a recommendation", "ebbcache simulate s3-logs/ --report report.html"},
                       {"Compare policies",
                        "ebbcache simulate trace.csv.zst --policy lru,learned+gdsf,opt --capacity "
                        "1GiB,4GiB"},
                       {"Follow the paper's protocol",
                        "ebbcache simulate trace.csv --policy perpage-breakeven --miss-cost 1 "
                        "--rent 400 --measure-from paper --json"}},
          .flags = std::move(flags),
          .run = [args] { return Simulate(*args); }};
}

}  // namespace ebbcache::cli
