#include "sim/advice.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cctype>
#include <string>
#include <vector>

#include "base/check.h"
#include "base/text.h"
#include "policy/costs.h"

namespace ebbcache::sim {
namespace {

using Kind = Candidate::Kind;

constexpr double kMonthSeconds = 730 * 3600;
constexpr std::uint64_t kSmallestRam = 1_MiB;
constexpr std::uint64_t kSmallestVolume = 1_GiB;

std::vector<std::uint64_t> AtLeast(std::uint64_t smallest, std::vector<std::uint64_t> capacities) {
  std::erase_if(capacities, [&](std::uint64_t bytes) { return bytes < smallest; });
  if (capacities.empty()) capacities.push_back(smallest);
  return capacities;
}

// Tries every other capacity under GDSF, and then each eviction policy around the best of those; or
// only `eviction`, if it is given. Of those that tie, as free ones do, it takes the smallest.
Result<Outcome> BestFixed(Simulator& simulator, Rent rent, const std::string& eviction,
                          const std::vector<std::uint64_t>& capacities) {
  const auto fixed = [&](const char* usual) {
    return Candidate{
        .kind = Kind::kFixed, .eviction = eviction.empty() ? usual : eviction, .rent = rent};
  };
  std::vector<std::uint64_t> tried;
  for (auto i = (capacities.size() - 1) % 2; i < capacities.size(); i += 2) {
    tried.push_back(capacities[i]);
  }
  const auto coarse = simulator.Run(AtCapacities({fixed("gdsf")}, tried));
  EBB_TRY(coarse);
  const std::uint64_t best = Cheapest(*coarse).candidate.capacity;
  tried = capacities;
  std::erase_if(tried, [&](std::uint64_t bytes) { return bytes < best / 2 || bytes / 2 > best; });
  auto fine = simulator.Run(AtCapacities({fixed("lru"), fixed("gdsf"), fixed("s3fifo")}, tried));
  EBB_TRY(fine);
  std::ranges::stable_sort(*fine, {}, [](const Outcome& o) { return o.candidate.capacity; });
  return Cheapest(*fine);
}

Result<Outcome> BestDisk(Simulator& simulator, Rent rent, const std::string& eviction,
                         const std::vector<std::uint64_t>& capacities) {
  const auto alone = BestFixed(simulator, rent, eviction, AtLeast(kSmallestVolume, capacities));
  EBB_TRY(alone);
  Candidate disk = alone->candidate;
  disk.name = "fixed disk (" + disk.eviction + ") + elastic RAM";
  disk.rental = "learned";
  disk.ram_in_front = kUnbounded;
  const auto outcomes = simulator.Run({disk});
  EBB_TRY(outcomes);
  return outcomes->front();
}

// Elastic RAM is paid for by use, so its limit only has to clear the peak.
std::uint64_t LimitAbove(std::uint64_t peak) { return std::max(std::bit_ceil(peak), 64_MiB); }

// Requires: a power of two, so that it prints exactly.
std::string SizeFlag(std::uint64_t bytes) {
  std::string text = FormatSize(bytes);
  std::erase(text, ' ');
  return text;
}

// `text` as one word of a shell's command.
std::string ShellWord(const std::string& text) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '/' || c == '.' || c == '_' || c == '-';
  };
  if (std::ranges::all_of(text, plain)) return text;
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? "'\\''" : std::string(1, c);
  return word + "'";
}

// `uncached` gives the mean price of a GET, where the trace or --miss-cost sets it.
Prices ServerPrices(const Outcome& uncached, const Simulator& simulator) {
  if (simulator.conditions().miss_cost || simulator.trace().summary().has_costs) {
    return {.per_get = uncached.origin * (1.0 / uncached.requests), .per_hour_waited = {}};
  }
  return simulator.conditions().prices;
}

std::string ServeCommand(const Outcome& best, Prices prices, const BlockSizes& blocks,
                         const std::string& model_file) {
  const Candidate& cache = best.candidate;
  const Prices usual;
  std::string command = "ebbcache serve --origin aws";
  if (cache.ram_in_front > 0) {
    command +=
        fmt::format(" --ram {} --disk {}", SizeFlag(LimitAbove(best.ram_in_front_peak_bytes)),
                    SizeFlag(cache.capacity));
  } else {
    command += fmt::format(" --ram {} --disk 0", SizeFlag(cache.capacity));
    prices.ram_rent = cache.kind == Kind::kFixed ? Rent{} : cache.rent;
  }
  if (prices.ram_rent > Rent{}) {
    command += " --rental " + cache.rental;
    if (cache.rental == "learned" && !model_file.empty())
      command += " --model " + ShellWord(model_file);
  }
  command += " --eviction " + cache.eviction;
  if (blocks != BlockSizes{}) {
    command += fmt::format(" --blocks {},{},{}", SizeFlag(blocks.edge), SizeFlag(blocks.edge_span),
                           SizeFlag(blocks.largest));
  }
  const auto add = [&](const char* flag, double price, double usual_price) {
    if (price != usual_price) command += fmt::format(" {} {:.6g}", flag, price);
  };
  add("--ram-rent", prices.ram_rent.usd_per_gib_hour, usual.ram_rent.usd_per_gib_hour);
  add("--get-price", prices.per_get.usd * 1000, usual.per_get.usd * 1000);
  add("--transfer-price", prices.per_gib.usd, usual.per_gib.usd);
  add("--wait-price", prices.per_hour_waited.usd, usual.per_hour_waited.usd);
  if (best.whole_hits > 0) command += " --trust 'BUCKET/PREFIX*=forever'";
  return command;
}

// The costs of the same cache when it trusts nothing.
Outcome WithHeads(Outcome outcome, const Prices& prices) {
  outcome.origin += policy::BilledCost(prices, outcome.whole_hits, 0);
  outcome.waiting += policy::WaitCost(
      prices, static_cast<double>(outcome.whole_hits) * Seconds(prices.origin_latency));
  return outcome;
}

std::string TrustCaveat(const Outcome& untrusted, const Outcome& uncached, double scale) {
  return fmt::format(
      "These figures need --trust, which is only right for objects that do not change: put yours "
      "in place of BUCKET/PREFIX. Without it, each hit on a whole object costs a HEAD, at the "
      "price "
      "of a GET, and the bill is {} a month{}{}.",
      FormatMoney(untrusted.bill() * scale),
      uncached.waiting.usd > 0
          ? fmt::format(" ({} with waiting)", FormatMoney(untrusted.total() * scale))
          : "",
      untrusted.total() < uncached.total() ? "" : ", so the cache does not pay for itself");
}

std::string Relative(Money cost, Money baseline) {
  if (std::abs((cost - baseline).usd) <= 5e-4 * baseline.usd) return "the same as";
  if (baseline.usd == 0) return "more than";
  return FormatPercent(std::abs(1 - cost / baseline)) +
         (cost < baseline ? " less than" : " more than");
}

}  // namespace

Result<Findings> Advise(Simulator& simulator, const AdviceOptions& options) {
  const Rent ram_rent = options.ram_rent;
  const std::optional<Rent> disk_rent = options.disk_rent;
  const auto elastic = [&](const std::string& rental) {
    Candidate cache{"elastic RAM (" + rental + ")", Kind::kElastic, rental};
    if (!options.eviction.empty()) cache.eviction = options.eviction;
    return cache.WithRent(ram_rent);
  };
  const auto unsized = simulator.Run(
      {Candidate{"no cache"}, elastic("learned"), elastic("breakeven"),
       Candidate{"RAM that knows the future (opt)", Kind::kOptimal}.WithRent(ram_rent)});
  EBB_TRY(unsized);
  const Outcome& uncached = unsized->front();
  if (uncached.seconds == 0) {
    return Error{
        ErrorCode::kInvalidArgument,
        "every request has the same time, so there is no month to scale to: give --policy"};
  }
  const auto capacities = simulator.CapacitiesWorthTrying(ram_rent);
  EBB_TRY(capacities);
  auto fixed = BestFixed(simulator, ram_rent, options.eviction, AtLeast(kSmallestRam, *capacities));
  EBB_TRY(fixed);
  fixed->candidate.name = "best fixed RAM (" + fixed->candidate.eviction + ")";

  std::vector<Outcome> caches = {(*unsized)[1], (*unsized)[2]};
  for (Outcome& cache : caches) cache.candidate.capacity = LimitAbove(cache.peak_bytes);
  // A limit near the best fixed size can save more than the TTLs do alone.
  Candidate limited = elastic("learned");
  limited.eviction = fixed->candidate.eviction;
  limited.name = "elastic RAM (learned+" + limited.eviction + ")";
  const std::uint64_t limit = fixed->candidate.capacity;
  const auto within_limits = simulator.Run(AtCapacities({limited}, {limit, 2 * limit}));
  EBB_TRY(within_limits);
  caches[0] = Cheapest({caches[0], Cheapest(*within_limits)});
  const Outcome best_elastic = Cheapest(caches);
  caches.insert(caches.begin(), *fixed);
  if (disk_rent) {
    const auto disk = BestDisk(simulator, *disk_rent, options.eviction, *capacities);
    EBB_TRY(disk);
    caches.push_back(*disk);
  }
  const Outcome best = Cheapest(caches);
  caches.insert(caches.begin(), uncached);
  caches.push_back(unsized->back());

  const double scale = kMonthSeconds / uncached.seconds;
  const auto monthly = [&](Money money) { return FormatMoney(money * scale); };
  const bool waits = uncached.waiting.usd > 0;
  std::string title = fmt::format("Dollars a month, with RAM at ${:g}", ram_rent.usd_per_gib_hour);
  if (disk_rent) title += fmt::format(" and disk at ${:g}", disk_rent->usd_per_gib_hour);
  const Prices prices = ServerPrices(uncached, simulator);
  Findings findings{
      .introduction = DescribeTrace(simulator.trace().summary()),
      .tables = {OutcomeTable(title + " a GiB-hour", caches, scale)},
      .command = ServeCommand(best, prices, simulator.conditions().blocks, options.model_file),
      .to_month = scale};
  const Duration measured(static_cast<std::int64_t>(uncached.seconds * 1e9));
  findings.advice.push_back(fmt::format(
      "{}Elastic RAM costs {} {}{}. The month is scaled from {} of requests{}. "
      "It leaves out HEADs, listings and the server's CPU.",
      waits ? "Waiting is readers' time at --wait-price, which nobody bills. " : "",
      Relative(best_elastic.total(), std::min(fixed->total(), uncached.total())),
      uncached.total() < fixed->total() ? "no cache" : "the best fixed size",
      waits ? ", waiting included" : "", FormatDuration(measured),
      measured < std::chrono::hours(24) ? ", too short to show reuse from day to day" : ""));
  if (disk_rent == Rent{}) {
    findings.advice.emplace_back(
        "The disk is free, so its size is the smallest tried that saves as much as any. To weigh a "
        "smaller one, give it as --capacity, with --ram.");
  }
  findings.advice.push_back(fmt::format(
      "{} {}, for {} a month against {} with no cache{}.",
      best.total() < uncached.total() ? "Recommendation:"
                                      : "Recommendation: no cache, as none pays for itself. The "
                                        "nearest is",
      best.candidate.name, monthly(best.bill()), monthly(uncached.bill()),
      waits ? fmt::format(" ({} against {} with waiting)", monthly(best.total()),
                          monthly(uncached.total()))
            : ""));
  if (best.whole_hits > 0) {
    findings.advice.push_back(TrustCaveat(WithHeads(best, prices), uncached, scale));
  }
  return findings;
}

}  // namespace ebbcache::sim
