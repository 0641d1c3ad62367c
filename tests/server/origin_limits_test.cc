// The stated limits on signed requests, and on what an origin may send.
#include <fmt/format.h>

#include "server/scenario.h"

namespace ebbcache::server {
namespace {

TEST(Limits, AQueryMayHave256Parameters) {
  Scenario s;
  s.origin.Put("b", "k", "bytes");
  std::string target = "/b/k?p0";
  for (int i = 1; i < 256; ++i) target += fmt::format("&p{}", i);
  EXPECT_EQ(s.Get(target).outcome(), "200");
  EXPECT_EQ(s.Call({"GET", target + "&p256"}, "").outcome(), "400 InvalidURI");
}

TEST(Limits, ASignatureMayName256Headers) {
  Scenario s;
  // No head holds so many, so the most that such a list can earn is to have its signature checked.
  const auto naming = [&](int count) {
    Client client = s.Connect();
    std::string head = client.Head({.target = "/b/k"});
    std::string more;
    for (int i = 3; i < count; ++i) more += fmt::format("a{:03};", i);
    head.insert(head.find("host;x-amz-content-sha256;x-amz-date,"), more);
    client.Send(head);
    return client.Read().outcome();
  };
  EXPECT_EQ(naming(256), "403 SignatureDoesNotMatch");
  EXPECT_EQ(naming(257), "400 AuthorizationHeaderMalformed");
}

TEST(Limits, AnOriginsErrorIsReadNoFurtherThan64KiB) {
  // The origin never sends the rest, and would be waited for far longer than the client waits.
  Scenario s({}, 1h);
  s.origin.Intercept([](MockRequest&) {
    MockReply reply = testing::MockError(404, "NoSuchKey");
    reply.body.resize(1_MiB, ' ');
    reply.fault = MockReply::Fault::kStall;
    reply.fault_after = 64_KiB;
    return reply;
  });
  EXPECT_EQ(s.Get("/b/k").outcome(), "404 NoSuchKey");
}

TEST(Limits, AnOriginThatIgnoresRangeIsFollowedFor64MiB) {
  Scenario s;
  s.origin.Put("b", "k", std::string(64_MiB, '-') + std::string(1_MiB, 'x'));
  s.origin.Intercept([](MockRequest& request) {
    request.RemoveHeader("range");
    return std::nullopt;
  });
  const auto byte_at = [&](std::uint64_t offset) {
    return s.Get("/b/k", {{"range", fmt::format("bytes={0}-{0}", offset)}});
  };
  EXPECT_EQ(byte_at(64_MiB + 16_KiB).outcome(), "501 NotImplemented");
  EXPECT_EQ(byte_at(64_MiB).body, "x");
}

}  // namespace
}  // namespace ebbcache::server
