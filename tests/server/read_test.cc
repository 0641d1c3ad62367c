// GET, HEAD and listings, as S3 answers them.
#include <thread>

#include "s3/http.h"
#include "server/listings.h"
#include "server/scenario.h"

namespace ebbcache::server {
namespace {

TEST(Read, RangesAreAnsweredAsS3DoesColdAndWarm) {
  struct Case {
    std::string range, outcome, content_range, body;
  };
  const std::string all = "0123456789";
  const std::vector<Case> cases = {{"bytes=0-8", "206", "bytes 0-8/10", "012345678"},
                                   {"bytes=1-1", "206", "bytes 1-1/10", "1"},
                                   {"bytes=1-", "206", "bytes 1-9/10", "123456789"},
                                   {"bytes=-2", "206", "bytes 8-9/10", "89"},
                                   {"bytes=0-100", "206", "bytes 0-9/10", all},
                                   {"bytes=-15", "206", "bytes 0-9/10", all},
                                   {"bytes=100-200", "416 InvalidRange"},
                                   {"bytes=-0", "416 InvalidRange"},
                                   {"bytes=1-0", "200", "", all},
                                   {"bytes=-", "200", "", all},
                                   {"0-1", "200", "", all},
                                   {"bytes=0-1,3-4", "200", "", all}};
  Scenario s;
  Client client = s.Connect();
  int objects = 0;
  for (const Case& c : cases) {
    SCOPED_TRACE(c.range);
    const std::string key = std::to_string(++objects);
    s.origin.Put("b", key, all);
    for (int pass = 0; pass < 2; ++pass) {
      const Heard heard = client.Get("/b/" + key, {{"range", c.range}});
      EXPECT_EQ(heard.outcome(), c.outcome);
      EXPECT_EQ(heard.header("content-range"), c.content_range);
      EXPECT_TRUE(heard.status == 416 || heard.body == c.body);
    }
    const Heard head = client.Call({"HEAD", "/b/" + key, {{"range", c.range}}});
    EXPECT_EQ(head.outcome(), c.outcome.substr(0, 3));
    EXPECT_TRUE(head.status == 416 ||
                head.header("content-length") == std::to_string(c.body.size()));
  }
  EXPECT_EQ(client.Get("/b/missing", {{"range", "bytes=100-200"}}).outcome(), "404 NoSuchKey");
}

TEST(Read, AnEmptyObjectIsNotA416UnlessAByteIsAskedFor) {
  Scenario s;
  s.origin.Put("b", "empty", "");
  EXPECT_EQ(s.Get("/b/empty").outcome(), "200");
  EXPECT_EQ(s.Get("/b/empty", {{"range", "bytes=-5"}}).outcome(), "200");
  EXPECT_EQ(s.Get("/b/empty", {{"range", "bytes=0-"}}).outcome(), "416 InvalidRange");
}

TEST(Read, ConditionsFollowS3sPrecedence) {
  Scenario s;
  const std::string etag = s.origin.Put("b", "k", "bytes");
  const auto modified = s.origin.Find("b", "k")->modified;
  const std::string then = s3::FormatHttpDate(modified);
  const std::string before = s3::FormatHttpDate(modified - 1s);
  Client client = s.Connect();
  const auto status = [&](std::vector<Header> h) {
    return client.Get("/b/k", std::move(h)).status;
  };

  EXPECT_EQ(status({{"if-match", etag}}), 200);
  EXPECT_EQ(status({{"If-Match", etag.substr(1, etag.size() - 2)}}), 200);
  EXPECT_EQ(status({{"if-match", "\"other\""}}), 412);
  EXPECT_EQ(status({{"if-unmodified-since", before}}), 412);
  EXPECT_EQ(status({{"if-match", etag}, {"if-unmodified-since", before}}), 200);
  EXPECT_EQ(status({{"if-modified-since", then}}), 304);
  EXPECT_EQ(status({{"if-modified-since", before}}), 200);
  EXPECT_EQ(status({{"if-none-match", "\"other\""}, {"if-modified-since", then}}), 200);
  const Heard unchanged = client.Get("/b/k", {{"if-none-match", etag}, {"range", "bytes=0-1"}});
  EXPECT_EQ(unchanged.status, 304);
  EXPECT_EQ(unchanged.header("etag"), etag);
  EXPECT_EQ(unchanged.header("content-range"), "");
  EXPECT_EQ(client.Get("/b/k").body, "bytes");
}

TEST(Read, StoredHeadersAreRepeatedAndOverridesLastForOneReply) {
  Scenario s;
  s.origin.Put("b", "k", "bytes", {{"content-type", "text/csv"}, {"x-amz-meta-owner", "me"}});
  const Heard changed = s.Get("/b/k?response-content-type=a%2Fb&response-content-language=fi");
  EXPECT_EQ(std::ranges::count(changed.headers, "content-type", &Header::name), 1);
  EXPECT_EQ(changed.header("content-type"), "a/b");
  EXPECT_EQ(changed.header("content-language"), "fi");

  const Heard plain = s.Get("/b/k");
  EXPECT_EQ(plain.header("content-type"), "text/csv");
  EXPECT_EQ(plain.header("content-language"), "");
  EXPECT_EQ(plain.header("x-amz-meta-owner"), "me");
  EXPECT_EQ(s3::ParseHttpDate(plain.header("last-modified")), s.origin.Find("b", "k")->modified);
  EXPECT_EQ(s.Get("/b/k?response-expires=a%0D%0Ab:c").outcome(), "400 InvalidArgument");
}

TEST(Read, WhatSdksAddDoesNotBypassTheCache) {
  Scenario s;
  s.origin.Put("b", "k", "0123456789", {{"x-amz-checksum-crc32", "AAAAAA=="}});
  ASSERT_EQ(s.Get("/b/k").status, 200);
  const Heard part =
      s.Get("/b/k?x-id=GetObject", {{"range", "bytes=2-3"}, {"x-amz-checksum-mode", "ENABLED"}});
  EXPECT_EQ(part.body, "23");
  EXPECT_EQ(part.header("x-amz-checksum-crc32"), "");
  EXPECT_EQ(s.origin.Requests().size(), 1);
}

TEST(Read, WhatOnlyTheOriginCanJudgeIsPassedThroughEveryTime) {
  Scenario s(Scenario::TrustAll);
  const std::string bytes = Noise(3_MiB);
  s.origin.Put("b", "k", bytes);
  ASSERT_EQ(s.Get("/b/k").status, 200);
  for (const Ask& ask : std::vector<Ask>{
           {.target = "/b/k?partNumber=1"},
           {.target = "/b/k?tagging"},
           {.target = "/b/k", .headers = {{"if-range", "\"old\""}, {"range", "bytes=0-1"}}},
           {.target = "/b/k",
            .headers = {{"x-amz-server-side-encryption-customer-key", "c2VjcmV0"}}},
           {.target = "/b/k", .headers = {{"x-amz-request-payer", "requester"}}}}) {
    const auto before = s.AtOrigin("GET");
    EXPECT_TRUE(s.Call(ask).body == bytes) << ask.target;
    EXPECT_EQ(s.AtOrigin("GET"), before + 1);
    const MockRequest seen = s.origin.Requests().back();
    for (const Header& header : ask.headers) EXPECT_EQ(seen.header(header.name), header.value);
  }
  EXPECT_EQ(s.Call({"HEAD", "/b/k?partNumber=1"}).header("content-length"), std::to_string(3_MiB));
}

TEST(Read, AHeadThatPassesTheCacheByIsStillAnOpen) {
  Scenario s;
  s.origin.Put("b", "k", "old");
  ASSERT_EQ(s.Get("/b/k").body, "old");
  s.origin.Put("b", "k", "new");
  ASSERT_EQ(s.Call({"HEAD", "/b/k?partNumber=1"}).status, 200);
  EXPECT_NE(s.Get("/b/k", {{"range", "bytes=0-2"}}).body, "old");
}

TEST(Read, AwkwardKeysAreDistinctAndAllHit) {
  Scenario s(Scenario::TrustAll);
  const std::vector<std::string> keys = {"a",       "a/",         "a//b",
                                         "a/../b",  "b",          "d=1/a+b c",
                                         "%?#&%41", "päivä/日本", std::string(1024, 'k')};
  for (const std::string& key : keys) s.origin.Put("b", key, "of " + key);
  for (int pass = 0; pass < 2; ++pass) {
    for (const std::string& key : keys) {
      EXPECT_EQ(s.Get("/b/" + s3::Encoded(key, s3::Slash::kKeep)).body, "of " + key);
    }
    EXPECT_EQ(s.origin.Requests().size(), keys.size());
  }
}

TEST(Read, LargeRepliesArriveExactlyFromEachTierWithAndWithoutTls) {
  const testing::TempDir folder;
  testing::WriteTestCertificate(folder.path() / "tls.pem");
  TlsContext tls;
  ASSERT_OK(tls.Load(folder.path() / "tls.pem", folder.path() / "tls.pem"));
  const std::string bytes = Noise(9_MiB + 5);
  for (int variant = 0; variant < 4; ++variant) {
    SCOPED_TRACE(variant);
    Scenario s([&](ServerOptions& server, CacheOptions& cache) {
      if (variant % 2 == 1) server.tls = &tls;
      if (variant < 2) return;
      cache.ram_bytes = 0;
      cache.disk_bytes = 64_MiB;
    });
    s.origin.Put("b", "k", bytes);
    Client client = s.Connect("ADMIN", 32_KiB);
    EXPECT_TRUE(client.Get("/b/k").body == bytes);
    EXPECT_TRUE(client.Get("/b/k").body == bytes);
    for (const std::size_t length : {1_KiB, 8_KiB + 1, 64_KiB + 1, 2_MiB + 1}) {
      const Heard part = client.Get("/b/k", {{"range", "bytes=7-" + std::to_string(6 + length)}});
      EXPECT_TRUE(part.body == bytes.substr(7, length)) << length;
    }
    EXPECT_TRUE(client.Call({"PUT", "/b/copy", {}, bytes.substr(0, 1_MiB)}).status == 200);
    EXPECT_TRUE(s.origin.Find("b", "copy")->bytes == bytes.substr(0, 1_MiB));
  }
}

TEST(Read, ASlowReaderGetsTheRightBytesThoughTheyAreEvictedUnderIt) {
  Scenario s([](ServerOptions&, CacheOptions& cache) { cache.ram_bytes = 10_MiB; });
  const std::string bytes = Noise(8_MiB);
  s.origin.Put("b", "k", bytes);
  s.origin.Put("b", "other", Noise(9_MiB, 2));
  ASSERT_TRUE(s.Get("/b/k").whole);

  Client slow = s.Connect("ADMIN", 16_KiB);
  slow.Send(slow.Head({.target = "/b/k", .headers = {{"range", "bytes=0-"}}}));
  Heard heard = slow.ReadHead();
  ASSERT_TRUE(s.Get("/b/other").whole);
  ASSERT_GT(s.cache->Stats().ram_evicted_bytes, 0);
  slow.ReadBody(heard);
  EXPECT_TRUE(heard.body == bytes);
}

// Hot bytes move into huge pages, which each eviction then splits under the readers.
TEST(Read, HotBytesStayRightWhileTheirNeighboursAreEvicted) {
  Scenario s([](ServerOptions&, CacheOptions& cache) {
    cache.trust = {{"*"}};
    cache.ram_bytes = 2_MiB + 64_KiB;
  });
  const std::string bytes = Noise(2_MiB);
  s.origin.Put("b", "k", bytes);
  const std::vector<Header> tail{{"range", "bytes=1048576-"}};
  for (int round = 0; round < 3; ++round) {
    for (int i = 0; i < 20; ++i) {
      ASSERT_TRUE(s.Get("/b/k").body == bytes);
      s.clock->Advance(100ms);
      s.cache->Flush();
    }
    Client slow = s.Connect("ADMIN", 16_KiB);
    slow.Send(slow.Head({.target = "/b/k"}));
    Heard heard = slow.ReadHead();
    std::thread hitter([&] {
      for (int i = 0; i < 10; ++i) EXPECT_TRUE(s.Get("/b/k", tail).body == bytes.substr(1_MiB));
    });
    const std::uint64_t evicted = s.cache->Stats().ram_evicted_bytes;
    s.origin.Put("b", std::to_string(round), Noise(256_KiB));
    EXPECT_TRUE(s.Get("/b/" + std::to_string(round)).whole);
    EXPECT_TRUE(Eventually([&] { return s.cache->Stats().ram_evicted_bytes > evicted; }));
    hitter.join();
    s.cache->Flush();
    slow.ReadBody(heard);
    EXPECT_TRUE(heard.body == bytes);
  }
}

TEST(Read, AFailureBeforeTheFirstByteIsAnErrorReplyAndALaterOneCutsTheConnection) {
  Scenario s;
  const std::string bytes = Noise(2_MiB);
  s.origin.Put("b", "k", bytes);
  ASSERT_EQ(s.Get("/b/k", {{"range", "bytes=0-99999"}}).status, 206);
  ASSERT_EQ(s.Call({"HEAD", "/b/k"}).status, 200);
  s.origin.Intercept([](MockRequest&) { return testing::MockError(500, "InternalError"); });

  Client client = s.Connect();
  EXPECT_GE(client.Get("/b/k", {{"range", "bytes=1000000-1000100"}}).status, 500);
  const Heard cut = client.Get("/b/k", {{"range", "bytes=0-"}});
  EXPECT_FALSE(cut.whole && cut.status < 500);
  EXPECT_TRUE(cut.status != 206 || bytes.starts_with(cut.body));
}

TEST(Read, RequestsMayBePipelinedOrArriveAByteAtATime) {
  Scenario s;
  s.origin.Put("b", "k", "0123456789");
  Client client = s.Connect();
  std::string many;
  const auto range = [](int i) { return "bytes=" + std::to_string(i % 10) + "-"; };
  for (int i = 0; i < 200; ++i) many += client.Head({"GET", "/b/k", {{"range", range(i)}}});
  client.Send(many);
  for (int i = 0; i < 200; ++i) ASSERT_EQ(client.Read().body.size(), 10 - i % 10);

  for (const char& c : client.Head({.target = "/b/k"})) client.Send({&c, 1});
  client.EndSending();
  EXPECT_EQ(client.Read().body, "0123456789");
  EXPECT_TRUE(client.Ends());
}

TEST(Read, AClientThatAsksToCloseIsAnsweredAndClosed) {
  Scenario s(Scenario::TrustAll);
  s.origin.Put("b", "k", "bytes");
  for (int pass = 0; pass < 2; ++pass) {
    Client client = s.Connect();
    const Heard heard = client.Get("/b/k", {{"connection", "close"}});
    EXPECT_EQ(heard.body, "bytes");
    EXPECT_EQ(heard.header("connection"), "close");
    EXPECT_TRUE(client.Ends());
  }
}

TEST(Listing, IsAnOpenThatConfirmsWhatIsUnchangedAndExposesWhatIsNot) {
  Scenario s;
  const std::vector<Header> range = {{"range", "bytes=0-2"}};
  for (const std::string key : {"same", "changed", "gone"}) {
    s.origin.Put("b", key, "old");
    ASSERT_EQ(s.Get("/b/" + key).body, "old");
  }
  s.origin.Put("b", "changed", "new");
  s.origin.Delete("b", "gone");
  s.clock->Advance(9s);
  EXPECT_TRUE(Holds(s.Get("/b?list-type=2&encoding-type=url").body, "<Key>changed</Key>"));
  EXPECT_EQ(s.Get("/b/changed", range).body, "new");
  EXPECT_EQ(s.Get("/b/gone", range).status, 404);

  s.clock->Advance(9s);
  const std::size_t before = s.origin.Requests().size();
  EXPECT_EQ(s.Get("/b/same", range).body, "old");
  EXPECT_EQ(s.origin.Requests().size(), before);
}

TEST(Listing, OneThatCannotBeReadDoesNotReachTheClient) {
  Scenario s;
  s.origin.Tamper([](const MockRequest&, MockReply& reply) { reply.body = "<ListBucketResult"; });
  EXPECT_GE(s.Get("/b?list-type=2").status, 500);
}

TEST(Listing, APageBeginsWhereTheOneBeforeItsTokenEnded) {
  const auto page = [](const std::string& key, const std::string& token) {
    return "<ListBucketResult><IsTruncated>true</IsTruncated><NextContinuationToken>" + token +
           "</NextContinuationToken><Contents><Key>" + key +
           "</Key><Size>1</Size><ETag>e</ETag><LastModified>2020-01-01T00:00:00Z</LastModified>"
           "</Contents></ListBucketResult>";
  };
  ListingReader reader;
  const auto after = [&](const std::string& bucket, const std::string& token,
                         const std::string& xml) {
    const std::vector<s3::Parameter> query = {{"list-type", "2"}, {"continuation-token", token}};
    return Must(reader.Read(bucket, query, xml)).after;
  };
  EXPECT_EQ(after("b", "unknown", page("c", "t1")), "");
  EXPECT_EQ(after("b", "t1", page("x", "t2")), "c");
  EXPECT_EQ(after("other", "t1", page("x", "t2")), "");
  for (std::size_t i = 0; i < ListingReader::kMaxTokens; ++i) {
    after("b", "unknown", page("k", std::to_string(i)));
  }
  EXPECT_EQ(after("b", "t1", page("x", "t2")), "");
}

}  // namespace
}  // namespace ebbcache::server
