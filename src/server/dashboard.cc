#include "server/dashboard.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/json/array.hpp>
#include <boost/json/object.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "base/text.h"
#include "s3/http.h"

namespace ebbcache::server {
namespace {

namespace json = boost::json;

constexpr auto kCharted = std::to_array<std::string_view>(
    {"uptime_seconds", "ram_bytes", "disk_bytes", "reads", "hits", "bytes_from_ram",
     "bytes_from_disk", "bytes_from_origin", "origin_gets", "origin_heads", "origin_wait_seconds",
     "bill_usd", "bill_uncached_usd", "bill_requests_usd", "bill_transfer_usd", "bill_ram_rent_usd",
     "bill_disk_rent_usd"});

double Share(std::uint64_t part, std::uint64_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

void AdviseOnDisk(const Snapshot& now, std::vector<Advice>& advice) {
  const CacheStats& cache = now.cache;
  const std::uint64_t limit = now.setup.disk_bytes;
  if (!cache.disk_healthy) {
    advice.push_back({"The cache's disk is failing, so reads that miss RAM go to the origin.",
                      fmt::format("{} calls to it have failed or stalled.", cache.disk_errors)});
  }
  const double again = std::min(1.0, Share(cache.refetched_bytes, cache.origin_bytes));
  if (again >= 0.05) {
    const Money fetches =
        now.setup.prices.per_get * static_cast<double>(cache.origin_gets) + cache.bill.transfer;
    const Money rent =
        now.setup.prices.disk_rent.For(static_cast<double>(limit) * Seconds(now.uptime));
    advice.push_back(
        {fmt::format(
             "{} --disk {}: {:.0f}% of the bytes fetched had been evicted lately. Twice the "
             "disk would have saved about {} so far, for at most {} more rent.",
             fetches * again > rent ? "Try" : "It may not pay to try", FormatSize(2 * limit),
             100 * again, FormatMoney(fetches * again), FormatMoney(rent)),
         "Refetched bytes took their share of the GETs, and disk costs --disk-rent."});
  } else if (now.uptime >= std::chrono::hours(24) && cache.disk_evicted_bytes == 0 &&
             cache.disk_bytes < limit / 4) {
    advice.push_back(
        {fmt::format("--disk {} would do: after {} the cache holds {} of its {}, and has evicted "
                     "nothing.",
                     FormatSize(std::max<std::uint64_t>(2 * cache.disk_bytes, 64_MiB)),
                     FormatDuration(now.uptime), FormatSize(cache.disk_bytes), FormatSize(limit)),
         "The data in use grows to no more than twice its present size."});
  }
}

}  // namespace

bool History::Due(Duration uptime) const {
  // Ticks jitter, and one that comes a little early should still count.
  return samples_.empty() ||
         uptime - samples_.back().uptime >= step_ - std::chrono::milliseconds(100);
}

void History::Add(const Snapshot& snapshot) {
  if (samples_.size() == kMaxSamples && step_ * kMaxSamples >= std::chrono::hours(24)) {
    samples_.erase(samples_.begin());
  } else if (samples_.size() == kMaxSamples) {
    for (std::size_t i = 1; i < kMaxSamples / 2; ++i) samples_[i] = samples_[2 * i];
    samples_.resize(kMaxSamples / 2);
    step_ *= 2;
  }
  samples_.push_back(snapshot);
}

std::vector<Advice> Advise(const Snapshot& now, std::span<const PrefixStats> prefixes) {
  std::vector<Advice> advice;
  AdviseOnDisk(now, advice);
  for (std::size_t rank = 0; rank < prefixes.size(); ++rank) {
    const PrefixStats& folder = prefixes[rank];
    const double share = Share(folder.origin_heads, folder.origin_heads + folder.origin_gets);
    if (folder.origin_heads < 100 || share <= 0.5) continue;
    const bool named = !folder.prefix.empty();
    advice.push_back(
        {fmt::format(
             "{:.0f}% of the origin requests for {} only confirm versions. If its objects "
             "never change, --trust with the glob {}* would have saved up to {} requests ({}).",
             100 * share, named ? folder.prefix : fmt::format("folder {}", rank + 1),
             named ? folder.prefix : "BUCKET/FOLDER/", folder.origin_heads,
             FormatMoney(now.setup.prices.per_get * static_cast<double>(folder.origin_heads))),
         "Each object still needs one confirmation. An overwrite that passes the cache by would "
         "go unseen."});
  }
  return advice;
}

std::string DashboardJson(const Snapshot& now, const History& history,
                          std::vector<PrefixStats> prefixes, const ClientKey* key) {
  json::array folders;
  for (PrefixStats& folder : prefixes) {
    std::string_view path = folder.prefix;
    const std::string_view bucket = s3::TakeUntil(path, '/');
    if (key == nullptr || !key->Allows(Access::kRead, bucket, path)) folder.prefix.clear();
    folders.push_back(json::object{{"prefix", folder.prefix},
                                   {"reads", folder.reads},
                                   {"bytes_read", folder.bytes_read},
                                   {"origin_gets", folder.origin_gets},
                                   {"origin_heads", folder.origin_heads},
                                   {"origin_bytes", folder.origin_bytes}});
  }
  json::array advice;
  for (const auto& [text, assumes] : Advise(now, prefixes)) {
    advice.push_back(json::object{{"text", text}, {"assumes", assumes}});
  }
  json::object stats;
  json::object series;
  for (const Metric& metric : AllMetrics()) {
    stats[metric.name] = metric.read(now);
    if (std::ranges::count(kCharted, metric.name) == 0) continue;
    json::array& values = series[metric.name].emplace_array();
    for (const Snapshot& sample : history.samples()) values.emplace_back(metric.read(sample));
    values.emplace_back(metric.read(now));
  }
  const Prices& prices = now.setup.prices;
  json::object page{{"prices", json::object{{"per_1000_gets", prices.per_get.usd * 1000},
                                            {"per_1000_lists", prices.per_list.usd * 1000},
                                            {"per_gib", prices.per_gib.usd},
                                            {"ram_rent", prices.ram_rent.usd_per_gib_hour},
                                            {"disk_rent", prices.disk_rent.usd_per_gib_hour},
                                            {"per_hour_waited", prices.per_hour_waited.usd}}},
                    {"signed", key != nullptr}};
  page["stats"] = std::move(stats);
  page["history"] = std::move(series);
  page["prefixes"] = std::move(folders);
  page["advice"] = std::move(advice);
  return json::serialize(page);
}

}  // namespace ebbcache::server
