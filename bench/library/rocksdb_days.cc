// Three days of reads from RocksDB, with an elastic block cache and with LRUCache at its best
// sizes.
//
// Reads follow Zipf 0.9 over 2 GiB, at a rate that swings 10:1 each day. A replaced clock says when
// each read is due, so the days take as long as the reads do.
#include <malloc.h>
#include <rocksdb/perf_context.h>

#include <CLI/CLI.hpp>
#include <array>
#include <map>
#include <numbers>
#include <numeric>
#include <optional>

#include "base/text.h"
#include "ebbcache/rocksdb_cache.h"
#include "support/fake_clock.h"
#include "support/process_memory.h"
#include "zipf_database.h"

namespace ebbcache::bench {
namespace {

constexpr std::uint32_t kAllBlocks = 2_GiB / kBlockBytes;
constexpr int kMinutesPerDay = 24 * 60;
constexpr int kMinutes = 3 * kMinutesPerDay;
constexpr Money kMissCost{1e-9};  // Costs are printed in misses, so any amount would do.

struct Settings {
  std::string directory;
  double reads_per_day = 3e6;
  std::vector<double> break_evens{0.001, 0.01, 0.1};
  double protected_share = rocksdb::LRUCacheOptions().high_pri_pool_ratio;
  bool lru_with_database = false;
  std::uint64_t seed = 1;
  RocksDbCacheOptions cache;
};

double ReadsInMinute(const Settings& settings, int minute) {
  const double phase = 2 * std::numbers::pi * (minute + 0.5) / kMinutesPerDay;
  return settings.reads_per_day / kMinutesPerDay * (1 - 9.0 / 11 * std::cos(phase));
}

bool InPeakHour(int minute) { return (minute + 30) % kMinutesPerDay / 60 == 12; }

// A cache's run, minute by minute.
struct Run {
  std::uint64_t capacity = 0;  // Of an LRUCache, which pays for all of it.
  std::vector<double> misses;
  std::vector<double> bytes;            // That pay rent.
  std::vector<std::int64_t> process{};  // The growth of the process's memory, each hour.

  // In misses, if a block breaks even in that share of a day.
  double Cost(double break_even, bool peak_hours_only = false) const {
    double cost = 0;
    for (int minute = 0; minute < kMinutes; ++minute) {
      if (peak_hours_only && !InPeakHour(minute)) continue;
      cost += misses[minute] + bytes[minute] / kBlockBytes / (break_even * kMinutesPerDay);
    }
    return cost;
  }
};

// What RocksDB does to its cache for one read, less the read. True on a hit.
bool ReadWithoutDatabase(rocksdb::Cache& cache, std::uint32_t block) {
  const std::array<std::uint64_t, 2> words{1, block};
  const rocksdb::Slice key(reinterpret_cast<const char*>(words.data()), sizeof(words));
  rocksdb::Cache::Handle* handle = cache.Lookup(key);
  const bool hit = handle != nullptr;
  const auto keep = [](const rocksdb::Slice&, void*) {};
  // The charge includes RocksDB's own Block object.
  if (!hit) Check(cache.Insert(key, &cache, kBlockBytes + 80, keep, &handle));
  cache.Release(handle);
  return hit;
}

class Days {
 public:
  explicit Days(Settings settings)
      : settings_(std::move(settings)),
        reads_(DrawBlocks(shares_, static_cast<std::size_t>(3 * settings_.reads_per_day) + 1,
                          settings_.seed)) {}

  void Report() {
    std::map<int, Run> sweep;
    std::array<double, 3> sums{};
    for (const double break_even : settings_.break_evens) {
      const auto best_lru = [&](bool for_peak) {
        const Run& best = CheapestLru(sweep, break_even, for_peak);
        return real() && settings_.lru_with_database ? Lru(best.capacity, true) : best;
      };
      const Run peak = best_lru(true);
      const Run whole = best_lru(false);
      const Run elastic = Elastic(break_even);
      const double bound = LeastCost(break_even);
      fmt::print("\nA block breaks even in {}% of a day\n{:<28}{:>12}{:>10}{:>12}{:>14}\n",
                 100 * break_even, "", "mean memory", "misses", "total cost", "of peak-sized");
      const double base = peak.Cost(break_even);
      PrintRun("LRUCache, sized for peak", peak, break_even, base);
      PrintRun("LRUCache, sized for the run", whole, break_even, base);
      PrintRun("RocksDbCache", elastic, break_even, base);
      fmt::print("{:<50}{:>12.0f}{:>14.3f}\n", "Knowing every block's rate", bound, bound / base);
      PrintLastDay(elastic);
      sums[0] += whole.Cost(break_even) / base;
      sums[1] += elastic.Cost(break_even) / base;
      sums[2] += bound / base;
    }
    for (double& sum : sums) sum /= static_cast<double>(settings_.break_evens.size());
    fmt::print("\nMean, of peak-sized: best fixed size {:.3f}, RocksDbCache {:.3f}, bound {:.3f}\n",
               sums[0], sums[1], sums[2]);
  }

 private:
  bool real() const { return !settings_.directory.empty(); }

  // Calls `end_of_minute()`, which returns the mean bytes of that minute.
  Run Replay(const std::shared_ptr<rocksdb::Cache>& cache, bool with_database,
             testing::FakeClock& clock, const std::function<double()>& end_of_minute) const;

  Run Lru(std::uint64_t capacity, bool with_database) const {
    testing::FakeClock clock;
    Run run = Replay(rocksdb::NewLRUCache(capacity, 0, false, settings_.protected_share),
                     with_database, clock, [=] { return static_cast<double>(capacity); });
    run.capacity = capacity;
    return run;
  }

  Run Elastic(double break_even) const {
    const auto clock = std::make_shared<testing::FakeClock>();
    RocksDbCacheOptions options = settings_.cache;
    options.miss_cost = kMissCost;
    options.elastic.capacity = 4_GiB;
    options.elastic.rent = {kMissCost.usd / (24 * break_even * kBlockBytes / 1_GiB)};
    options.elastic.background = false;
    options.elastic.clock = clock;
    const auto cache = *RocksDbCache::Create(options);
    double byte_seconds = 0;
    return Replay(cache, real(), *clock, [&] {
      cache->Maintain();
      const double before = std::exchange(byte_seconds, cache->Stats().byte_seconds);
      return (byte_seconds - before) / 60;
    });
  }

  // Descends through sizes a fifth apart, from that of the blocks which are worth their rent.
  // `tried` keeps the runs.
  const Run& CheapestLru(std::map<int, Run>& tried, double break_even, bool for_peak) const {
    const auto cost = [&](int step) {
      if (!tried.contains(step)) tried[step] = Lru(std::llround(std::pow(1.2, step)), false);
      return tried[step].Cost(break_even, for_peak);
    };
    const double reads = ReadsInMinute(settings_, kMinutesPerDay / (for_peak ? 2 : 4));
    const auto worthy = std::ranges::count_if(
        shares_, [&](double share) { return share * reads * break_even * kMinutesPerDay >= 1; });
    int step = static_cast<int>(std::log((worthy + 1) * kBlockBytes) / std::log(1.2));
    for (const int direction : {1, -1}) {
      while (cost(step + direction) < cost(step)) step += direction;
    }
    return tried[step];
  }

  // Reads are independent, so no cache that cannot see the future does better than to keep just
  // the blocks whose expected misses cost more than their rent.
  double LeastCost(double break_even) const {
    double cost = 0;
    for (int minute = 5; minute < kMinutesPerDay; minute += 10) {
      const double reads = ReadsInMinute(settings_, minute);
      const double rent = 1 / (break_even * kMinutesPerDay);
      for (const double share : shares_) cost += 30 * std::min(share * reads, rent);
    }
    return cost;
  }

  static void PrintRun(std::string_view name, const Run& run, double break_even, double base) {
    const double bytes = std::accumulate(run.bytes.begin(), run.bytes.end(), 0.0) / kMinutes;
    fmt::print("{:<28}{:>12}{:>10.0f}{:>12.0f}{:>14.3f}", name,
               FormatSize(static_cast<std::uint64_t>(bytes)),
               std::accumulate(run.misses.begin(), run.misses.end(), 0.0), run.Cost(break_even),
               run.Cost(break_even) / base);
    if (!run.process.empty()) {
      Run measured = run;
      for (int i = 0; i < kMinutes; ++i)
        measured.bytes[i] = static_cast<double>(run.process[i / 60]);
      fmt::print("  ({:.0f} with rent on the process's memory)", measured.Cost(break_even));
    }
    fmt::print("\n");
  }

  static void PrintLastDay(const Run& run) {
    std::array<std::string, 3> rows{"hour of day 3  ", "cached MiB     ", "process, +MiB  "};
    for (std::size_t hour = 48; hour <= 72; hour += 3) {
      rows[0] += fmt::format("{:>8}", hour - 48);
      rows[1] += fmt::format("{:>8.1f}", run.bytes[hour * 60 - 1] / 1_MiB);
      if (run.process.empty()) continue;
      rows[2] += fmt::format("{:>8.1f}", static_cast<double>(run.process[hour - 1]) / 1_MiB);
    }
    fmt::print("{}\n{}\n{}\n", rows[0], rows[1], run.process.empty() ? "" : rows[2]);
    std::fflush(stdout);
  }

  const Settings settings_;
  const std::vector<double> shares_ = ZipfShares(kAllBlocks);
  const std::vector<std::uint32_t> reads_;
};

Run Days::Replay(const std::shared_ptr<rocksdb::Cache>& cache, bool with_database,
                 testing::FakeClock& clock, const std::function<double()>& end_of_minute) const {
  std::optional<Database> database;
  if (with_database) database.emplace(settings_.directory, kAllBlocks, cache);
  malloc_trim(0);
  const std::int64_t memory_before = testing::AnonymousBytes();
  rocksdb::SetPerfLevel(rocksdb::PerfLevel::kEnableCount);

  Run run;
  std::size_t next = 0;
  double due = 0;
  for (int minute = 0; minute < kMinutes; ++minute) {
    due += ReadsInMinute(settings_, minute);
    const std::size_t count = static_cast<std::size_t>(due) - next;
    const Duration gap = Duration(std::chrono::minutes(1)) / std::max<std::size_t>(count, 1);
    if (count == 0) clock.Advance(gap);
    std::uint64_t misses = 0;
    rocksdb::get_perf_context()->Reset();
    for (const std::size_t end = next + count; next < end; ++next) {
      clock.Advance(gap);
      if (database) {
        database->Read(reads_[next]);
      } else {
        misses += ReadWithoutDatabase(*cache, reads_[next]) ? 0 : 1;
      }
    }
    if (database) misses = rocksdb::get_perf_context()->block_read_count;
    run.misses.push_back(static_cast<double>(misses));
    run.bytes.push_back(end_of_minute());
    if (database && minute % 60 == 59) {
      run.process.push_back(testing::AnonymousBytes() - memory_before);
    }
  }
  return run;
}

}  // namespace
}  // namespace ebbcache::bench

int main(int argc, char** argv) try {
  ebbcache::bench::Settings settings;
  CLI::App app("Three days of reads from RocksDB, with an elastic block cache and with LRUCache");
  app.add_option("--dir", settings.directory,
                 "The database, made if missing. Without one, only the caches run.");
  app.add_option("--reads-per-day", settings.reads_per_day)->check(CLI::Range(1e3, 1e9));
  app.add_option("--break-even", settings.break_evens, "As shares of a day");
  app.add_option("--high-pri-pool-ratio", settings.protected_share)->check(CLI::Range(0.0, 1.0));
  app.add_flag("--lru-with-database", settings.lru_with_database,
               "Put LRUCache in the database too: the same misses, in three times as long");
  app.add_option("--rental", settings.cache.elastic.rental);
  app.add_option("--history-bytes-per-entry", settings.cache.elastic.history_bytes_per_entry);
  app.add_option("--shards", settings.cache.elastic.shards);
  app.add_option("--seed", settings.seed);
  CLI11_PARSE(app, argc, argv);
  ebbcache::bench::Days(settings).Report();
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
