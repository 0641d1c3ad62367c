// What clients see of an origin that misbehaves. tests/s3 has each fault in detail.
#include "server/scenario.h"

namespace ebbcache::server {
namespace {

using Fault = MockReply::Fault;

// Everything is trusted, so whatever was cached wrongly would stay. b/warm is a hit.
struct BadOrigin : ::testing::Test, Scenario {
  explicit BadOrigin(Duration stall = S3Options().stall_timeout) : Scenario(TrustAll, stall) {
    origin.Put("b", "warm", "warm");
    EXPECT_TRUE(Eventually([&] { return Get("/b/warm").whole && cache->Stats().ram_bytes > 0; }));
  }

  Heard Part(const std::string& key) const {
    return Get("/b/" + key, {{"range", "bytes=20000-79999"}});
  }

  // While `spoil` changes every reply, a cold read fails visibly after few tries and hits go on.
  void ExpectSurvives(const std::string& key, const std::function<void(MockReply&)>& spoil) {
    SCOPED_TRACE(key);
    origin.Put("b", key, bytes);
    origin.Tamper([spoil](const MockRequest&, MockReply& reply) { spoil(reply); });
    const std::size_t before = origin.Requests().size();
    const Heard heard = Part(key);
    EXPECT_TRUE(heard.status >= 500 || (!heard.whole && part.starts_with(heard.body)));
    EXPECT_EQ(Get("/b/warm").body, "warm");
    EXPECT_LE(origin.Requests().size() - before, 2 * S3Options().max_attempts);

    origin.Tamper({});
    EXPECT_TRUE(Eventually([&] { return Part(key).body == part; }));
    EXPECT_TRUE(Get("/b/" + key).body == bytes);
  }

  const std::string bytes = Noise(100'000);
  const std::string part = bytes.substr(20'000, 60'000);
};

struct StallingOrigin : BadOrigin {
  StallingOrigin() : BadOrigin(250ms) {}
};

std::function<void(MockReply&)> Breaks(Fault fault, std::optional<std::size_t> after) {
  return [fault, after](MockReply& reply) {
    reply.fault = fault;
    reply.fault_after = after;
  };
}

TEST_F(BadOrigin, BrokenRepliesFailVisiblyAndLeaveNothingBehind) {
  ExpectSurvives("reset", Breaks(Fault::kReset, std::nullopt));
  ExpectSurvives("reset-midway", Breaks(Fault::kReset, 5000));
  ExpectSurvives("short", Breaks(Fault::kClose, 5000));
  ExpectSurvives("busy", [](MockReply& reply) { reply = testing::MockError(503, "SlowDown"); });
  ExpectSurvives("shifted", [](MockReply& reply) {
    reply.SetHeader("content-range", "bytes 1-" + std::to_string(reply.body.size()) + "/100000");
    std::ranges::reverse(reply.body);
  });
}

TEST_F(StallingOrigin, IsGivenUpOn) {
  ExpectSurvives("silent", Breaks(Fault::kStall, std::nullopt));
  ExpectSurvives("stuck", Breaks(Fault::kStall, 5000));
}

TEST_F(BadOrigin, AStormOf503sIsNotMultiplied) {
  origin.Intercept([](MockRequest&) { return testing::MockError(503, "SlowDown"); });
  Client client = Connect();
  for (int i = 0; i < 200; ++i) ASSERT_EQ(client.Get("/b/cold").outcome(), "503 SlowDown");
  EXPECT_LE(Stat("origin_retries"), 100);
  EXPECT_EQ(client.Get("/b/warm").body, "warm");
}

TEST_F(BadOrigin, OneThatIgnoresRangeStillGivesTheRightBytes) {
  origin.Put("b", "k", bytes);
  origin.Intercept([](MockRequest& request) {
    request.RemoveHeader("range");
    return std::nullopt;
  });
  EXPECT_TRUE(Part("k").body == part);
  EXPECT_TRUE(Get("/b/k").body == bytes);
}

TEST_F(BadOrigin, OneThatIgnoresIfMatchCannotMixVersions) {
  origin.Intercept([](MockRequest& request) {
    request.RemoveHeader("if-match");
    return std::nullopt;
  });
  origin.Put("b", "k", bytes);
  ASSERT_TRUE(Part("k").body == part);
  const std::string newer = Noise(bytes.size(), 2);
  origin.Put("b", "k", newer);
  EXPECT_TRUE(Get("/b/k").body == newer);
}

TEST_F(BadOrigin, ObjectsWithNoEtagAreNeverCached) {
  origin.Tamper([](const MockRequest&, MockReply& reply) { reply.RemoveHeader("etag"); });
  for (const std::uint64_t seed : {1, 2, 3}) {
    origin.Put("b", "k", Noise(bytes.size(), seed));
    EXPECT_TRUE(Part("k").body == Noise(bytes.size(), seed).substr(20'000, 60'000));
  }
}

TEST_F(BadOrigin, WhileItIsDownOnlyTrustedHitsAreAnswered) {
  origin.GoDown();
  EXPECT_EQ(Get("/b/warm").body, "warm");
  EXPECT_EQ(Call({"HEAD", "/b/warm"}).status, 200);
  for (const Ask& ask : std::vector<Ask>{
           {"GET", "/b/cold"}, {"HEAD", "/b/cold"}, {"GET", "/b"}, {"PUT", "/b/new", {}, "new"}}) {
    EXPECT_GE(Call(ask).status, 500) << ask.method << ' ' << ask.target;
  }
  EXPECT_EQ(Admin().Get("/healthz").status, 200);
}

}  // namespace
}  // namespace ebbcache::server
