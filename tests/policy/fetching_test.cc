// Block layouts, fetch plans and what they cost.
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "policy/block_layout.h"
#include "policy/costs.h"
#include "policy/fetch_plan.h"
#include "support/expect.h"

namespace ebbcache::policy {
namespace {

using Spans = std::vector<BlockSpan>;

bool NothingHeld(std::uint32_t) { return false; }

TEST(BlockSizes, AreOneSizeOrThree) {
  EXPECT_EQ(*BlockSizes::Parse("16KiB,256KiB,1MiB"), BlockSizes{});
  EXPECT_EQ(*BlockSizes::Parse("64KiB"), (BlockSizes{64_KiB, 64_KiB, 64_KiB}));
  for (const char* text : {"", "16KiB,", "16KiB,1MiB", "5000", "2KiB", "8MiB", "4GiB", "big",
                           "64KiB,16KiB,1MiB", "64KiB,1MiB,16KiB"}) {
    EXPECT_TRUE(testing::Fails(BlockSizes::Parse(text), ErrorCode::kInvalidArgument)) << text;
  }
}

TEST(BlockLayout, BlocksAreSmallAtBothEndsAndGrowWithTheObject) {
  const BlockLayout large(64_GiB, {});
  EXPECT_EQ(large.Bytes(0).length, 16_KiB);
  EXPECT_EQ(large.Bytes(large.BlockAt(32_GiB)).length, 1_MiB);
  EXPECT_EQ(large.Bytes(large.BlockAt(64_GiB - 256_KiB)).length, 16_KiB);
  EXPECT_EQ(BlockLayout(100_MiB, {}).count(), 100_MiB / 16_KiB);
  EXPECT_EQ(BlockLayout(0, {}).count(), 0U);
  EXPECT_LE(BlockLayout(BlockLayout::kMaxObjectBytes, {4_KiB, 4_MiB, 4_KiB}).count(),
            BlockLayout::kMaxBlocks);
}

TEST(FooterSizes, CoverARareLongFooterOnlyWhereARequestCostsMoreThanTheBytes) {
  FooterSizes sizes;
  EXPECT_EQ(sizes.Guess(1_MiB), 0U);
  for (int i = 0; i < 7; ++i) sizes.Note(32_KiB);
  sizes.Note(128_KiB);
  EXPECT_EQ(sizes.Guess(3_MiB), 132_KiB);
  EXPECT_EQ(sizes.Guess(38_KiB), 33_KiB);
}

TEST(RequestSharing, FollowsHowManyReadsAGetServesLately) {
  RequestSharing sharing;
  EXPECT_EQ(sharing.share(), 1);
  for (int i = 0; i < 1000; ++i) {
    sharing.NoteRead();
    if (i % 10 == 0) sharing.NoteGet();
  }
  EXPECT_NEAR(sharing.share(), 0.1, 0.03);
  for (int i = 0; i < 1000; ++i) sharing.NoteGet();
  EXPECT_EQ(sharing.share(), 1);
}

TEST(BlockLayout, BlocksTileAnyObjectAndSpansFitTheirRanges) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 20'000; ++round) {
    const std::uint32_t edge = 4_KiB << (random() % 5);
    const BlockSizes sizes{edge, edge << (random() % 7), edge << (random() % 7)};
    const std::uint64_t size = 1 + random() % (1ULL << (random() % 46));
    const BlockLayout layout(size, sizes);
    ASSERT_EQ(layout.Start(0), 0U);
    ASSERT_EQ(layout.Start(layout.count()), size);

    const std::uint64_t from_an_end = random() % std::min(size, 1UL << (random() % 46));
    const std::uint64_t offset = random() % 2 == 0 ? from_an_end : size - 1 - from_an_end;
    const ByteRange block = layout.Bytes(layout.BlockAt(offset));
    ASSERT_TRUE(block.offset <= offset && offset < block.end()) << round;
    ASSERT_EQ(block.offset % edge, 0U);
    ASSERT_TRUE(block.length >= edge || block.end() == size) << round;

    const ByteRange range{offset, 1 + random() % std::min(size - offset, 1_MiB)};
    const auto within = [&](std::uint32_t b) {
      return range.offset <= layout.Start(b) && layout.Bytes(b).end() <= range.end();
    };
    const BlockSpan covering = layout.Covering(range);
    ASSERT_EQ(covering, (BlockSpan{layout.BlockAt(offset), layout.BlockAt(range.end() - 1) + 1}));
    for (const std::uint32_t b : {covering.first, covering.end - 1}) {
      ASSERT_EQ(layout.Inside(range).Contains(b), within(b)) << round;
    }
  }
}

TEST(FetchPlan, ATailReadIsAFooterAndBringsTheLikelyRestOfIt) {
  EXPECT_EQ(Classify({0, 1_MiB}, 1_MiB), Operation::kWhole);
  EXPECT_EQ(Classify({1_MiB - 8, 8}, 1_MiB), Operation::kFooter);
  EXPECT_EQ(Classify({0, 8}, 1_MiB), Operation::kRange);
  const BlockLayout layout(1_MiB, {});
  EXPECT_EQ(layout.Bytes(WithLikelyFooter(layout, {1_MiB - 8, 8})), (ByteRange{768_KiB, 256_KiB}));
  EXPECT_EQ(WithLikelyFooter(layout, {0, 8}), (BlockSpan{0, 1}));
}

TEST(FetchPlan, AdjacentMissingBlocksAreOneGetUpToAPart) {
  const BlockLayout layout(100_MiB, {});
  EXPECT_EQ(PlanFetches(layout, Spans{{5, 9}, {0, 3}, {2, 5}}, [](auto b) { return b == 6; }),
            (Spans{{0, 6}, {7, 9}}));
  EXPECT_EQ(PlanFetches(layout, Spans{{0, 600}}, NothingHeld),
            (Spans{{0, 256}, {256, 512}, {512, 600}}));
}

TEST(FetchPlan, TheNarrowestGapsAreBridgedFirst) {
  const BlockLayout layout(100_MiB, {});
  const Spans wanted{{0, 1}, {4, 5}, {6, 7}, {20, 21}};
  EXPECT_EQ(PlanFetches(layout, wanted, NothingHeld, {.gap_bytes = 48_KiB}),
            (Spans{{0, 7}, {20, 21}}));
  EXPECT_EQ(PlanFetches(layout, wanted, NothingHeld, {.gap_bytes = 48_KiB, .total_bytes = 48_KiB}),
            (Spans{{0, 1}, {4, 7}, {20, 21}}));
}

TEST(FetchPlan, AnyPlanBringsWhatIsMissingOnceAndKeepsToItsLimits) {
  std::mt19937_64 random(1);
  const BlockLayout layout(20_MiB, {64_KiB, 64_KiB, 64_KiB});
  for (int round = 0; round < 1000; ++round) {
    std::vector<bool> held(layout.count());
    for (auto&& block : held) block = random() % 50 == 0;
    Spans wanted(random() % 12);
    for (BlockSpan& span : wanted) {
      span.first = random() % layout.count();
      span.end = std::min<std::uint32_t>(layout.count(), span.first + random() % 40);
    }
    const Bridging bridging{random() % 2_MiB, random() % 4_MiB, random() % 2 == 0};
    const Spans plan =
        PlanFetches(layout, wanted, [&](auto b) -> bool { return held[b]; }, bridging);

    std::uint64_t extra = 0;
    for (std::uint32_t b = 0; b < layout.count(); ++b) {
      const auto has = [&](BlockSpan span) { return span.Contains(b); };
      const bool missing = !held[b] && std::ranges::any_of(wanted, has);
      const auto fetched = std::ranges::count_if(plan, has);
      ASSERT_GE(fetched, missing ? 1 : 0) << round;
      ASSERT_LE(fetched, held[b] && !bridging.across_held ? 0 : 1) << round;
      if (!missing) extra += fetched * 64_KiB;
    }
    ASSERT_LE(extra, bridging.total_bytes) << round;
    ASSERT_TRUE(std::ranges::is_sorted(plan, {}, &BlockSpan::first));
    for (const BlockSpan get : plan) ASSERT_LE(layout.Bytes(get).length, kPartBytes);
  }
}

TEST(Costs, TheBillIsRequestsAndBytesAtTheNamedPrices) {
  EXPECT_DOUBLE_EQ(BilledCost(*Prices::Named("same-region"), 1000, 1_GiB).usd, 0.0004);
  EXPECT_DOUBLE_EQ(BilledCost(*Prices::Named("cross-region"), 1000, 1_GiB).usd, 0.0204);
  EXPECT_DOUBLE_EQ(BilledCost(*Prices::Named("internet"), 1000, 1_GiB).usd, 0.0904);
  EXPECT_TRUE(testing::Fails(Prices::Named("free"), ErrorCode::kInvalidArgument, "same-region"));
}

TEST(Costs, TheBlocksOfAReadShareOneRequestForEachPart) {
  const Prices prices;
  const auto whole = [&](int requests, std::uint64_t bytes) {
    return (RequestCost(prices) * requests + TransferCost(prices, bytes)).usd;
  };
  EXPECT_DOUBLE_EQ(RefetchCost(prices, 16_KiB, 8).usd, whole(1, 16_KiB));
  EXPECT_DOUBLE_EQ(RefetchCost(prices, 16_KiB, 1_MiB).usd * 64, whole(1, 1_MiB));
  EXPECT_DOUBLE_EQ(RefetchCost(prices, 16_KiB, 16_MiB).usd * 1024, whole(4, 16_MiB));
}

TEST(Costs, ABlockThatIsAlsoOnDiskBreaksEvenInRamInAboutAMinute) {
  const Prices prices;
  EXPECT_NEAR(DiskReadCost(prices, 16_KiB) / prices.ram_rent.For(16_KiB), 60, 10);
}

TEST(Costs, AGapIsWorthBridgingWhileItsBytesCostLessThanARequest) {
  const Prices prices = *Prices::Named("internet");
  const std::uint64_t bytes = BytesWorthARequest(prices);
  EXPECT_LE(TransferCost(prices, bytes), RequestCost(prices));
  EXPECT_GT(TransferCost(prices, bytes + 1), RequestCost(prices));
  EXPECT_EQ(BytesWorthARequest({.per_hour_waited = {0}}), kPartBytes);
  EXPECT_EQ(BytesWorthARequest({.per_get = {0}, .per_hour_waited = {0}}), 0U);
}

}  // namespace
}  // namespace ebbcache::policy
