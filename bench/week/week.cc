// The bill for a week of queries: the real cache on a fake clock, beside LRU caches of whole
// objects and of 1 MiB blocks, each at its cheapest size. It prints a line of CSV for each.
//
// usage: week_bills TABLE_FOLDER SCRATCH_FOLDER SEED PRICES...
#include <fmt/format.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <unordered_map>

#include "base/text.h"
#include "base/whole_file.h"
#include "policy/costs.h"
#include "policy/tier.h"
#include "support/scenario.h"
#include "workload.h"

namespace ebbcache::bench {
namespace {

using namespace std::chrono_literals;

constexpr Rent kDiskRent{0.00025};

// What a cache took over the week. Sizes are means.
struct Use {
  std::uint64_t requests = 0;
  std::uint64_t fetched_bytes = 0;
  double disk_bytes = 0;
  double ram_bytes = 0;

  double Bill(const Prices& prices) const {
    const double hourly = disk_bytes * prices.disk_rent.usd_per_gib_hour +
                          ram_bytes * prices.ram_rent.usd_per_gib_hour;
    return policy::BilledCost(prices, requests, fetched_bytes).usd + hourly * kWeek.count() / 1_GiB;
  }
};

struct Week {
  std::vector<std::string> contents;
  std::vector<TableFile> table;
  std::vector<Query> queries;
};

// A fixed-size LRU cache of blocks. Adjacent misses are one GET, and a read of a block that is too
// large for it goes to the origin as it is.
Use RunLru(const Week& week, std::uint64_t block_bytes, std::uint64_t capacity) {
  policy::Tier tier = *policy::Tier::Create({.capacity = capacity});
  std::unordered_map<std::uint64_t, policy::Slot> slots;
  Use use{.disk_bytes = static_cast<double>(capacity)};
  for (const Query& query : week.queries) {
    for (const auto& [file, range] : query.reads) {
      bool fetching = false;
      for (std::uint64_t at = range.offset / block_bytes * block_bytes; at < range.end();
           at += block_bytes) {
        const policy::Access access{.key = file << 40U | at,
                                    .size = std::min(block_bytes, week.table[file].size - at)};
        if (const auto slot = slots.find(access.key); slot != slots.end()) {
          tier.Touch(slot->second, access);
          fetching = false;
          continue;
        }
        use.requests += std::exchange(fetching, true) ? 0 : 1;
        if (!tier.Admits(access.size)) {
          use.fetched_bytes += std::min(range.end(), at + access.size) - std::max(range.offset, at);
          continue;
        }
        use.fetched_bytes += access.size;
        while (const auto victim = tier.PopVictim(access)) slots.erase(*victim);
        slots.emplace(access.key, tier.Insert(access));
      }
    }
  }
  return use;
}

// At sizes 10% apart, from the whole table's down to 4 MiB.
std::vector<Use> SweepLru(const Week& week, std::uint64_t block_bytes) {
  std::uint64_t capacity = 0;
  for (const TableFile& file : week.table) capacity += file.size;
  std::vector<Use> uses;
  for (; capacity > 4_MiB; capacity -= capacity / 10) {
    uses.push_back(RunLru(week, block_bytes, capacity));
  }
  return uses;
}

Use RunCache(const Week& week, const Prices& prices, const std::filesystem::path& directory) {
  constexpr Duration kStep = 5s;
  testing::Scenario s({.directory = directory, .prices = prices, .trust = {{"*"}}});
  std::vector<ObjectName> names;
  for (const std::string& contents : week.contents) {
    names.push_back(testing::NameOf(fmt::format("events/{:03}.parquet", names.size())));
    s.origin->Put(names.back().key, contents);
  }

  Use use;
  const Instant start = s.clock->Now();
  const auto wait_until = [&](Duration time) {
    while (s.clock->Now() < start + time) {
      const Duration step = std::min(kStep, start + time - s.clock->Now());
      s.executor->RunAll();
      const CacheStats held = s.cache->Stats();
      use.disk_bytes += static_cast<double>(held.disk_bytes) * Seconds(step) / Seconds(kWeek);
      s.Advance(step);
    }
  };
  std::vector<std::byte> out;
  for (const Query& query : week.queries) {
    wait_until(query.time);
    for (const auto& [file, range] : query.reads) {
      out.resize(std::max(out.size(), range.length));
      const Result<std::size_t> read =
          s.cache->Read(names[file], range.offset, std::span(out).first(range.length));
      EBB_CHECK(read && *read == range.length);
      EBB_CHECK(std::memcmp(out.data(), &week.contents[file][range.offset], range.length) == 0);
      s.executor->RunAll();
      s.clock->Advance(1ms);
    }
  }
  wait_until(kWeek);
  const testing::FakeOrigin::Counts counts = s.origin->TakeCounts();
  use.requests = counts.gets + counts.heads;
  use.fetched_bytes = counts.bytes;
  use.ram_bytes = s.cache->Stats().ram_byte_seconds / Seconds(kWeek);
  return use;
}

Week MakeWeek(const std::filesystem::path& folder, std::uint64_t seed) {
  Week week;
  using Entries = std::filesystem::directory_iterator;
  for (const auto& path : std::set<std::filesystem::path>(Entries(folder), Entries())) {
    Result<std::string> contents = ReadWholeFile(path, 4_GiB);
    EBB_CHECK(contents);
    week.table.emplace_back(week.contents.emplace_back(std::move(*contents)));
  }
  week.queries = MakeQueries(week.table, seed);
  return week;
}

void Compare(const Week& week, const std::filesystem::path& scratch,
             std::span<char* const> price_names) {
  const std::vector<Use> whole = SweepLru(week, 1_GiB * 1024);
  const std::vector<Use> blocks = SweepLru(week, 1_MiB);
  for (const std::string name : price_names) {
    Result<Prices> prices = Prices::Named(name);
    EBB_CHECK(prices);
    prices->disk_rent = kDiskRent;
    const auto bill = [&](const Use& use) { return use.Bill(*prices); };
    const auto print = [&](std::string_view cache, const Use& use) {
      std::cout << fmt::format("{},{},{},{},{},{},{}\n", name, cache, use.requests,
                               use.fetched_bytes, use.disk_bytes, use.ram_bytes, bill(use))
                << std::flush;
    };
    print("none", RunLru(week, 1_GiB * 1024, 0));
    print("whole-object LRU", std::ranges::min(whole, {}, bill));
    print("1 MiB-block LRU", std::ranges::min(blocks, {}, bill));
    print("ebbcache", RunCache(week, *prices, scratch / name));
    std::filesystem::remove_all(scratch / name);
  }
}

}  // namespace
}  // namespace ebbcache::bench

int main(int argc, char** argv) try {
  if (argc < 5) {
    std::cerr << "usage: week_bills TABLE_FOLDER SCRATCH_FOLDER SEED PRICES...\n";
    return 2;
  }
  using namespace ebbcache::bench;
  Compare(MakeWeek(argv[1], std::stoull(argv[3])), argv[2], {argv + 4, argv + argc});
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
