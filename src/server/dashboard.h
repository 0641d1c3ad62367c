// The figures behind the dashboard.
#pragma once

#include <chrono>
#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "ebbcache/stats.h"
#include "server/client_keys.h"
#include "server/metrics.h"

namespace ebbcache::server {

// Snapshots since the start, or of the last day. They thin out as time passes.
class History {
 public:
  static constexpr std::size_t kMaxSamples = 360;

  bool Due(Duration uptime) const;
  void Add(const Snapshot& snapshot);
  std::span<const Snapshot> samples() const { return samples_; }

 private:
  std::vector<Snapshot> samples_;
  Duration step_ = std::chrono::seconds(1);
};

struct Advice {
  std::string text;
  std::string assumes;
};

// What the counters suggest. `prefixes` are the busiest; those without a name are spoken of by
// rank.
std::vector<Advice> Advise(const Snapshot& now, std::span<const PrefixStats> prefixes);

// All that the page shows. A prefix is named only if `key`, which may be null, can read it.
std::string DashboardJson(const Snapshot& now, const History& history,
                          std::vector<PrefixStats> prefixes, const ClientKey* key);

}  // namespace ebbcache::server
