#include "sim/simulator.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <chrono>
#include <list>
#include <numeric>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "sim/advice.h"
#include "sim/layouts.h"
#include "sim/report.h"
#include "support/trace_files.h"

namespace ebbcache::sim {
namespace {

using namespace std::chrono_literals;
using testing::Fails;

// With a miss costing 1, a page of 1 GiB breaks even in 10 s.
constexpr Rent kRent{360};

// Keys of skewed popularity and many sizes, ten requests a second.
std::string SkewedTrace(int requests, unsigned seed) {
  std::mt19937 random(seed);
  std::string text;
  for (int i = 0; i < requests; ++i) {
    const std::uint64_t key = random() % (1 + random() % 3000);
    text += fmt::format("{}e-1,{},{}\n", i, key, (1 + key % 7) * 16_MiB);
  }
  return text;
}

class Simulating : public ::testing::Test, public testing::TraceFiles {
 public:
  Simulator Load(std::string_view text, std::size_t threads = 1) {
    trace = *Open(text);
    return {*trace, conditions, threads};
  }
  static Candidate Named(std::string_view name, std::uint64_t capacity = kUnbounded) {
    return Candidate::Parse(name)->WithCapacity(capacity).WithRent(kRent);
  }
  Outcome Run(std::string_view text, const Candidate& candidate) {
    return Load(text).Run({candidate})->front();
  }

  Conditions conditions{.miss_cost = Money{1}};
  std::optional<trace::Trace> trace;
};

// Gaps of 4, 10 and 26 s.
constexpr std::string_view kStory = "0,x,1GiB\n4,x,1GiB\n14,x,1GiB\n40,x,1GiB\n42,y,1GiB\n";

TEST_F(Simulating, BreakEvenHitsAtItsTtlAndPaysUntilTheTraceEnds) {
  const Outcome outcome = Run(kStory, Named("breakeven"));
  EXPECT_EQ(outcome.requests, 5U);
  EXPECT_EQ(outcome.misses, 3U);
  EXPECT_EQ(outcome.miss_bytes, 3_GiB);
  EXPECT_DOUBLE_EQ(outcome.byte_seconds, (24.0 + 2) * 1_GiB);
  EXPECT_DOUBLE_EQ(outcome.bill().usd, 3 + 2.6);
  EXPECT_EQ(outcome.peak_bytes, 2_GiB);
  const double mean = std::reduce(outcome.sizes.begin(), outcome.sizes.end()) / 200;
  EXPECT_NEAR(mean, outcome.mean_bytes(), 1);
}

TEST_F(Simulating, TheOptimumKeepsOnlyAcrossGapsCheaperThanAMiss) {
  const Outcome outcome = Run(kStory, Named("opt"));
  EXPECT_EQ(outcome.misses, 4U);
  EXPECT_DOUBLE_EQ(outcome.bill().usd, 4.4);
  EXPECT_EQ(outcome.distinct_bytes, 2_GiB);
}

TEST_F(Simulating, AFixedCachePaysForItsWholeCapacity) {
  const Outcome outcome = Run(kStory, Named("lru", 10_GiB));
  EXPECT_EQ(outcome.misses, 2U);
  EXPECT_DOUBLE_EQ(outcome.bill().usd, 2 + 42);
}

TEST_F(Simulating, ANewSizeIsANewPage) {
  EXPECT_EQ(Run("0,x,1\n1,x,2\n2,x,1\n", Named("lru", 100)).misses, 2U);
}

TEST_F(Simulating, TheWindowCountsFromItsFirstRequestOrInstant) {
  conditions.window = {.from_request = 2};
  Outcome outcome = Run(kStory, Named("breakeven"));
  EXPECT_EQ(outcome.requests, 3U);
  EXPECT_DOUBLE_EQ(outcome.bill().usd, 2 + 1.2);

  conditions.window = {.from_request = 2, .warm_up = 6s};
  outcome = Run(kStory, Named("breakeven"));
  EXPECT_EQ(outcome.requests, 2U);
  EXPECT_DOUBLE_EQ(outcome.bill().usd, 2 + 0.6);

  conditions.window = {.from_time = Instant(3s)};
  EXPECT_DOUBLE_EQ(Run(kStory, Named("opt")).bill().usd, 3.1);

  conditions.window = {.from_request = 2, .warm_up = 24h};
  EXPECT_TRUE(Fails(Load(kStory).Run({Named("opt")}), ErrorCode::kInvalidArgument, "no request"));
}

TEST_F(Simulating, PerPageTtlsComeFromTheFirstHalfAlone) {
  // Gaps of 20 s teach it to keep nothing, and then they shrink to 1 s.
  const Outcome outcome = Run("0,x,1GiB\n20,x,1GiB\n40,x,1GiB\n41,x,1GiB\n42,x,1GiB\n43,x,1GiB\n",
                              Named("perpage-breakeven"));
  EXPECT_EQ(outcome.misses, 6U);
  EXPECT_EQ(outcome.byte_seconds, 0);
}

TEST_F(Simulating, ARowsOwnCostSetsItsTtlAndItsBill) {
  const Outcome outcome = Run(
      "time,key,size,cost\n0,dear,1GiB,5\n0,cheap,1GiB,0.5\n20,dear,1GiB,5\n20,cheap,1GiB,0.5\n",
      Named("breakeven"));
  EXPECT_EQ(outcome.misses, 3U);
  EXPECT_DOUBLE_EQ(outcome.origin.usd, 6);
}

TEST_F(Simulating, WaitingIsKeptApartFromTheBill) {
  conditions = {.prices = *Prices::Named("internet")};
  const Outcome outcome = Run("0,x,1GiB\n", Named("none"));
  EXPECT_DOUBLE_EQ(outcome.bill().usd, 0.09 + 4e-7);
  EXPECT_DOUBLE_EQ(outcome.waiting.usd, (0.03 + 1024 / 50.0) * 0.04 / 3600);
}

TEST_F(Simulating, LruAgreesWithAPlainList) {
  const Outcome outcome = Run(SkewedTrace(10000, 1), Named("lru", 10_GiB));
  std::list<trace::Request> held;
  std::uint64_t bytes = 0;
  std::uint64_t misses = 0;
  for (const trace::Request& request : testing::RequestsOf(*trace)) {
    if (held.remove_if([&](const auto& page) { return page.key == request.key; }) == 0) {
      ++misses;
      for (bytes += request.size; bytes > 10_GiB; held.pop_front()) bytes -= held.front().size;
    }
    held.push_back(request);
  }
  EXPECT_EQ(outcome.misses, misses);
}

TEST_F(Simulating, NoPolicyBeatsTheOptimumAndThreadsChangeNothing) {
  std::vector<Candidate> candidates;
  for (const char* name : {"opt", "none", "lru", "gdsf", "s3fifo", "learned", "ttl:30s+s3fifo",
                           "breakeven+gdsf", "randomized", "perpage-randomized"}) {
    candidates.push_back(Named(name));
  }
  candidates = AtCapacities(candidates, {4_GiB, 64_GiB});
  const std::string text = SkewedTrace(10000, 2);
  const auto outcomes = Load(text, 4).Run(candidates);
  ASSERT_OK(outcomes);
  EXPECT_EQ(outcomes->size(), 18U);
  EXPECT_EQ(Cheapest(*outcomes).candidate.name, "opt");
  EXPECT_EQ(AsJson(*outcomes), AsJson(*Load(text, 1).Run(candidates)));
}

TEST(Policies, AnUnknownNameListsTheChoices) {
  for (const char* choice : {"breakeven", "gdsf", "opt"}) {
    EXPECT_TRUE(Fails(Candidate::Parse("lfu"), ErrorCode::kInvalidArgument, choice));
  }
  EXPECT_TRUE(Fails(Candidate::Parse("learned+lfu"), ErrorCode::kInvalidArgument, "s3fifo"));
}

// A tail, the footer before it, two overlapping ranges, and one of them again.
constexpr std::string_view kRanges =
    "time,key,size,offset,object_size\n"
    "0,x,16KiB,8176KiB,8MiB\n1,x,100KiB,8000KiB,8MiB\n"
    "2,x,1000,1MiB,8MiB\n3,x,20KiB,1MiB,8MiB\n4,x,1000,1MiB,8MiB\n";

TEST_F(Simulating, RangesAreReadAsTheServersBlocks) {
  const Outcome outcome = Run(kRanges, Named("lru", 1_GiB));
  EXPECT_EQ(outcome.misses, 3U);
  EXPECT_EQ(outcome.miss_bytes, 256_KiB + 2 * 16_KiB);
  EXPECT_EQ(Run("time,key,size,offset\n0,x,10MiB,0\n", Named("breakeven")).gets, 3U);
}

TEST_F(Simulating, LayoutsAreComparedInGetsBytesDiskAndInodes) {
  Load(kRanges);
  const auto layouts = CompareLayouts(*trace, {});
  ASSERT_OK(layouts);
  const auto figures = [](const LayoutUse& use) {
    return std::vector{use.gets, use.fetched_bytes, use.disk_bytes, use.inodes};
  };
  EXPECT_EQ(figures(layouts->whole_objects), figures({1, 8_MiB, 8_MiB, 1}));
  EXPECT_EQ(figures(layouts->file_per_range), figures({4, 136_KiB + 1000, 140_KiB, 4}));
  EXPECT_EQ(figures(layouts->sparse_files), figures({3, 288_KiB, 288_KiB, 1}));
}

TEST_F(Simulating, HitsAreWholeUnlessTheTraceShowsThemToBeRanges) {
  const auto whole_hits = [&](std::string_view text) {
    return Run(text, Named("lru", 1_GiB)).whole_hits;
  };
  EXPECT_EQ(whole_hits("0,x,5\n1,x,5\n2,x,5\n"), 2U);
  EXPECT_EQ(whole_hits("time,key,size,op\n0,x,5,GET\n1,x,5,GET\n2,x,5,range\n"), 1U);
  EXPECT_EQ(whole_hits(kRanges), 0U);
  EXPECT_EQ(whole_hits("time,key,size,offset,object_size\n0,x,5,0,5\n1,x,5,0,5\n2,x,4,0,5\n"), 1U);
  const auto logged = [](int sent) {
    return fmt::format(
        "o b [01/Mar/2024:10:00:01 +0000] ip arn ID REST.GET.OBJECT k \"GET /k\" 200 - {} 9 1\n",
        sent);
  };
  EXPECT_EQ(whole_hits(logged(9) + logged(9) + logged(5) + logged(5) + logged(5)), 1U);
}

TEST_F(Simulating, WholePagesRaiseTheRentButNotTheBytesFetched) {
  conditions.whole_pages = true;
  const Outcome outcome = Run("0,x,200\n1,x,200\n", Named("breakeven"));
  EXPECT_DOUBLE_EQ(outcome.byte_seconds, 4_KiB);
  EXPECT_EQ(outcome.miss_bytes, 200U);
}

// For an hour a day, 1,000 objects of 1 MiB are each read this often.
std::string DailyBursts(int reads) {
  std::string text;
  for (int day = 0; day < 3; ++day) {
    for (int i = 0; i < 1000 * reads; ++i) {
      text += fmt::format("{},{}-{},1MiB\n", day * 86400 + i * 3.6 / reads, day, i % 1000);
    }
  }
  return text;
}

TEST_F(Simulating, AdviceIsElasticForBurstsAndNothingWithoutReuse) {
  conditions = {.prices = *Prices::Named("cross-region")};
  Simulator bursts = Load(DailyBursts(4));
  const auto advice = Advise(bursts, {.ram_rent = Rent{0.01}});
  ASSERT_OK(advice);
  EXPECT_TRUE(advice->advice.at(1).starts_with("Recommendation: elastic RAM")) << AsText(*advice);
  EXPECT_NE(advice->command.find("--ram 1GiB --disk 0"), std::string::npos) << advice->command;
  EXPECT_NE(advice->command.find("--ram-rent 0.01 --transfer-price 0.02"), std::string::npos);

  const auto with_disk = Advise(bursts, {Rent{0.01}, kVolumeRent});
  EXPECT_NE(with_disk->command.find("--disk 1GiB"), std::string::npos) << AsText(*with_disk);

  Simulator once = Load(DailyBursts(1));
  EXPECT_TRUE(Advise(once, {Rent{0.01}, kVolumeRent})
                  ->advice.back()
                  .starts_with("Recommendation: no cache"));
}

TEST_F(Simulating, AdviceNamesNoCacheTooSmallToHoldABlock) {
  conditions = {};
  Simulator sparse = Load("0,x,100\n9000000,y,100\n");
  const auto advice = Advise(sparse, {.ram_rent = Rent{0.01}});
  EXPECT_NE(advice->command.find("MiB --disk 0"), std::string::npos) << advice->command;
}

TEST_F(Simulating, TheReportChartsDollarsForThePeriodOfItsTable) {
  Simulator simulator = Load("0,x,1GiB\n73e2,x,1GiB\n");
  const auto charts = [&](const Findings& findings, std::string_view words) {
    return Report(simulator, "", findings, {}, kRent)->find(words) != std::string::npos;
  };
  EXPECT_TRUE(charts(*Advise(simulator, {.ram_rent = kRent}),
                     R"("costScale":3.6E2,"costTitle":"Dollars a month")"));
  EXPECT_TRUE(charts({}, R"("costScale":1E0,"costTitle":"Dollars for the measured requests")"));
}

TEST_F(Simulating, TheReportNeedsNoNetworkAndKeepsTextAsText) {
  Simulator simulator = Load(kStory);
  const auto page = Report(simulator, "</script><b>/*CHART_JS*/", {.introduction = "<!--"},
                           {Named("lru")}, kRent);
  ASSERT_OK(page);
  EXPECT_NE(page->find(R"("title":"\u003c/script>\u003cb>/*CHART_JS*/")"), std::string::npos);
  EXPECT_NE(page->find("learned+gdsf"), std::string::npos);
  EXPECT_GT(page->size(), 100'000U);
  for (const char* absent : {"<b>", "<!--", " src=", " href=", "/*DATA*/"}) {
    EXPECT_EQ(page->find(absent), std::string::npos) << absent;
  }
}

}  // namespace
}  // namespace ebbcache::sim
