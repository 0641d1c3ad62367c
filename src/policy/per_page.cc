#include "policy/per_page.h"

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <vector>

#include "base/text.h"

namespace ebbcache::policy {

struct PricedGap {
  Duration length;
  Money miss_cost;
};

struct TrainedPage {
  Instant last_read;
  std::uint64_t size = 0;
  std::vector<PricedGap> gaps;
};

namespace {

struct TtlTable final : PerPageTtls {
  std::optional<Duration> Find(std::uint64_t key) const override {
    const auto found = ttls.find(key);
    return found == ttls.end() ? std::nullopt : std::optional(found->second);
  }

  boost::unordered_flat_map<std::uint64_t, Duration> ttls;
};

// The cost only rises between one gap's length and the next, so the best TTL is zero or a gap.
Duration CheapestTtl(std::vector<PricedGap> gaps, Duration open_gap, Money per_second) {
  std::ranges::sort(gaps, {}, &PricedGap::length);
  Duration best{0};
  Money best_saving;
  Money misses_saved;
  double hit_seconds = 0;
  for (std::size_t i = 0; i < gaps.size(); ++i) {
    const Duration ttl = gaps[i].length;
    misses_saved += gaps[i].miss_cost;
    hit_seconds += Seconds(ttl);
    const double seconds = hit_seconds + Seconds(ttl) * static_cast<double>(gaps.size() - i - 1) +
                           Seconds(std::min(ttl, open_gap));
    if (const Money saving = misses_saved - per_second * seconds; saving > best_saving) {
      best_saving = saving;
      best = ttl;
    }
  }
  return best;
}

}  // namespace

struct PerPageTrainer::Observed {
  boost::unordered_flat_map<std::uint64_t, TrainedPage> pages;
  Instant now = Instant::min();
};

PerPageTrainer::PerPageTrainer() : observed_(std::make_unique<Observed>()) {}
PerPageTrainer::~PerPageTrainer() = default;

void PerPageTrainer::Observe(const Access& access) {
  const Instant now = observed_->now = std::max(observed_->now, access.now);
  const auto [entry, is_new] = observed_->pages.try_emplace(access.key);
  TrainedPage& page = entry->second;
  if (!is_new) page.gaps.push_back({now - page.last_read, access.miss_cost});
  page.last_read = now;
  page.size = access.size;
}

std::shared_ptr<const PerPageTtls> PerPageTrainer::Fit(Rent rent) const {
  auto table = std::make_shared<TtlTable>();
  table->ttls.reserve(observed_->pages.size());
  for (const auto& [key, page] : observed_->pages) {
    table->ttls[key] = CheapestTtl(page.gaps, observed_->now - page.last_read,
                                   rent.For(static_cast<double>(page.size)));
  }
  return table;
}

}  // namespace ebbcache::policy
