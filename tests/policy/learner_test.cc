#include <fmt/format.h>
#include <gtest/gtest.h>
#include <malloc.h>

#include <fstream>
#include <iterator>
#include <random>
#include <set>
#include <thread>

#include "policy/gap_log.h"
#include "policy/page_history.h"
#include "policy/predictor.h"
#include "policy/shadow_bills.h"
#include "policy/training.h"
#include "policy/tree.h"
#include "support/expect.h"
#include "support/workloads.h"

namespace ebbcache::policy {
namespace {

using testing::AddPages;
using testing::BilledTier;
using testing::CostsAndOperations;
using testing::Fails;
using testing::InTimeOrder;
using testing::kUnitRent;
using testing::OptimalBill;
using testing::PageRead;
using testing::Workload;

constexpr std::uint64_t kNewPage = UINT64_MAX;

Workload Pages(int pages, double from, double to, int times, double gap) {
  Workload reads;
  AddPages(reads, pages, from, to, times, gap);
  return InTimeOrder(reads);
}

BilledTier LearnerWith(const LearnerOptions& options) {
  return BilledTier({.rent = kUnitRent, .rental = "learned", .learner = options});
}

std::string ModelOf(const Workload& reads) {
  ModelTrainer trainer(kUnitRent);
  for (const Access& access : reads) trainer.Observe(access);
  return trainer.Fit();
}

TEST(Learned, IsBreakEvenUntilItHasWatchedGapsForThatLong) {
  BilledTier cache("learned");
  for (const Access& access : Pages(20'000, 0, 0.99, 1, 0)) ASSERT_EQ(cache.TtlAfter(access), 1);
}

TEST(Learned, AFewDearPagesOutweighManyCheapOnesThatLookTheSame) {
  std::vector<Gap> gaps(1000, {.unit = 1e9});
  for (std::size_t i = 0; i < gaps.size(); ++i) {
    const bool dear = i % 10 == 0;
    gaps[i].set_miss_cost({dear ? 100.0 : 1.0});
    gaps[i].length = 0.3F;
    gaps[i].state = dear ? Gap::State::kClosed : Gap::State::kOpen;
  }
  EXPECT_GE(TtlOf(Predictor(Tree::Fit(gaps, testing::AtSecond(10))).Predict({})), 0.3);
}

TEST(Learned, DropsAScanAtOnce) {
  BilledTier cache("learned");
  cache.Play(Pages(2000, 0, 20, 1, 0));
  EXPECT_LT(cache.TtlAfter(PageRead(kNewPage, 20)), 0.001);
}

TEST(Learned, KeepsAPageJustLongEnoughForItsSecondReadAndNoLongerAfterIt) {
  const Workload reads = Pages(10'000, 0, 100, 2, 0.3);
  EXPECT_LT(BilledTier("learned").Play(reads), 1.03 * OptimalBill(reads));
}

TEST(Learned, DoesNotMistakeUnfinishedGapsForPagesThatNeverReturn) {
  // At any time, most of the sampled gaps are younger than 0.8.
  const Workload reads = Pages(40'000, 0, 0.8, 5, 0.8);
  BilledTier cache("learned");
  const auto hits = std::ranges::count_if(reads, [&](const Access& a) { return cache.Read(a); });
  EXPECT_GT(hits, 0.99 * 4 * 40'000);
}

TEST(Learned, NoTtlExceedsTwiceBreakEvenSoAnIdleTierDrains) {
  BilledTier cache("learned");
  const Workload reads = CostsAndOperations(5000, 3);
  for (const Access& access : reads) {
    ASSERT_LE(cache.TtlAfter(access), 2 * access.miss_cost.usd + 1e-9);
  }
  cache.Expire(reads.back().now + std::chrono::seconds(21));
  EXPECT_EQ(cache.tier.resident_pages(), 0U);
}

TEST(Learned, GivesReadAheadTimeToBeRead) {
  BilledTier cache("learned");
  cache.Play(Pages(2000, 0, 20, 1, 0));
  Access ahead = PageRead(kNewPage, 20);
  ahead.speculative = true;
  EXPECT_EQ(cache.TtlAfter(ahead), 0.25);
}

TEST(Learned, KnowingCostsAndOperationsSavesATenthAndMovesMissesToCheapPages) {
  const Workload reads = CostsAndOperations(20'000, 1);
  BilledTier aware("learned");
  BilledTier blind = LearnerWith({.hide_cost_and_operation = true});
  int extra_cheap_misses = 0;
  int extra_dear_misses = 0;
  for (const Access& access : reads) {
    (access.miss_cost.usd < 1 ? extra_cheap_misses : extra_dear_misses) +=
        static_cast<int>(blind.Read(access)) - static_cast<int>(aware.Read(access));
  }
  EXPECT_LT(aware.bill(), 0.9 * blind.bill());
  EXPECT_GT(extra_cheap_misses, 0);
  EXPECT_LT(extra_dear_misses, 0);
}

TEST(Learned, AStaleTreeCostsABoundedSumBeforeBreakEvenTakesOver) {
  BilledTier cache = LearnerWith({.post = [](const std::function<void()>&) {}});  // Never refits.
  ASSERT_OK(cache.tier.LoadModel(ModelOf(Pages(2000, 0, 20, 1, 0))));
  cache.Play(Pages(50'000, 0, 100, 1, 0));
  const Workload shifted = Pages(500, 200, 300, 100, 0.01);
  EXPECT_LT(cache.Play(shifted),
            BilledTier("breakeven").Play(shifted) + 1.1 * ShadowBills::kMemory);
}

TEST(Learned, BeatsBreakEvenAgainAfterAShift) {
  BilledTier cache("learned");
  cache.Play(Pages(30'000, 0, 100, 1, 0));
  const Workload shifted = Pages(20'000, 200, 400, 3, 0.2);
  EXPECT_LT(cache.Play(shifted), 0.8 * BilledTier("breakeven").Play(shifted));
}

TEST(ShadowBills, RandomizedLeadsWhenGapsEndJustAfterBothOtherTtls) {
  ShadowBills bills;
  EXPECT_EQ(bills.cheapest(), ShadowBills::kTree);
  for (int i = 0; i < 10'000; ++i) {
    bills.Open(0.875, 1);
    bills.Close(0.875, 1.01, 1);
    bills.Settle();
  }
  EXPECT_EQ(bills.cheapest(), ShadowBills::kRandomized);
}

TEST(Learned, JobsRunElsewhereBeforeTheClockMovesGiveTheSameDecisions) {
  std::function<void()> pending;
  BilledTier posting =
      LearnerWith({.post = [&](std::function<void()> job) { pending = std::move(job); }});
  BilledTier alone("learned");
  for (const Access& access : CostsAndOperations(3000, 2)) {
    ASSERT_EQ(posting.TtlAfter(access), alone.TtlAfter(access));
    if (pending) std::thread(std::exchange(pending, nullptr)).join();
  }
  EXPECT_NE(posting.tier.SaveModel(), BilledTier("learned").tier.SaveModel());
}

TEST(Learned, OneJobIsOutstandingAndMayOutliveTheTier) {
  std::vector<std::function<void()>> jobs;
  LearnerWith({.post = [&](std::function<void()> job) {
    jobs.push_back(std::move(job));
  }}).Play(Pages(2000, 0, 20, 1, 0));
  ASSERT_EQ(jobs.size(), 1U);
  jobs[0]();
}

TEST(Learned, StaysWithinItsMemoryAndStillLearnsWhenPagesFarOutnumberIt) {
  const auto heap_bytes = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
  const std::size_t before = heap_bytes();
  BilledTier cache = LearnerWith({.history_bytes = 256_KiB});
  for (int key = 0; key < 200'000; ++key) cache.Read(PageRead(key, key / 40'000.0));
  EXPECT_LT(cache.TtlAfter(PageRead(kNewPage, 5)), 0.001);
  cache.Expire(testing::AtSecond(10));
  cache.slots = decltype(cache.slots)();
  EXPECT_LT(heap_bytes(), before + 256_KiB + 32_KiB);
}

TEST(PageHistory, KeepsAlmostEveryPageWhileItMayGrow) {
  PageHistory history;
  history.RaiseLimit(16_MiB);
  constexpr std::uint64_t kPages = 100'000;
  for (std::uint64_t key = 0; key < kPages; ++key) {
    const PageHistory::Place place = history.Find(key << 12U, key);
    place.record->Stamp(place.tag, key);
  }
  std::uint64_t kept = 0;
  for (std::uint64_t key = 0; key < kPages; ++key) {
    const PageHistory::Place place = history.Find(key << 12U, kPages);
    if (place.found && place.record->TicksUntil(key) == 0) ++kept;
  }
  EXPECT_GT(kept, 0.99 * kPages);
}

TEST(Model, SurvivesARestartAndTheFirstFitsAfterIt) {
  BilledTier before("learned");
  before.Play(Pages(2000, 0, 20, 1, 0));
  BilledTier after("learned");
  ASSERT_OK(after.tier.LoadModel(before.tier.SaveModel()));
  EXPECT_EQ(after.tier.SaveModel(), before.tier.SaveModel());
  for (const Access& access : Pages(1000, 50, 50.5, 1, 0)) ASSERT_LT(after.TtlAfter(access), 0.001);
}

TEST(Model, ADamagedOrNewerOneIsRefusedAndChangesNothing) {
  const std::string good = ModelOf(CostsAndOperations(2000, 1));
  Tier tier = *Tier::Create({.rental = "learned"});
  ASSERT_OK(tier.LoadModel(good));
  EXPECT_TRUE(Fails(tier.LoadModel("ebbcache-model 2\n?"), ErrorCode::kUnsupported, "format 2"));
  for (std::size_t length = 0; length + 1 < good.size(); ++length) {
    ASSERT_TRUE(Fails(tier.LoadModel(good.substr(0, length)), ErrorCode::kCorrupt)) << length;
  }
  std::string too_deep;
  for (int i = 0; i < 100; ++i) too_deep += "size 1 1 ";
  for (const std::string& nodes : {too_deep,
                                   std::string("ttl 29 1"),
                                   {"ttl -1 1"},
                                   {"ttl 1 1 end"},
                                   {"colour 1 1 ttl 1 1 ttl 1 1"},
                                   {"size 127 1 ttl 1 1 ttl 1 1"}}) {
    EXPECT_TRUE(
        Fails(tier.LoadModel("ebbcache-model 1 settled 1 " + nodes + " end"), ErrorCode::kCorrupt))
        << nodes;
  }
  EXPECT_EQ(tier.SaveModel(), good);
}

TEST(Model, IsDescribedInItsFeaturesOwnUnits) {
  EXPECT_EQ(*DescribeModel("ebbcache-model 1 settled 9 size 44 9 ttl 24 4 ttl 16 5 end"),
            "if size <= 16384:\n"
            "  keep for 1 x break-even (4 gaps)\n"
            "else:\n"
            "  keep for 0.25 x break-even (5 gaps)\n"
            "\n"
            "size          bytes\n");
}

TEST(Model, TheExportCompilesAndPredictsAsTheTreeDoes) {
  const std::string saved = ModelOf(CostsAndOperations(10'000, 1));
  const Tree tree = *Tree::Parse(saved);
  const Predictor predictor(tree);
  std::mt19937_64 random(1);
  std::string pages;
  std::vector<double> expected;
  while (expected.size() < 1000) {
    // Each value is at one of the tree's own thresholds, just above one, or infinite.
    std::array<double, kFeatureCount> values{};
    for (int i = 0; i < 100; ++i) {
      const Tree::Node& node = tree.nodes[random() % tree.nodes.size()];
      if (node.leaf()) continue;
      const double edge = Decode(node.feature, node.code);
      values[node.feature] = std::array{edge, std::nextafter(edge, 1e99), HUGE_VAL}[random() % 3];
    }
    values[kOperation] = static_cast<double>(random() % 3);
    Features features;
    for (std::size_t f = 0; f < kFeatureCount; ++f) features[f] = Encode(Feature(f), values[f]);
    features[kOperation] = static_cast<Code>(values[kOperation]);
    pages += fmt::format("{{{:a}}},\n", fmt::join(values, ","));
    expected.push_back(TtlOf(predictor.Predict(features)));
  }
  ASSERT_GT(std::set(expected.begin(), expected.end()).size(), 5U);

  const testing::TempDir dir;
  std::ofstream(dir.path() / "main.cc")
      << *ExportModel(saved) << "#include <stdio.h>\nconst double inf = __builtin_inf();\n"
      << "const EbbcachePage pages[] = {" << pages << "};\n"
      << R"(int main() { for (auto& page : pages) printf("%.17g\n", EbbcacheTtl(page)); })";
  const std::string command = fmt::format(
      "cd '{}' && '{}' -std=c++17 -Wall -Wextra -Werror main.cc -o main && ./main > ttls",
      dir.path().string(), EBBCACHE_CXX);
  ASSERT_EQ(std::system(command.c_str()), 0);
  std::ifstream ttls(dir.path() / "ttls");
  EXPECT_EQ(std::vector(std::istream_iterator<double>(ttls), {}), expected);
}

}  // namespace
}  // namespace ebbcache::policy
