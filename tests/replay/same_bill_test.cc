// The real cache records a trace, and the simulator replays it.
#include <gtest/gtest.h>

#include <chrono>
#include <random>
#include <string>

#include "policy/costs.h"
#include "sim/simulator.h"
#include "support/scenario.h"
#include "support/trace_files.h"
#include "trace/recorder.h"

namespace ebbcache {
namespace {

struct CacheSetup {
  const char* name;
  const char* policy;
  std::uint64_t ram_bytes;
  std::uint64_t disk_bytes;
  // The cache copies blocks from RAM to disk in the background, so the disk's policy hears of one
  // read's blocks in another order than the simulator's does. Only a learner can tell.
  double tolerance = 0;
};

void PrintTo(const CacheSetup& setup, std::ostream* out) { *out << setup.name; }

// Readers open one of a few objects, then read its tail, all of it, or one of its "columns".
void RunWorkload(testing::Scenario& s) {
  constexpr int kObjects = 12;
  const auto size_of = [](std::uint64_t object) { return 3001 + object * object * 9973; };
  for (int i = 0; i < kObjects; ++i) {
    s.origin->Put(std::to_string(i), testing::PatternBytes(size_of(i), i));
  }
  s.origin->piece_bytes = 4_MiB;  // So that the GETs of one read end in order.
  std::mt19937 random(1);
  for (int step = 0; step < 2500; ++step) {
    const std::uint64_t object = kObjects - 1 - random() % (1 + random() % kObjects);
    const std::uint64_t size = size_of(object);
    const std::uint64_t column = random() % (1 + random() % 40);
    ByteRange range{size * column / 40, size / 40 / (1 + column % 3)};
    if (step % 7 == 0) range = {size - 2000, 2000};
    if (step % 97 == 0) range = {0, size};

    if (step > 0) s.Advance(std::chrono::milliseconds(random() % (step % 50 == 0 ? 90'000 : 900)));
    const std::string key = std::to_string(object);
    ASSERT_OK(s.Open(key));
    ASSERT_OK(s.Get(key, range.offset, range.length));
  }
}

class SameBill : public ::testing::TestWithParam<CacheSetup>, public testing::TraceFiles {};

TEST_P(SameBill, FromTheCacheAndFromTheSimulator) {
  const CacheSetup setup = GetParam();
  // Blocks break even in seconds to minutes, so that many expire and many do not.
  const Prices prices{
      .per_gib = {0.02}, .ram_rent = {setup.disk_bytes > 0 ? 0.05 : 5}, .disk_rent = {2}};
  sim::Candidate candidate = *sim::Candidate::Parse(setup.policy);
  candidate.capacity = setup.disk_bytes > 0 ? setup.disk_bytes : setup.ram_bytes;
  candidate.rent = setup.disk_bytes > 0 ? prices.disk_rent : prices.ram_rent;
  candidate.ram_in_front = setup.disk_bytes > 0 ? setup.ram_bytes : 0;

  CacheStats real;
  {
    const auto recorder = trace::Recorder::Open(PathOf("reads.csv"));
    ASSERT_OK(recorder);
    testing::Scenario s({.disk_bytes = setup.disk_bytes,
                         .ram_bytes = setup.ram_bytes,
                         .prices = prices,
                         .rental = candidate.rental,
                         .eviction = candidate.eviction,
                         .read_ahead = false,
                         .on_read = [&](const ReadEvent& read) { (*recorder)->Record(read); }});
    RunWorkload(s);
    real = s.cache->Stats();
  }
  const auto trace = trace::Trace::Open({PathOf("reads.csv")}, {}, {});
  ASSERT_OK(trace);
  const auto outcomes = sim::Simulator(*trace, {.prices = prices}).Run({candidate});
  ASSERT_OK(outcomes);
  const sim::Outcome& simulated = outcomes->front();

  EXPECT_GT(real.hits, real.reads / 10);
  EXPECT_GT(real.ram_expired_bytes, 0U);
  EXPECT_EQ(real.ram_evicted_bytes > 0, setup.ram_bytes < 8_MiB);
  EXPECT_EQ(simulated.requests, real.reads);
  EXPECT_NEAR(simulated.misses, real.reads - real.hits, setup.tolerance * simulated.misses);
  EXPECT_NEAR(simulated.gets, real.origin_gets, setup.tolerance * simulated.gets);
  EXPECT_NEAR(simulated.miss_bytes, real.origin_bytes, setup.tolerance * simulated.miss_bytes);
  // A trace holds no HEADs.
  const Money bill = real.bill.total() - policy::BilledCost(prices, real.origin_heads, 0);
  EXPECT_NEAR(simulated.bill().usd, bill.usd, bill.usd * (1e-5 + setup.tolerance));
}

INSTANTIATE_TEST_SUITE_P(Caches, SameBill,
                         ::testing::Values(CacheSetup{"BreakEven", "breakeven", 64_MiB, 0},
                                           CacheSetup{"Randomized", "randomized", 64_MiB, 0},
                                           CacheSetup{"Learned", "learned", 64_MiB, 0},
                                           CacheSetup{"FullLru", "breakeven+lru", 1_MiB, 0},
                                           CacheSetup{"FullGdsf", "breakeven+gdsf", 1_MiB, 0},
                                           CacheSetup{"FullS3Fifo", "ttl:20s+s3fifo", 1_MiB, 0},
                                           CacheSetup{"BothTiers", "breakeven", 64_MiB, 1_GiB},
                                           CacheSetup{"BothTiersLearned", "learned", 64_MiB, 1_GiB,
                                                      0.01}),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace ebbcache
