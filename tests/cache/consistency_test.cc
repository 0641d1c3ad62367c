#include "cache/story.h"

namespace ebbcache::testing {
namespace {

// An object whose first half has been opened, fetched, and read again without asking.
class Consistency : public ::testing::Test {
 protected:
  explicit Consistency(CacheOptions options = {}) : s(std::move(options)) {}

  void SetUp() override {
    etag = s.origin->Put("dir/a", PatternBytes(2_MiB));
    ASSERT_OK(s.Open("dir/a"));
    ASSERT_TRUE(ReadsRight(s, "dir/a", 0, 1_MiB));
    ASSERT_TRUE(ReadFetches(s, "dir/a", 0, 1000, 0));
  }
  // Of the same size, and in the same second.
  void Overwrite() { s.origin->Put("dir/a", PatternBytes(2_MiB, 2)); }
  // Whether reading the cached head sends anything to the origin.
  bool HeadAsks(std::string_view if_match = {}) {
    s.origin->TakeCounts();
    std::ignore = s.Get({.key = "dir/a", .range = Range{0, 1000}, .if_match = if_match});
    return Requests(s) > 0;
  }

  Scenario s;
  std::string etag;
};

TEST_F(Consistency, EveryKindOfOpenSeesAnOverwrite) {
  std::uint64_t seed = 10;
  const std::vector<std::function<void()>> opens{
      [&] { EXPECT_OK(s.Open("dir/a")); }, [&] { s.List("dir/"); },
      [&] { EXPECT_TRUE(*s.Get({.key = "dir/a"}) == s.Truth("dir/a")); },
      [&] {
        EXPECT_EQ(*s.Get({.key = "dir/a", .range = Range::Last(8)}), s.Truth("dir/a", 2_MiB - 8));
      }};
  for (const auto& open : opens) {
    s.origin->Put("dir/a", PatternBytes(2_MiB, ++seed));
    open();
    EXPECT_TRUE(ReadsRight(s, "dir/a", 0, 2_MiB));
    EXPECT_TRUE(ReadsRight(s, "dir/a", 0, 1000));
  }
}

TEST_F(Consistency, OpenReachesTheOriginWithoutFetchingCachedBytesAgain) {
  ASSERT_TRUE(ReadsRight(s, "dir/a", 0, 2_MiB));
  s.origin->TakeCounts();
  EXPECT_OK(s.Get({.key = "dir/a"}));
  const FakeOrigin::Counts counts = s.origin->TakeCounts();
  EXPECT_EQ(counts.heads, 1U);
  EXPECT_EQ(counts.gets, 0U);
}

TEST_F(Consistency, ReaderInMidFileGets412UntilSomebodyOpens) {
  for (const bool ignored : {false, true}) {
    s.origin->faults.ignores_if_match = ignored;
    Overwrite();
    EXPECT_TRUE(Fails(s.Get("dir/a", 1_MiB, 1000), ErrorCode::kPreconditionFailed));
    EXPECT_TRUE(Fails(s.Get("dir/a", 0, 1000), ErrorCode::kPreconditionFailed));
    ASSERT_OK(s.Open("dir/a"));
    EXPECT_TRUE(ReadsRight(s, "dir/a", 0, 1000));
    EXPECT_TRUE(ReadFetches(s, "dir/a", 0, 1000, 0));
  }
}

TEST_F(Consistency, The412LastsOneLease) {
  Overwrite();
  EXPECT_TRUE(Fails(s.Get("dir/a", 1_MiB, 1000), ErrorCode::kPreconditionFailed));
  s.Advance(10s);
  EXPECT_TRUE(ReadsRight(s, "dir/a", 0, 1000));
}

TEST_F(Consistency, ReplyAlreadyBegunIsCutShortByAnOverwriteADeleteOrARevocation) {
  const std::vector<std::function<void()>> changes{
      [&] { s.origin->Put("big", PatternBytes(24_MiB, 2)); }, [&] { s.origin->Delete("big"); },
      [&] { s.origin->Forbid("big"); }};
  const std::string first = PatternBytes(24_MiB);
  for (const auto& change : changes) {
    s.origin->Put("big", first);
    Download download(*s.cache, {.bucket = kBucket, .key = "big"});
    s.executor->RunAll();
    change();
    EXPECT_FALSE(s.Finish(download).ok());
    EXPECT_FALSE(download.body.empty());
    EXPECT_LT(download.body.size(), first.size());
    EXPECT_TRUE(first.starts_with(download.body));
  }
}

TEST_F(Consistency, LeaseRunsOutAndBlocksAreKeptAndConfirmedAgain) {
  s.Advance(9s);
  EXPECT_FALSE(HeadAsks());
  s.Advance(1s);
  EXPECT_TRUE(HeadAsks());
  EXPECT_FALSE(HeadAsks());
  s.Advance(10s);
  EXPECT_TRUE(ReadFetches(s, "dir/a", 0, 1_MiB, 0));
}

TEST_F(Consistency, ReadNeedsARecentOpenUnlessItNamesTheVersion) {
  s.Advance(15min);
  EXPECT_TRUE(HeadAsks());
  EXPECT_TRUE(HeadAsks());
  EXPECT_FALSE(HeadAsks(etag));
  EXPECT_TRUE(HeadAsks("\"another\""));
}

TEST_F(Consistency, FillConfirmsForFree) {
  s.Advance(1min);
  s.origin->TakeCounts();
  EXPECT_TRUE(ReadsRight(s, "dir/a", 1_MiB, 1000));
  EXPECT_EQ(Requests(s), 1U);
  EXPECT_FALSE(HeadAsks());
}

TEST_F(Consistency, ConfirmationDatesFromWhenItWasSent) {
  s.Advance(1min);
  Download slow(*s.cache, {.bucket = kBucket, .key = "dir/a", .head = true});
  s.clock->Advance(10s);
  ASSERT_OK(s.Finish(slow));
  EXPECT_TRUE(HeadAsks());
}

TEST_F(Consistency, OpenDoesNotShareAConfirmationThatWasSentBeforeIt) {
  Download early(*s.cache, {.bucket = kBucket, .key = "dir/a", .head = true});
  s.executor->RunOne();  // The origin has looked, and its answer is on the way.
  Overwrite();
  EXPECT_EQ(s.Open("dir/a")->etag, s.origin->At("dir/a").info.etag);
}

TEST_F(Consistency, SlowListingThatShowsAnOverwriteOutweighsAHeadSentAfterIt) {
  for (const bool head_answers_last : {false, true}) {
    const ObjectCache::Ticket sent = s.cache->TakeTicket();
    Download head(*s.cache, {.bucket = kBucket, .key = "dir/a", .head = true});
    s.executor->RunOne();  // The origin has looked, and seen the old version.
    if (!head_answers_last) s.executor->RunAll();
    s.origin->Put("dir/a", PatternBytes(2_MiB, head_answers_last ? 2 : 3));
    s.cache->Listed(s.origin->List(kBucket, ""), sent);
    s.executor->RunAll();
    const Result<std::string> body = s.Get("dir/a", 0, 1000);
    EXPECT_TRUE(Fails(body, ErrorCode::kPreconditionFailed) || *body == s.Truth("dir/a", 0, 1000));
    ASSERT_OK(s.Open("dir/a"));
    ASSERT_TRUE(ReadsRight(s, "dir/a", 0, 1000));
  }
}

TEST_F(Consistency, SlowOpenThatSawAnOverwriteIsNotUndoneByOneSentAfterIt) {
  const ReadRequest head{.bucket = kBucket, .key = "dir/a", .head = true};
  std::function<void()> first_is_served;
  std::function<void()> second_is_answered;
  s.executor->divert_next = &first_is_served;
  Download first(*s.cache, head);
  const Download second(*s.cache, head);
  s.executor->divert_next = &second_is_answered;
  s.executor->RunOne();
  const std::string written = s.origin->Put("dir/a", PatternBytes(2_MiB, 2));
  first_is_served();
  ASSERT_OK(s.Finish(first));
  ASSERT_EQ(first.info->etag, written);
  ASSERT_TRUE(ReadsRight(s, "dir/a", 0, 1000));
  second_is_answered();
  EXPECT_TRUE(ReadFetches(s, "dir/a", 0, 1000, 0));
}

TEST_F(Consistency, PurgeDoesNotHideAChangeFromAReaderInMidFile) {
  s.cache->Purge(kBucket, "");
  Overwrite();
  EXPECT_TRUE(Fails(s.Get("dir/a", 1_MiB, 1000), ErrorCode::kPreconditionFailed));
}

TEST_F(Consistency, HeadReplacesTheStoredHeaders) {
  s.origin->Edit("dir/a", [](ObjectInfo& info) { info.headers = {{"x-amz-meta-a", "new"}}; });
  ASSERT_OK(s.Open("dir/a"));
  Download download(*s.cache, RangeOf("dir/a", 0, 1000));
  ASSERT_OK(s.Finish(download));
  EXPECT_EQ(download.info->headers.at(0).value, "new");
  EXPECT_EQ(s.origin->TakeCounts().bytes, 0U);
}

TEST_F(Consistency, ListingConfirmsOnlyWithinAnHourOfAGetOrHead) {
  s.Advance(59min);
  s.List();
  EXPECT_FALSE(HeadAsks());
  s.Advance(1min);
  s.List();
  EXPECT_TRUE(HeadAsks());
}

TEST_F(Consistency, ListingUnconfirmsWhatItCoversAndDoesNotShowAsItWas) {
  const Listing::Object same{"dir/a", 2_MiB, etag, FakeOrigin::kDate};
  const Listing::Object touched{"dir/a", 2_MiB, etag, FakeOrigin::kDate + 1s};
  const std::vector<std::pair<Listing, bool>> cases{
      {{kBucket, "", "", "", false, {same}}, false},
      {{kBucket, "", "", "", false, {touched}}, true},
      {{kBucket, "dir/"}, true},
      {{kBucket, "other/"}, false},
      {{"other", ""}, false},
      {{kBucket, "", "", "dir/a"}, false},
      {{kBucket, "", "", "", true, {{"b"}}}, false},
      {{kBucket, "", "", "b", true, {{"e"}}}, true},
      {{kBucket, "", "/", "", false, {}, {"dir/"}}, false},
      {{kBucket, "", "/", "", false, {}, {"other/"}}, true}};
  for (std::size_t i = 0; i < cases.size(); ++i) {
    s.cache->Listed(cases[i].first, s.cache->TakeTicket());
    EXPECT_EQ(HeadAsks(), cases[i].second) << "case " << i;
  }
}

TEST_F(Consistency, RefusalUnconfirms) {
  s.origin->Forbid("dir/a");
  EXPECT_TRUE(Fails(s.Open("dir/a"), ErrorCode::kAccessDenied));
  s.List();  // It proves no right to read.
  EXPECT_TRUE(Fails(s.Get("dir/a", 0, 1000), ErrorCode::kAccessDenied));
  s.origin->Forbid("dir/a", false);
  EXPECT_TRUE(ReadFetches(s, "dir/a", 0, 1000, 0));

  s.origin->Delete("dir/a");
  EXPECT_TRUE(Fails(s.Open("dir/a"), ErrorCode::kNotFound));
  EXPECT_TRUE(Fails(s.Get("dir/a", 0, 1000), ErrorCode::kNotFound));
  EXPECT_EQ(s.disk->DataBytes(), 0U);
}

TEST_F(Consistency, NoConfirmationSurvivesARestart) {
  Overwrite();
  s.Restart();
  EXPECT_TRUE(ReadsRight(s, "dir/a", 0, 1000));
}

TEST_F(Consistency, ZeroLeaseCostsOneHeadAndNoBody) {
  s.options.lease = 0s;
  s.Restart();
  ASSERT_OK(s.Open("dir/a"));
  for (int i = 0; i < 3; ++i) {
    s.origin->TakeCounts();
    EXPECT_TRUE(ReadsRight(s, "dir/a", 0, 1000));
    const FakeOrigin::Counts counts = s.origin->TakeCounts();
    EXPECT_EQ(counts.heads, 1U);
    EXPECT_EQ(counts.gets, 0U);
  }
}

class Trust : public Consistency {
 protected:
  Trust() : Consistency({.trust = {*TrustRule::Parse("s3://bucket/d*/a=1h")}}) {}
};

TEST_F(Trust, CoversOpensUntilItRunsOut) {
  s.Advance(59min);
  s.origin->TakeCounts();
  EXPECT_OK(s.Open("dir/a"));
  EXPECT_EQ(Requests(s), 0U);
  s.Advance(1min);
  EXPECT_TRUE(HeadAsks());
}

TEST_F(Trust, WriteThroughTheCacheIsSeenAndNoEarlierAnswerUndoesIt) {
  const ObjectCache::Ticket listing_sent = s.cache->TakeTicket();
  const Listing listing = s.origin->List(kBucket, "");
  Download racing(*s.cache, RangeOf("dir/a", 1_MiB, 1000));
  s.executor->RunOne();  // The origin has picked the old version.

  Overwrite();
  s.cache->Invalidate(NameOf("dir/a"));
  s.cache->Listed(listing, listing_sent);
  s.executor->RunAll();
  EXPECT_TRUE(ReadsRight(s, "dir/a", 0, 1000));
  EXPECT_TRUE(ReadsRight(s, "dir/a", 1_MiB, 1000));
}

TEST(TrustRule, TakesTheLastEqualsSignAndNamesWhatIsWrong) {
  const TrustRule rule = *TrustRule::Parse("lake/day=*/*=forever");
  EXPECT_EQ(rule.glob, "lake/day=*/*");
  EXPECT_EQ(rule.duration, kForever);
  EXPECT_TRUE(Fails(TrustRule::Parse("lake/*"), ErrorCode::kInvalidArgument, "GLOB=DURATION"));
  EXPECT_TRUE(Fails(TrustRule::Parse("a=soon"), ErrorCode::kInvalidArgument, "not a duration"));
}

}  // namespace
}  // namespace ebbcache::testing
