#include "server/metrics.h"

#include <fmt/format.h>

#include <array>

#include "base/text.h"

namespace ebbcache::server {
namespace {

using enum Metric::Kind;

#define EBB_READ(expression) [](const Snapshot& s) { return static_cast<double>(expression); }
constexpr auto kMetrics = std::to_array<Metric>({
    {"uptime_seconds", kGauge, "Time since the server started", EBB_READ(Seconds(s.uptime))},
    {"ram_bytes", kGauge, "Blocks in the RAM tier", EBB_READ(s.cache.ram_bytes)},
    {"ram_limit_bytes", kGauge, "The limit that --ram sets", EBB_READ(s.setup.ram_bytes)},
    {"disk_bytes", kGauge, "Space allocated on disk, index included", EBB_READ(s.cache.disk_bytes)},
    {"disk_limit_bytes", kGauge, "The limit that --disk sets", EBB_READ(s.setup.disk_bytes)},
    {"disk_data_bytes", kGauge, "Blocks on disk", EBB_READ(s.cache.disk_data_bytes)},
    {"disk_files", kGauge, "Sparse files, one for each object version on disk",
     EBB_READ(s.cache.disk_files)},
    {"disk_healthy", kGauge, "0 while a failing disk is being avoided, and otherwise 1",
     EBB_READ(s.cache.disk_healthy)},
    {"in_flight_bytes", kGauge, "Buffers in use for bytes from the origin or the disk",
     EBB_READ(s.cache.in_flight_bytes)},
    {"unwritten_bytes", kGauge, "Blocks waiting to be written to disk",
     EBB_READ(s.cache.unwritten_bytes)},
    {"reads", kCounter, "GETs answered with a body", EBB_READ(s.cache.reads)},
    {"heads", kCounter, "HEADs answered, and GETs answered with 304", EBB_READ(s.cache.heads)},
    {"hits", kCounter, "Reads that needed no byte from the origin", EBB_READ(s.cache.hits)},
    {"bytes_from_ram", kCounter, "Bytes served from RAM", EBB_READ(s.cache.bytes_from_ram)},
    {"bytes_from_disk", kCounter, "Bytes served from disk", EBB_READ(s.cache.bytes_from_disk)},
    {"bytes_from_origin", kCounter, "Bytes served as they came from the origin",
     EBB_READ(s.cache.bytes_from_origin)},
    {"origin_gets", kCounter, "GETs that the cache sent to the origin",
     EBB_READ(s.cache.origin_gets)},
    {"origin_heads", kCounter, "HEADs that the cache sent, to confirm versions",
     EBB_READ(s.cache.origin_heads)},
    {"origin_bytes", kCounter, "Object bytes that the cache fetched",
     EBB_READ(s.cache.origin_bytes)},
    {"origin_errors", kCounter, "Requests of the cache that the origin failed to answer",
     EBB_READ(s.cache.origin_errors)},
    {"origin_retries", kCounter, "Requests sent to the origin again",
     EBB_READ(s.forwarded.retries)},
    {"origin_wait_seconds", kCounter, "Time to the first byte, summed over those GETs and HEADs",
     EBB_READ(Seconds(s.cache.origin_wait))},
    {"versions_changed", kCounter, "Cached versions found overwritten or deleted",
     EBB_READ(s.cache.versions_changed)},
    {"forwarded_lists", kCounter, "Listings passed to the origin",
     EBB_READ(s.forwarded.forwarded_lists)},
    {"forwarded_reads", kCounter, "Other GETs and HEADs passed to the origin",
     EBB_READ(s.forwarded.forwarded_reads)},
    {"forwarded_writes", kCounter, "Writes passed to the origin",
     EBB_READ(s.forwarded.forwarded_writes)},
    {"forwarded_bytes", kCounter, "Bytes in the replies to forwarded requests",
     EBB_READ(s.forwarded.forwarded_bytes)},
    {"read_ahead_bytes", kCounter, "Bytes fetched before anybody asked for them",
     EBB_READ(s.cache.read_ahead_bytes)},
    {"read_ahead_used_bytes", kCounter, "Bytes fetched ahead that were then read",
     EBB_READ(s.cache.read_ahead_used_bytes)},
    {"ram_expired_bytes", kCounter, "Bytes that left RAM when their TTL ran out",
     EBB_READ(s.cache.ram_expired_bytes)},
    {"ram_evicted_bytes", kCounter, "Bytes that left RAM to make room",
     EBB_READ(s.cache.ram_evicted_bytes)},
    {"disk_expired_bytes", kCounter, "Bytes that left the disk when their TTL ran out",
     EBB_READ(s.cache.disk_expired_bytes)},
    {"disk_evicted_bytes", kCounter, "Bytes that left the disk to make room",
     EBB_READ(s.cache.disk_evicted_bytes)},
    {"refetched_bytes", kCounter, "Fetched bytes that twice the disk would still have held",
     EBB_READ(s.cache.refetched_bytes)},
    {"disk_writes", kCounter, "Writes of blocks to disk", EBB_READ(s.cache.disk_writes)},
    {"disk_written_bytes", kCounter, "Bytes in those writes", EBB_READ(s.cache.disk_written_bytes)},
    {"disk_punches", kCounter, "Holes punched in sparse files", EBB_READ(s.cache.disk_punches)},
    {"disk_errors", kCounter, "Calls to the disk that failed or stalled",
     EBB_READ(s.cache.disk_errors)},
    {"corrupt_blocks", kCounter, "Blocks that failed their checksum, and were fetched again",
     EBB_READ(s.cache.corrupt_blocks)},
    {"ram_byte_seconds", kCounter, "The size of the RAM tier, integrated over time",
     EBB_READ(s.cache.ram_byte_seconds)},
    {"disk_byte_seconds", kCounter, "The size of the disk tier, integrated over time",
     EBB_READ(s.cache.disk_byte_seconds)},
    {"bill_usd", kCounter, "The bill with the cache: the next five together",
     EBB_READ(s.bill().usd)},
    {"bill_requests_usd", kCounter, "The price of the GETs and HEADs that the cache sent",
     EBB_READ(s.cache.bill.requests.usd)},
    {"bill_transfer_usd", kCounter, "The price of the bytes that the cache fetched",
     EBB_READ(s.cache.bill.transfer.usd)},
    {"bill_ram_rent_usd", kCounter, "Rent for the RAM tier", EBB_READ(s.cache.bill.ram_rent.usd)},
    {"bill_disk_rent_usd", kCounter, "Rent for the disk tier",
     EBB_READ(s.cache.bill.disk_rent.usd)},
    {"bill_forwarded_usd", kCounter, "The price of forwarded requests and their bytes",
     EBB_READ(s.forwarded_cost().usd)},
    {"bill_uncached_usd", kCounter, "The bill had every request gone straight to the origin",
     EBB_READ(s.bill_uncached().usd)},
    {"waiting_usd", kCounter, "Modelled waiting at --wait-price, which nobody bills",
     EBB_READ(s.cache.bill.waiting.usd)},
    {"waiting_uncached_usd", kCounter, "The same had every read gone to the origin",
     EBB_READ(s.cache.bill_uncached.waiting.usd)},
    {"connections", kGauge, "Open connections to the S3 endpoint", EBB_READ(s.http.connections)},
    {"connections_refused", kCounter, "Connections that came while --max-connections were open",
     EBB_READ(s.http.refused)},
    {"requests", kCounter, "Requests to the S3 endpoint that have ended",
     EBB_READ(s.http.requests)},
    {"client_errors", kCounter, "Replies with a 4xx status", EBB_READ(s.http.client_errors)},
    {"server_errors", kCounter, "Replies with a 5xx status", EBB_READ(s.http.server_errors)},
    {"cut_replies", kCounter, "Requests that ended before their reply was whole",
     EBB_READ(s.http.cut_replies)},
    {"client_timeouts", kCounter, "Clients dropped for sending or reading too slowly",
     EBB_READ(s.http.timeouts)},
});
#undef EBB_READ

std::string PrometheusName(const Metric& metric) {
  return fmt::format("ebbcache_{}{}", metric.name, metric.kind == kCounter ? "_total" : "");
}

std::string_view KindName(const Metric& metric) {
  return metric.kind == kCounter ? "counter" : "gauge";
}

}  // namespace

Money Snapshot::forwarded_cost() const {
  const Prices& prices = setup.prices;
  return prices.per_list *
             static_cast<double>(forwarded.forwarded_lists + forwarded.forwarded_writes) +
         prices.per_get * static_cast<double>(forwarded.forwarded_reads) +
         prices.per_gib * (static_cast<double>(forwarded.forwarded_bytes) / 1_GiB);
}

std::span<const Metric> AllMetrics() { return kMetrics; }

std::string PrometheusText(const Snapshot& snapshot) {
  std::string text;
  for (const Metric& metric : kMetrics) {
    text += fmt::format("# HELP {0} {1}.\n# TYPE {0} {2}\n{0} {3}\n", PrometheusName(metric),
                        metric.help, KindName(metric), metric.read(snapshot));
  }
  return text;
}

std::string StatsJson(const Snapshot& snapshot) {
  std::string json;
  for (const Metric& metric : kMetrics) {
    json += fmt::format("{}\n  \"{}\": {}", json.empty() ? '{' : ',', metric.name,
                        metric.read(snapshot));
  }
  return json + "\n}\n";
}

std::string MetricsReference() {
  std::string text = R"(# Metrics

The admin port gives these figures as JSON at `/stats`, and to Prometheus at `/metrics`. There each
name is led by `ebbcache_`, and a counter's is followed by `_total`: `hits` is `ebbcache_hits_total`.
Counters start at zero with the process. Money is in US dollars, at the prices that the server was given.

This page is generated from `src/server/metrics.cc`, by running the server's tests with
`EBBCACHE_UPDATE_DOCS=1`.

| Name | Type | Meaning |
|---|---|---|
)";
  for (const Metric& metric : kMetrics) {
    text += fmt::format("| `{}` | {} | {} |\n", metric.name, KindName(metric), metric.help);
  }
  return text;
}

}  // namespace ebbcache::server
