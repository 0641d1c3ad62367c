// Each stated limit, and its refusal.
#include <future>
#include <random>
#include <thread>

#include "base/whole_file.h"
#include "s3/xml.h"
#include "server/resources.h"
#include "server/scenario.h"

namespace ebbcache::server {
namespace {

TEST(Limits, AHeadOrAKeyThatIsTooLargeIsRefused) {
  Scenario s;
  s.origin.Put("b", "k", "bytes");
  EXPECT_EQ(s.Get("/b/k", {{"padding", std::string(kMaxHeadBytes - 1_KiB, 'x')}}).status, 200);
  const std::string too_large = "400 RequestHeaderSectionTooLarge";
  EXPECT_EQ(s.Get("/b/k", {{"padding", std::string(kMaxHeadBytes, 'x')}}).outcome(), too_large);
  EXPECT_EQ(s.Get("/b/k", std::vector<Header>(kMaxHeaders, {"a", "b"})).outcome(), too_large);
  Client endless = s.Connect();
  endless.Send("GET /" + std::string(1_MiB, 'x'));
  EXPECT_EQ(endless.Read().outcome(), too_large);
  EXPECT_TRUE(endless.Ends());
  EXPECT_EQ(s.Get("/b/" + std::string(1025, 'k')).outcome(), "400 KeyTooLongError");
}

TEST(Limits, XmlThatIsTooLargeIsRefusedBeforeItIsSent) {
  Scenario s;
  Client client = s.Connect();
  client.Send(client.Head(
      {"POST",
       "/b?delete",
       {{"content-length", std::to_string(s3::kMaxDeleteBytes + 1)}, {"expect", "100-continue"}}}));
  EXPECT_EQ(client.Read().outcome(), "400 MaxMessageLengthExceeded");
  EXPECT_TRUE(client.Ends());
  EXPECT_EQ(s.Call({"POST", "/b/k?ebbcache=warm", {}, std::string(1_MiB + 1, ' ')}).outcome(),
            "400 MaxMessageLengthExceeded");
}

TEST(Limits, MalformedOrAmbiguousRequestsAreRefusedAndClosed) {
  Scenario s;
  for (const std::string head :
       {"\x16\x03\x01\x02", "GET /b/k HTTP/2.0\r\n", "GET b/k HTTP/1.1\r\n",
        "GET /b/k HTTP/1.1\na\n", "GET /b/k HTTP/1.1\r\na: b\r\n c\r\n",
        "GET /b/k HTTP/1.1\r\nHost: a\r\nHost: b\r\n",
        "PUT /b/k HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 2\r\n",
        "PUT /b/k HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n",
        "PUT /b/k HTTP/1.1\r\nTransfer-Encoding: gzip\r\n"}) {
    Client client = s.Connect();
    client.Send(head + "\r\n");
    EXPECT_EQ(client.Read().outcome(), "400 BadRequest") << head;
    EXPECT_TRUE(client.Ends());
  }
  EXPECT_EQ(s.Call({"GET", "/b/%zz"}, "").outcome(), "400 InvalidURI");
  EXPECT_EQ(s.Get("//k").outcome(), "400 InvalidBucketName");
  EXPECT_EQ(s.Get("/../k").outcome(), "400 InvalidBucketName");
}

TEST(Limits, ABodyThatNobodyReadsIsNeverTakenForARequest) {
  Scenario s;
  s.origin.Put("b", "k", "bytes");
  Client client = s.Connect();
  EXPECT_EQ(client.Call({"GET", "/b/k", {}, client.Head({"DELETE", "/b/k"})}).body, "bytes");
  EXPECT_TRUE(client.Ends());
  EXPECT_TRUE(s.origin.Find("b", "k"));
}

TEST(Limits, ConnectionsBeyondTheLimitAreToldToSlowDown) {
  Scenario s([](ServerOptions& options, CacheOptions&) { options.limits.connections = 2; });
  s.origin.Put("b", "k", "bytes");
  std::vector<Client> clients;
  for (int i = 0; i < 2; ++i) ASSERT_EQ(clients.emplace_back(s.Connect()).Get("/b/k").status, 200);
  EXPECT_EQ(s.Get("/b/k").outcome(), "503 SlowDown");
  EXPECT_EQ(s.Stat("connections_refused"), 1);
  EXPECT_EQ(clients[0].Get("/b/k").status, 200);
  clients.pop_back();
  EXPECT_TRUE(Eventually([&] { return s.Get("/b/k").status == 200; }));
}

TEST(Limits, TooManyUploadsAreToldToSlowDownWhileReadsAndListingsGoOn) {
  Scenario s([](ServerOptions& options, CacheOptions&) { options.limits.transfers = 1; });
  s.origin.Put("b", "k", "bytes");
  Client slow = s.Connect();
  slow.Send(slow.Head({"PUT", "/b/slow", {{"expect", "100-continue"}}, "body"}));
  ASSERT_EQ(slow.ReadHead().status, 100);
  EXPECT_EQ(s.Call({"PUT", "/b/more", {}, "body"}).outcome(), "503 SlowDown");
  EXPECT_EQ(s.Get("/b/k").status, 200);
  EXPECT_EQ(s.Get("/b").status, 200);
  slow.Send("body");
  EXPECT_EQ(slow.Read().status, 200);
  EXPECT_EQ(slow.Call({"PUT", "/b/more", {}, "body"}).status, 200);
}

TEST(Limits, TooManyListingsAreToldToSlowDown) {
  Scenario s([](ServerOptions& options, CacheOptions&) { options.limits.calls = 1; });
  std::promise<void> go_on;
  s.origin.Intercept([signal = go_on.get_future().share()](MockRequest&) {
    signal.wait();
    return std::nullopt;
  });
  Client first = s.Connect();
  first.Send(first.Head({.target = "/b"}));
  EXPECT_TRUE(Eventually([&] { return s.AtOrigin("GET") == 1; }));
  EXPECT_EQ(s.Get("/b").outcome(), "503 SlowDown");
  go_on.set_value();
  EXPECT_EQ(first.Read().status, 200);
}

TEST(Limits, AnIdleConnectionIsClosedButNotEarly) {
  Scenario s;
  Client client = s.Connect();
  for (int i = 0; i < 3; ++i) {
    ASSERT_EQ(client.Get("/b/k").status, 404);
    s.clock->Advance(29s);
  }
  EXPECT_TRUE(s.AdvanceUntil(10s, [&] { return client.HasNews(); }));
  EXPECT_TRUE(client.Ends());
}

TEST(Limits, AHeadOrABodyThatTricklesInTimesOut) {
  Scenario s;
  for (const bool in_body : {false, true}) {
    Client client = s.Connect();
    client.Send(in_body ? client.Head({"PUT", "/b/k", {{"content-length", "100000"}}})
                        : "GET /b/k HTTP/1.1\r\nSlow: ");
    EXPECT_TRUE(s.AdvanceUntil(1s, [&] { return client.HasNews() || !client.Send("x"); }));
    EXPECT_EQ(client.Read().outcome(), "400 RequestTimeout");
  }
  EXPECT_FALSE(s.origin.Find("b", "k"));
  EXPECT_EQ(s.Stat("client_timeouts"), 2);
}

TEST(Limits, ReadersThatStopDoNotHoldOthersUpAndAreCut) {
  Scenario s([](ServerOptions& options, CacheOptions& cache) {
    options.threads = 1;
    cache.trust = {{"*"}};
    cache.prices.ram_rent = {};
  });
  s.origin.Put("b", "k", Noise(16_MiB));
  ASSERT_TRUE(s.Get("/b/k").whole);
  std::vector<Client> stopped;
  for (int i = 0; i < 20; ++i) {
    Client& client = stopped.emplace_back(s.Connect("ADMIN", 4_KiB));
    client.Send(client.Head({.target = "/b/k"}));
    ASSERT_EQ(client.ReadHead().status, 200);
  }
  EXPECT_TRUE(s.Get("/b/k").whole);
  EXPECT_TRUE(s.AdvanceUntil(2s, [&] { return s.Stat("client_timeouts") == 20; }));
  EXPECT_LT(stopped[0].ReadBytes(16_MiB).size(), 16_MiB);
}

TEST(Limits, TwoHundredStoppedReadersStayWithinTheBytesInFlightAndStarveNobody) {
  Scenario s([](ServerOptions& options, CacheOptions& cache) {
    options.limits.stall = options.limits.idle = 24h;
    cache.trust = {{"*"}};
    cache.ram_bytes = 0;
    cache.in_flight_bytes = 16_MiB;
  });
  const std::string bytes = Noise(6_MiB);
  s.origin.Put("b", "k", bytes);
  ASSERT_EQ(s.Call({"HEAD", "/b/k"}).status, 200);
  std::uint64_t peak = 0;
  const auto answered = [&](Client& client) {
    return Eventually([&] {
      const std::uint64_t in_flight = s.cache->Stats().in_flight_bytes;
      peak = std::max(peak, in_flight);
      if (in_flight > 8_MiB) {  // Readers that have stopped give their buffers back in time.
        s.clock->Advance(500ms);
        s.cache->Maintain();
      }
      return client.HasNews();
    });
  };
  std::vector<Client> stopped;
  for (int i = 0; i < 200; ++i) {
    Client& client = stopped.emplace_back(s.Connect("ADMIN", 4_KiB));
    client.Send(client.Head({.target = "/b/k"}));
    ASSERT_TRUE(answered(client));
  }
  Client quick = s.Connect();
  quick.Send(quick.Head({"GET", "/b/k", {{"range", "bytes=0-99"}}}));
  ASSERT_TRUE(answered(quick));
  EXPECT_EQ(quick.Read().body, bytes.substr(0, 100));
  EXPECT_GT(peak, 8_MiB);
  // The last buffer is rounded up to a power of two, of at most 4 MiB.
  EXPECT_LE(peak, 16_MiB + 2_MiB + 256_KiB);
}

TEST(Limits, AReadThatFindsNoRoomInFlightIsToldToSlowDown) {
  Scenario s([](ServerOptions&, CacheOptions& cache) {
    cache.trust = {{"*"}};
    cache.in_flight_bytes = 16_MiB;
  });
  s.origin.Put("b", "k", Noise(20_MiB));
  ASSERT_EQ(s.Call({"HEAD", "/b/k"}).status, 200);
  std::promise<void> go_on;
  s.origin.Intercept([signal = go_on.get_future().share()](MockRequest&) {
    signal.wait();
    return std::nullopt;
  });
  const auto ask_for_piece = [&](std::uint64_t piece) {
    Client client = s.Connect();
    const std::string range = s3::FormatRange({piece * 256_KiB, 256_KiB});
    client.Send(client.Head({"GET", "/b/k", {{"range", range}}}));
    return client;
  };
  std::vector<Client> waiting;
  while (waiting.size() < 64) waiting.push_back(ask_for_piece(waiting.size()));
  EXPECT_TRUE(Eventually([&] { return s.cache->Stats().in_flight_bytes == 16_MiB; }));
  Client late = ask_for_piece(70);
  EXPECT_TRUE(s.AdvanceUntil(100ms, [&] { return late.HasNews(); }));
  EXPECT_EQ(late.Read().outcome(), "503 SlowDown");
  go_on.set_value();
  for (Client& client : waiting) EXPECT_TRUE(client.Read().whole);
}

TEST(Limits, AReaderThatIsSlowButMovingIsNotCut) {
  Scenario s([](ServerOptions&, CacheOptions& cache) { cache.prices.ram_rent = {}; });
  const std::string bytes = Noise(16_MiB);
  s.origin.Put("b", "k", bytes);
  ASSERT_TRUE(s.Get("/b/k").whole);
  Client client = s.Connect("ADMIN", 16_KiB);
  client.Send(client.Head({.target = "/b/k"}));
  Heard heard = client.ReadHead();
  for (int seconds = 0; seconds < 70; ++seconds) {
    s.clock->Advance(1s);
    heard.body += client.ReadBytes(16_KiB);
    std::this_thread::sleep_for(2ms);  // The server looks at the clock on a timer of its own.
  }
  client.ReadBody(heard);
  EXPECT_TRUE(heard.body == bytes);
}

TEST(Drain, FinishesWhatIsUnderWayAndTakesNothingNew) {
  Scenario s;
  Client idle = s.Connect();
  ASSERT_EQ(idle.Get("/b/k").status, 404);
  Client busy = s.Connect();
  busy.Send(busy.Head({"PUT", "/b/k", {{"expect", "100-continue"}}, "body"}));
  ASSERT_EQ(busy.ReadHead().status, 100);

  auto left = std::async(std::launch::async, [&] { return s.server->Drain(20s); });
  EXPECT_TRUE(idle.Ends());
  EXPECT_FALSE(s.Connect().connected());
  EXPECT_EQ(s.Admin().Get("/healthz").status, 503);
  busy.Send("body");
  EXPECT_EQ(busy.Read().status, 200);
  EXPECT_TRUE(busy.Ends());
  busy.EndSending();
  EXPECT_EQ(left.get(), 0);
}

TEST(Parser, AnEmptyChunkedBodyMayComeAByteAtATime) {
  const std::string_view body = "0\r\n\r\n";
  ChunkedDecoder decoder;
  for (std::size_t length = 1; length <= body.size(); ++length) {
    std::string_view input = body.substr(0, length);
    EXPECT_EQ(Must(decoder.Decode(input)), "");
    EXPECT_EQ(decoder.done(), length == body.size());
  }
}

TEST(Parser, GivesTheSameAnswerWhereverTheBytesAreCutAndSurvivesDamage) {
  const std::string head =
      "PUT /b/k?x=1 HTTP/1.1\r\nHost: h\r\nEmpty:\r\nTransfer-Encoding: chunked\r\n\r\n";
  const std::string body = "3;a=b\r\nabc\r\n2\r\nde\r\n0\r\nTrailer: t\r\n\r\n";
  HttpRequest request;
  for (std::size_t cut = 0; cut < head.size(); ++cut) {
    EXPECT_EQ(Must(ParseHead(std::string_view(head).substr(0, cut), request)), 0) << cut;
  }
  EXPECT_EQ(Must(ParseHead(head, request)), head.size());
  EXPECT_TRUE(request.path == "/b/k" && request.query == "x=1" && request.host == "h" &&
              request.chunked);

  const auto decode = [](const std::string& bytes, std::size_t step) -> std::optional<std::string> {
    ChunkedDecoder decoder;
    std::string pending;
    std::string out;
    for (std::size_t at = 0; at < bytes.size() && !decoder.done(); at += step) {
      pending += bytes.substr(at, step);
      std::string_view input = pending;
      for (bool more = true; more;) {
        const auto piece = decoder.Decode(input);
        if (!piece) return std::nullopt;
        out += *piece;
        more = !piece->empty();
      }
      pending = std::string(input);
    }
    return decoder.done() ? std::optional(out) : std::nullopt;
  };
  for (std::size_t step = 1; step <= body.size(); ++step) EXPECT_EQ(decode(body, step), "abcde");

  std::mt19937 random(7);
  for (int round = 0; round < 2000; ++round) {
    std::string damaged = round % 2 == 0 ? head : body;
    damaged[random() % damaged.size()] = "\r\n :;0fz\0\xff"[random() % 10];
    if (round % 2 == 1) {
      EXPECT_EQ(decode(damaged, 1 + random() % 5), decode(damaged, damaged.size())) << damaged;
    } else if (const auto length = ParseHead(damaged, request)) {
      EXPECT_LE(*length, damaged.size());
    }
  }
}

TEST(Resources, AreThoseOfTheTightestControlGroup) {
  const testing::TempDir root;
  const auto write = [&](const std::string& name, std::string_view text) {
    std::filesystem::create_directories((root.path() / name).parent_path());
    EXPECT_OK(WriteWholeFile(root.path() / name, text));
  };
  EXPECT_GT(UsableResources(root.path()).memory_bytes, 200_MiB);
  write("proc/self/cgroup", "0::/a/b\n");
  write("sys/fs/cgroup/a/memory.max", "209715200\n");
  write("sys/fs/cgroup/a/b/memory.max", "max\n");
  write("sys/fs/cgroup/a/b/cpu.max", "50000 100000\n");
  EXPECT_EQ(UsableResources(root.path()).memory_bytes, 200_MiB);
  EXPECT_EQ(UsableResources(root.path()).cores, 1);

  write("proc/self/cgroup", "4:memory:/docker/unseen\n");
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "104857600\n");
  EXPECT_EQ(UsableResources(root.path()).memory_bytes, 100_MiB);
}

}  // namespace
}  // namespace ebbcache::server
