// Reading from an S3 server, good and bad.
#include "s3/s3_origin.h"

#include <latch>

#include "s3/reading.h"
#include "s3/s3_scenario.h"

namespace ebbcache::s3 {
namespace {

TEST(S3Origin, ReadsEveryKindOfRangeOverOneConnection) {
  S3Scenario s;
  s.server.Put("b", "k", "0123456789");
  EXPECT_EQ(s.Read(), "0123456789");
  EXPECT_EQ(s.Read(Range{2, 3}), "234");
  EXPECT_EQ(s.Read(Range{7}), "789");
  EXPECT_EQ(s.Read(Range{7, UINT64_MAX - 1}), "789");
  EXPECT_EQ(s.Read(Range::Last(2)), "89");
  EXPECT_EQ(s.Read(Range::Last(UINT64_MAX)), "0123456789");
  EXPECT_TRUE(Fails(s.Get(Range{10}), ErrorCode::kInvalidRange));
  EXPECT_TRUE(Fails(s.Get(Range{1, 0}), ErrorCode::kInvalidRange));
  EXPECT_TRUE(Fails(Fetch(s.origin(), {{"b", "missing"}}), ErrorCode::kNotFound));
  EXPECT_TRUE(Fails(Describe(s.origin(), {"b", "missing"}), ErrorCode::kNotFound));
  EXPECT_TRUE(Fails(Fetch(s.origin(), {{"b", "k"}, {}, "other"}), ErrorCode::kPreconditionFailed));
  EXPECT_EQ(s.server.connections(), 1);
}

TEST(S3Origin, AnEmptyObjectHasASuffixEvenIfTheServerDeniesIt) {
  S3Scenario s;
  s.server.Put("b", "k", "");
  EXPECT_EQ(s.Read(), "");
  EXPECT_EQ(s.Read(Range::Last(8)), "");
  EXPECT_TRUE(Fails(s.Get(Range{0}), ErrorCode::kInvalidRange));
  s.server.Tamper([](const MockRequest& request, MockReply& reply) {
    if (!request.header("range").empty()) reply = MockError(416, "InvalidRange");
  });
  EXPECT_EQ(s.Read(Range::Last(8)), "");
}

TEST(S3Origin, KeysAreNeverTreatedAsPaths) {
  S3Scenario s;
  const std::vector<std::string> keys{"a",
                                      "a/",
                                      "a//b",
                                      "a/../b",
                                      "b",
                                      "/a",
                                      "./a",
                                      "..",
                                      "a b",
                                      "a+b",
                                      "x=1/%41?#&",
                                      "é\n",
                                      std::string(1024, 'k')};
  for (const std::string& key : keys) s.server.Put("b", key, key);
  for (const std::string& key : keys) EXPECT_EQ(Fetched(s.origin(), {{"b", key}}), key);

  for (const ObjectName& name : std::vector<ObjectName>{
           {"b", ""}, {"", "k"}, {"b/a", "b"}, {"..", "k"}, {"b", std::string(1025, 'k')}}) {
    EXPECT_TRUE(Fails(Fetch(s.origin(), {name}), ErrorCode::kInvalidArgument));
  }
  EXPECT_TRUE(Fails(Fetch(s.origin(), {{"b", "a"}, {}, "e\r\nx: y"}), ErrorCode::kInvalidArgument));
  EXPECT_EQ(s.server.Requests().size(), keys.size());
}

TEST(S3Origin, KeepsTheHeadersThatRepliesRepeatAndDecompressesNothing) {
  S3Scenario s;
  const std::vector<Header> kept{
      {"content-encoding", "gzip"}, {"x-amz-meta-a", ""}, {"x-amz-storage-class", "GLACIER_IR"}};
  std::vector<Header> sent = kept;
  sent.insert(sent.end(), {{"x-amz-checksum-crc32", "AAAAAA=="}, {"set-cookie", "a"}});
  const std::string etag = s.server.Put("b", "k", "not gzip", sent);
  const auto info = Describe(s.origin(), {"b", "k", "v 1"});
  ASSERT_OK(info);
  EXPECT_EQ(*info, (ObjectInfo{8, etag, s.server.Find("b", "k")->modified, kept}));
  EXPECT_EQ(s.server.Requests()[0].parameter("versionId"), "v 1");
  EXPECT_EQ(s.Read(), "not gzip");
}

TEST(S3Origin, APausedTransferGetsNothingUntilItIsResumed) {
  S3Scenario s;
  const std::string bytes = NoiseBytes(3_MiB);
  s.server.Put("b", "k", bytes);
  const auto download = std::make_shared<Download>(Flow::kPause);
  const auto transfer = s.origin().Get({{"b", "k"}}, download);
  while (download->AwaitPause()) download->Resume(*transfer);
  ASSERT_OK(download->Wait());
  EXPECT_TRUE(download->bytes == bytes);
}

TEST(S3Origin, PausedTransfersHoldUpNobodyAndCanBeEnded) {
  S3Scenario s({}, [](S3Options& options) { options.max_connections = 1; });
  s.server.Put("b", "k", NoiseBytes(1_MiB));
  const auto cancelled = std::make_shared<Download>(Flow::kPause);
  const auto abandoned = std::make_shared<Download>(Flow::kPause);
  const auto stopped = std::make_shared<Download>(Flow::kStop);
  const auto transfer = s.origin().Get({{"b", "k"}}, cancelled);
  const auto outliving = s.origin().Get({{"b", "k"}}, abandoned);
  s.origin().Get({{"b", "k"}}, stopped);
  EXPECT_TRUE(Fails(stopped->Wait(), ErrorCode::kCancelled));
  EXPECT_OK(s.Get());

  transfer->Cancel();
  EXPECT_TRUE(Fails(cancelled->Wait(), ErrorCode::kCancelled));
  s.backend = {};
  EXPECT_TRUE(Fails(abandoned->Wait(), ErrorCode::kCancelled));
  outliving->Resume();
  outliving->Cancel();
}

TEST(S3Origin, AHandlerMayHoldTheLastReference) {
  S3Scenario s;
  std::latch dropped(1);
  const auto ended = std::make_shared<std::latch>(1);
  s.server.Tamper([&](const MockRequest&, MockReply&) { dropped.wait(); });
  s.origin().Head({"b", "k"}, [last = s.backend.origin, ended](const auto& info) mutable {
    EXPECT_TRUE(Fails(info, ErrorCode::kNotFound));
    last.reset();
    ended->count_down();
  });
  s.backend = {};
  dropped.count_down();
  ended->wait();
}

TEST(S3Origin, HundredsOfRequestsRunAtOnceAndKeepTheirConnections) {
  constexpr int kRequests = 300;
  S3Scenario s;
  s.server.Put("b", "k", "x");
  for (int round = 0; round < 2; ++round) {
    const auto all_arrived = std::make_shared<std::latch>(kRequests);
    s.server.Tamper([=](const MockRequest&, MockReply&) { all_arrived->arrive_and_wait(); });
    std::vector<std::shared_ptr<Download>> downloads(kRequests);
    for (auto& download : downloads)
      s.origin().Get({{"b", "k"}}, download = std::make_shared<Download>());
    for (const auto& download : downloads) EXPECT_OK(download->Wait());
  }
  EXPECT_EQ(s.server.connections(), kRequests);
}

TEST(S3Origin, FollowsABucketToItsRegionOnce) {
  S3Scenario s({.region = "eu-west-2"});
  s.server.Put("b", "k", "x");
  EXPECT_OK(Describe(s.origin(), {"b", "k"}));
  EXPECT_EQ(s.Read(), "x");
  EXPECT_EQ(s.server.Requests().size(), 3U);
}

TEST(S3Origin, RedirectsAreBoundedAndNameOnlyRegions) {
  for (const std::string region : {"r", "example.com/"}) {
    S3Scenario s({.key = std::nullopt});
    s.server.Tamper(
        [region, count = std::make_shared<int>()](const MockRequest&, MockReply& reply) {
          reply = {
              400, {}, "<Error><Region>" + region + std::to_string(++*count) + "</Region></Error>"};
        });
    EXPECT_FALSE(s.Get());
    EXPECT_EQ(s.server.Requests().size(), region == "r" ? 3U : 1U);
    EXPECT_EQ(s.server.Requests()[0].header("authorization"), "");
  }
}

TEST(S3Origin, TrustsOnlyTheCertificatesThatItIsGiven) {
  const testing::TempDir dir;
  testing::WriteTestCertificate(dir.path() / "server.pem");
  testing::WriteTestCertificate(dir.path() / "other.pem");
  S3Scenario s({.certificate = dir.path() / "server.pem"});
  const std::string bytes = NoiseBytes(2_MiB);
  s.server.Put("b", "k", bytes);
  const auto download = std::make_shared<Download>(Flow::kPause);
  const auto transfer = s.origin().Get({{"b", "k"}}, download);
  while (download->AwaitPause()) download->Resume(*transfer);
  EXPECT_TRUE(download->Wait() && download->bytes == bytes);
  EXPECT_EQ(s.upstream().Stats().retries, 0U);

  S3Options options = s.server.ClientOptions();
  options.ca_bundle.clear();
  const auto check = [&](const char* bundle) -> Result<void> {
    const auto backend =
        OpenS3Backend(options, Variables({{"AWS_CA_BUNDLE", dir.path() / bundle}}));
    EBB_TRY(backend);
    return backend->upstream->Check();
  };
  EXPECT_OK(check("server.pem"));
  EXPECT_TRUE(Fails(check("other.pem"), ErrorCode::kUnavailable, "certificate"));
  EXPECT_TRUE(Fails(check("absent.pem"), ErrorCode::kNotFound, "CA bundle"));
}

TEST(S3Origin, TheStartUpCheckNamesWhatIsWrong) {
  S3Scenario s;
  EXPECT_OK(s.upstream().Check());
  s.server.Tamper(
      [](const MockRequest&, MockReply& reply) { reply = MockError(403, "AccessDenied"); });
  EXPECT_OK(s.upstream().Check());
  s.server.Tamper([](const MockRequest&, MockReply& reply) { reply = {.body = "<html></html>"}; });
  EXPECT_TRUE(Fails(s.upstream().Check(), ErrorCode::kInvalidArgument, "not an S3 server"));
  s.server.Tamper(
      [](const MockRequest&, MockReply& reply) { reply = MockError(404, "NoSuchBucket"); });
  EXPECT_TRUE(Fails(s.upstream().Check(), ErrorCode::kInvalidArgument, "names a bucket"));
  s.server.GoDown();
  EXPECT_TRUE(Fails(s.upstream().Check(), ErrorCode::kUnavailable, s.server.url()));

  S3Scenario wrong({}, [](S3Options& options) { options.credentials->secret_access_key = "typo"; });
  EXPECT_TRUE(Fails(wrong.upstream().Check(), ErrorCode::kAccessDenied, "refuses the credentials"));
}

class BrokenReply : public ::testing::TestWithParam<Fault> {
 protected:
  // Breaks the next `times` replies, after `after` bytes of the body.
  void Break(int times, std::optional<std::size_t> after,
             const std::function<void(MockReply&)>& also = {}) {
    s.server.Tamper([left = std::make_shared<std::atomic<int>>(times), fault = GetParam(), after,
                     also](const MockRequest&, MockReply& reply) {
      if (also) also(reply);
      if ((*left)-- <= 0 || reply.status >= 300) return;
      reply.fault = fault;
      reply.fault_after = after;
    });
  }

  S3Scenario s{{}, [](S3Options& options) {
                 if (GetParam() == Fault::kStall)
                   options.stall_timeout = std::chrono::milliseconds(250);
               }};
  const std::string bytes = NoiseBytes(200_KiB);
  const std::string etag = s.server.Put("b", "k", bytes);
};

INSTANTIATE_TEST_SUITE_P(BadOrigin, BrokenReply,
                         ::testing::Values(Fault::kClose, Fault::kReset, Fault::kStall));

TEST_P(BrokenReply, IsAskedForAgain) {
  Break(1, std::nullopt);
  EXPECT_OK(Describe(s.origin(), {"b", "k"}));
  EXPECT_GE(s.upstream().Stats().retries, 1U);
}

TEST_P(BrokenReply, ResumesWhereItStoppedUnderTheSameEtag) {
  Break(2, 50'000);
  EXPECT_TRUE(s.Read(Range::Last(150'000)) == bytes.substr(bytes.size() - 150'000));
  if (GetParam() == Fault::kReset) return;  // A reset may discard what had been sent.
  EXPECT_EQ(s.server.Requests().back().header("range"), "bytes=154800-204799");
  EXPECT_EQ(s.server.Requests().back().header("if-match"), etag);
}

TEST_P(BrokenReply, FailsVisiblyInTheEnd) {
  Break(1000, 10);
  EXPECT_TRUE(Fails(s.Get(), ErrorCode::kUnavailable, s.server.url()));
  EXPECT_EQ(s.server.Requests().size(), 4U);
}

TEST_P(BrokenReply, IsNeverContinuedFromAnotherVersion) {
  s.server.Intercept([](MockRequest& request) {
    request.RemoveHeader("if-match");
    return std::nullopt;
  });
  Break(1, 50'000, [&](MockReply&) { s.server.Put("b", "k", NoiseBytes(bytes.size(), 2)); });
  const auto download = std::make_shared<Download>();
  s.origin().Get({{"b", "k"}, {}, etag}, download);
  EXPECT_TRUE(Fails(download->Wait(), ErrorCode::kPreconditionFailed));
  EXPECT_TRUE(bytes.starts_with(download->bytes));
}

TEST(BadOrigin, ABodyWithoutAStrongEtagIsNotResumed) {
  for (const std::string etag : {"", "W/\"weak\""}) {
    S3Scenario s;
    s.server.Put("b", "k", "0123456789");
    s.server.Tamper([&](const MockRequest& request, MockReply& reply) {
      etag.empty() ? reply.RemoveHeader("etag") : reply.SetHeader("etag", etag);
      if (request.method == "GET") reply = {200, reply.headers, reply.body, Fault::kClose, 5};
    });
    EXPECT_EQ(Describe(s.origin(), {"b", "k"})->etag, etag);
    EXPECT_TRUE(Fails(s.Get(), ErrorCode::kUnavailable));
    EXPECT_EQ(s.server.Requests().size(), 2U);
    EXPECT_TRUE(Fails(Fetch(s.origin(), {{"b", "k"}, {}, s.server.Find("b", "k")->etag}),
                      ErrorCode::kPreconditionFailed));
  }
}

TEST(BadOrigin, AWrongContentRangeDeliversNothing) {
  S3Scenario s;
  s.server.Put("b", "k", "0123456789");
  for (const std::string wrong : {"bytes 3-5/10", "bytes 2-5/10", "bytes 2-4/4", "bytes 2-4/*",
                                  "bytes 4-2/10", "items 2-4/10", ""}) {
    s.server.Tamper([&](const MockRequest&, MockReply& reply) {
      wrong.empty() ? reply.RemoveHeader("content-range") : reply.SetHeader("content-range", wrong);
    });
    const auto download = std::make_shared<Download>();
    s.origin().Get({{"b", "k"}, Range{2, 3}}, download);
    EXPECT_TRUE(Fails(download->Wait(), ErrorCode::kUnavailable, "Content-Range")) << wrong;
    EXPECT_EQ(download->starts, 0);
  }
}

TEST(BadOrigin, AChunkedBodyMustBeAsLongAsItsContentRange) {
  S3Scenario s({}, [](S3Options& options) { options.max_attempts = 1; });
  s.server.Put("b", "k", "0123456789");
  const auto read = [&](const std::string& chunk) {
    s.server.Tamper([chunk](const MockRequest&, MockReply& reply) {
      reply.SetHeader("transfer-encoding", "chunked");
      reply.body = std::to_string(chunk.size()) + "\r\n" + chunk + "\r\n0\r\n\r\n";
    });
    return s.Get(Range{2, 3});
  };
  EXPECT_OK(read("234"));
  EXPECT_TRUE(Fails(read("23"), ErrorCode::kUnavailable, "cut short"));
  EXPECT_TRUE(Fails(read("2345"), ErrorCode::kUnavailable, "longer"));
}

TEST(BadOrigin, AnIgnoredRangeIsCutFromTheWholeObject) {
  S3Scenario s;
  const std::string bytes = NoiseBytes(1_MiB);
  s.server.Put("b", "k", bytes);
  s.server.Intercept([](MockRequest& request) {
    request.RemoveHeader("range");
    return std::nullopt;
  });
  EXPECT_TRUE(s.Read(Range{100'000, 70'000}) == bytes.substr(100'000, 70'000));
  EXPECT_TRUE(s.Read(Range::Last(5)) == bytes.substr(bytes.size() - 5));
  EXPECT_TRUE(Fails(s.Get(Range{1_MiB}), ErrorCode::kInvalidRange));
}

TEST(BadOrigin, AStormOf503sSpendsTheRetryBudgetAndSuccessesRefillIt) {
  S3Scenario s;
  s.server.Put("b", "k", "x");
  const auto storm = [](const MockRequest&, MockReply& reply) {
    reply = MockError(503, "SlowDown");
  };
  s.server.Tamper(storm);
  for (int i = 0; i < 200; ++i) EXPECT_EQ(s.Get().error().s3_code, "SlowDown");
  EXPECT_EQ(s.upstream().Stats().retries, 100U);
  EXPECT_EQ(s.server.Requests().size(), 300U);

  s.server.Tamper({});
  for (int i = 0; i < 10; ++i) EXPECT_OK(s.Get());
  s.server.Tamper(storm);
  EXPECT_FALSE(s.Get());
  EXPECT_EQ(s.upstream().Stats().retries, 102U);
}

TEST(BadOrigin, OnlyPassingErrorsAreRetried) {
  for (const auto& [status, code, attempts] :
       std::vector<std::tuple<int, const char*, std::size_t>>{{500, "InternalError", 4},
                                                              {502, "", 4},
                                                              {504, "", 4},
                                                              {400, "RequestTimeout", 4},
                                                              {403, "AccessDenied", 1},
                                                              {400, "InvalidArgument", 1},
                                                              {302, "", 1}}) {
    S3Scenario s;
    s.server.Intercept([reply = MockError(status, code)](MockRequest&) { return reply; });
    EXPECT_FALSE(s.Get());
    EXPECT_EQ(s.server.Requests().size(), attempts) << status;
  }
}

TEST(BadOrigin, OneThatIsDownOrTalksWithoutEndFailsEveryRequest) {
  S3Scenario s;
  s.server.Tamper([](const MockRequest&, MockReply& reply) {
    reply = {.headers = std::vector<Header>(100, {"x-amz-meta-a", std::string(1000, 'a')})};
  });
  EXPECT_TRUE(Fails(s.Get(), ErrorCode::kUnavailable, "too long"));
  s.server.GoDown();
  EXPECT_TRUE(Fails(s.Get(), ErrorCode::kUnavailable, "connect"));
  EXPECT_TRUE(Fails(Describe(s.origin(), {"b", "k"}), ErrorCode::kUnavailable, "connect"));
}

TEST(BadOrigin, RequestsQueuedBehindStalledOnesAreShed) {
  S3Scenario s({}, [](S3Options& options) {
    options.max_connections = 1;
    options.max_attempts = 1;
    options.stall_timeout = std::chrono::milliseconds(20);
  });
  s.server.Tamper([](const MockRequest&, MockReply& reply) { reply.fault = Fault::kStall; });
  for (int i = 0; i < 20; ++i) s.origin().Head({"b", "k"}, [](const auto&) {});
  EXPECT_TRUE(Fails(s.Get(), ErrorCode::kOverloaded));
}

}  // namespace
}  // namespace ebbcache::s3
