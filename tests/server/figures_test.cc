// Metrics, and what the dashboard makes of them.
#include <cstdlib>
#include <set>

#include "base/whole_file.h"
#include "server/dashboard.h"
#include "server/scenario.h"

namespace ebbcache::server {
namespace {

TEST(Metrics, CountWhatHappenedAndPriceIt) {
  Scenario s([](ServerOptions& options, CacheOptions& cache) {
    cache.prices = {.per_get = {1}, .per_list = {10}, .ram_rent = {}};
    options.setup.prices = cache.prices;
  });
  s.origin.Put("b", "k", Noise(1000));
  Client client = s.Connect();
  client.Get("/b/k");
  for (int i = 0; i < 3; ++i) client.Get("/b/k", {{"range", "bytes=0-9"}});
  client.Get("/b");
  client.Get("//");
  ASSERT_TRUE(Eventually([&] { return s.Stat("requests") == 6; }));
  EXPECT_EQ(s.Stat("connections"), 1);
  EXPECT_EQ(s.Stat("client_errors"), 1);
  EXPECT_EQ(s.Stat("hits"), 3);
  EXPECT_EQ(s.Stat("origin_bytes"), 1000);
  EXPECT_EQ(s.Stat("bill_usd"), 1 + 10);
  EXPECT_EQ(s.Stat("bill_uncached_usd"), 4 + 10);
  EXPECT_TRUE(Holds(s.Admin().Get("/metrics").body,
                    "# TYPE ebbcache_hits_total counter\nebbcache_hits_total 3\n"));
}

TEST(Metrics, TheReferenceIsCurrent) {
  const std::string path = EBBCACHE_DOCS "/metrics.md";
  if (std::getenv("EBBCACHE_UPDATE_DOCS") != nullptr) {
    ASSERT_OK(WriteWholeFile(path, MetricsReference()));
  }
  EXPECT_EQ(Must(ReadWholeFile(path, 1_MiB)), MetricsReference())
      << "Run this test with EBBCACHE_UPDATE_DOCS=1.";
  std::set<std::string_view> names;
  for (const Metric& metric : AllMetrics()) EXPECT_TRUE(names.insert(metric.name).second);
}

TEST(Dashboard, HistoryStaysSmallAndSpansTheRunOrADay) {
  History history;
  for (Duration uptime = 0s; uptime <= 72h; uptime += 1s) {
    if (history.Due(uptime)) history.Add({.uptime = uptime});
    if (uptime == 20h) {
      EXPECT_EQ(history.samples().front().uptime, 0s);
    }
  }
  EXPECT_LE(history.samples().size(), History::kMaxSamples);
  EXPECT_GE(history.samples().back().uptime - history.samples().front().uptime, 24h);
  EXPECT_GE(history.samples().back().uptime, 72h - 5min);
}

TEST(Dashboard, AdviceFollowsTheCounters) {
  Snapshot now{.setup = {.disk_bytes = 10_GiB}, .uptime = 1h};
  now.cache.origin_gets = 1'000'000;
  now.cache.origin_bytes = 100_GiB;
  std::vector<PrefixStats> folders = {{.prefix = "b/x/", .origin_gets = 900, .origin_heads = 100}};
  EXPECT_TRUE(Advise(now, folders).empty());
  const auto only = [&] {
    const auto advice = Advise(now, folders);
    return advice.size() == 1 ? advice[0].text : "";
  };

  now.cache.refetched_bytes = 50_GiB;
  EXPECT_TRUE(Holds(only(), "Try --disk 20 GiB: 50%") && Holds(only(), "$0.200")) << only();
  now.setup.prices.disk_rent = {1};
  EXPECT_TRUE(Holds(only(), "may not pay")) << only();

  now.cache.refetched_bytes = 0;
  folders[0].origin_heads = 2700;
  EXPECT_TRUE(Holds(only(), "75%") && Holds(only(), "b/x/*")) << only();

  folders.clear();
  now.uptime = 25h;
  now.cache.disk_bytes = 1_GiB;
  EXPECT_TRUE(Holds(only(), "--disk 2 GiB would do")) << only();
}

}  // namespace
}  // namespace ebbcache::server
