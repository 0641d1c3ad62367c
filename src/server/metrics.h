// Every figure that the server publishes, defined once for /metrics, /stats and docs/metrics.md.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "ebbcache/prices.h"
#include "ebbcache/stats.h"
#include "s3/upstream.h"
#include "server/http_server.h"

namespace ebbcache::server {

// What the cache was set up with, as far as the figures depend on it.
struct Setup {
  Prices prices{};
  std::uint64_t ram_bytes = 0;
  std::uint64_t disk_bytes = 0;
};

struct Snapshot {
  Setup setup;
  Duration uptime{};
  CacheStats cache;
  s3::UpstreamStats forwarded;
  HttpStats http;

  // What listings, writes and other forwarded requests cost, with the cache or without.
  Money forwarded_cost() const;
  Money bill() const { return cache.bill.total() + forwarded_cost(); }
  Money bill_uncached() const { return cache.bill_uncached.total() + forwarded_cost(); }
};

struct Metric {
  enum class Kind { kCounter, kGauge };

  std::string_view name;  // As in /stats.
  Kind kind;
  std::string_view help;  // Plain text on one line.
  double (*read)(const Snapshot&);
};

std::span<const Metric> AllMetrics();

std::string PrometheusText(const Snapshot& snapshot);
std::string StatsJson(const Snapshot& snapshot);
std::string MetricsReference();  // The text of docs/metrics.md.

}  // namespace ebbcache::server
