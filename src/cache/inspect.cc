// ObjectCache: looking inside, and purging.
#include <algorithm>
#include <tuple>

#include "base/text.h"
#include "cache/await.h"
#include "cache/core.h"
#include "cache/footer_reader.h"
#include "ebbcache/object_cache.h"
#include "policy/costs.h"

namespace ebbcache {
namespace {

using cache::Block;
using cache::Locked;
using cache::OnDisk;
using cache::Version;

bool IsCached(const Block& block) { return block.in_ram || block.disk == OnDisk::kYes; }

Bill OriginBill(const Prices& prices, std::uint64_t requests, std::uint64_t bytes) {
  const double seconds = static_cast<double>(requests) * Seconds(prices.origin_latency) +
                         static_cast<double>(bytes) / prices.origin_bytes_per_second;
  return {.requests = policy::BilledCost(prices, requests, 0),
          .transfer = policy::BilledCost(prices, 0, bytes),
          .waiting = policy::WaitCost(prices, seconds)};
}

std::vector<std::shared_ptr<Version>> VersionsUnder(cache::Core& core, std::string_view bucket,
                                                    std::string_view prefix) {
  core.AwaitReady(kForever);
  std::vector<std::shared_ptr<Version>> versions;
  {
    const Locked lock(core, Locked::Hits::kGoOn);
    core.catalog.ForEachVersion([&](Version& version) {
      const cache::NameView name = version.entry->name();
      if (name.bucket == bucket && name.key.starts_with(prefix) && version.current()) {
        versions.push_back(version.shared_from_this());
      }
    });
  }
  std::ranges::sort(versions, {}, [](const auto& one) { return one->entry->name(); });
  return versions;
}

ObjectStatus StatusOf(Version& version) {
  ObjectStatus status{.name = version.entry->name().Copy(), .size = version.size()};
  for (const Block& block : version.blocks.all()) {
    const std::uint64_t bytes = version.layout.Bytes(block.index).length;
    status.cached_bytes += IsCached(block) ? bytes : 0;
    status.ram_bytes += block.in_ram ? bytes : 0;
    status.disk_bytes += block.disk == OnDisk::kYes ? bytes : 0;
  }
  return status;
}

std::uint64_t CachedBytes(Version& version, ByteRange range) {
  std::uint64_t cached = 0;
  for (const Block& block : version.blocks.In(version.layout.Covering(range))) {
    const ByteRange bytes = version.layout.Bytes(block.index);
    if (!IsCached(block)) continue;
    cached += std::min(bytes.end(), range.end()) - std::max(bytes.offset, range.offset);
  }
  return cached;
}

}  // namespace

CacheStats ObjectCache::Stats() {
  cache::Core& core = *core_;
  const Locked lock(core, Locked::Hits::kGoOn);
  CacheStats stats = core.stats;
  core.disk.Report(stats, lock.now());
  stats.ram_bytes = core.ram.policy().resident_bytes();
  stats.ram_byte_seconds = core.ram.policy().ByteSeconds(lock.now());
  stats.in_flight_bytes = core.transit.pool().lent_bytes();
  for (const cache::Lane& lane : core.lanes.all()) stats.bytes_from_ram += lane.bytes_from_ram;
  stats.bytes_from_disk = core.transit.bytes_from_disk;
  stats.bytes_from_origin = core.transit.bytes_from_origin;

  const Prices& prices = core.options.prices;
  stats.bill = OriginBill(prices, stats.origin_gets + stats.origin_heads, stats.origin_bytes);
  stats.bill.ram_rent = prices.ram_rent.For(stats.ram_byte_seconds);
  stats.bill.disk_rent = prices.disk_rent.For(stats.disk_byte_seconds);
  stats.bill_uncached =
      OriginBill(prices, stats.reads + stats.heads,
                 stats.bytes_from_ram + stats.bytes_from_disk + stats.bytes_from_origin);
  return stats;
}

std::vector<PrefixStats> ObjectCache::TopPrefixes(std::size_t count) {
  std::vector<PrefixStats> all;
  {
    const Locked lock(*core_, Locked::Hits::kGoOn);
    all = core_->catalog.FolderStats();
  }
  std::ranges::stable_sort(all, std::greater(), &PrefixStats::reads);
  all.resize(std::min(all.size(), count));
  return all;
}

std::vector<ObjectStatus> ObjectCache::Status(std::string_view bucket, std::string_view prefix) {
  std::vector<ObjectStatus> objects;
  for (const auto& version : VersionsUnder(*core_, bucket, prefix)) {
    const Locked lock(*core_, Locked::Hits::kGoOn);
    ObjectStatus status = StatusOf(*version);
    if (status.cached_bytes > 0) objects.push_back(std::move(status));
  }
  return objects;
}

std::vector<ColumnStatus> ObjectCache::Columns(const ObjectName& name) {
  cache::Core& core = *core_;
  core.AwaitReady(kForever);
  std::shared_ptr<Version> version;
  {
    const Locked lock(core, Locked::Hits::kGoOn);
    if (const cache::Entry* entry = core.catalog.Find(cache::NameView::Of(name))) {
      version = entry->version;
    }
  }
  if (!version) return {};
  const auto located = cache::Await<cache::LocatedFooter>(*core.executor, [&](auto done) {
    cache::ReadFooter(core, version, Operation::kReadAhead, cache::BlockStream::Reach::kCacheOnly,
                      std::move(done));
  });
  if (!located) return {};
  const parquet::Footer& footer = located->footer;
  std::vector<ColumnStatus> columns;
  columns.reserve(footer.columns.size());
  for (const std::string& column : footer.columns) columns.push_back({.name = column});
  for (std::size_t group = 0; group < footer.row_groups; ++group) {
    const Locked lock(core, Locked::Hits::kGoOn);
    for (std::size_t column = 0; column < columns.size(); ++column) {
      columns[column].size += footer.Chunk(group, column).length;
      columns[column].cached_bytes += CachedBytes(*version, footer.Chunk(group, column));
    }
  }
  return columns;
}

PurgeReport ObjectCache::Purge(std::string_view bucket, std::string_view prefix) {
  PurgeReport report;
  for (const auto& version : VersionsUnder(*core_, bucket, prefix)) {
    Locked lock(*core_);
    if (!version->current()) continue;
    const std::uint64_t bytes = StatusOf(*version).cached_bytes;
    report.objects += bytes > 0 ? 1 : 0;
    report.bytes += bytes;
    core_->Retire(lock, *version->entry);
    // Its readers must still hear of a change.
    if (version->entry->activity)
      core_->catalog.AddVersion(version->entry, version->etag(), version->size());
  }
  Flush();
  return report;
}

}  // namespace ebbcache
