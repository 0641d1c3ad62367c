// The paper's per-page policies: each page keeps the TTL that would have been cheapest for it.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "policy/access.h"

namespace ebbcache::policy {

// Thread-safe.
class PerPageTtls {
 public:
  virtual ~PerPageTtls() = default;
  // Empty for a page that training never saw.
  virtual std::optional<Duration> Find(std::uint64_t key) const = 0;
};

// Takes 16 bytes for each access that it observes, and about 100 for each page.
class PerPageTrainer {
 public:
  PerPageTrainer();
  ~PerPageTrainer();

  void Observe(const Access& access);
  // The cheapest TTLs for what was observed, with rent paid up to the last access. The shorter wins
  // a tie. It may be called for any number of rents.
  std::shared_ptr<const PerPageTtls> Fit(Rent rent) const;

 private:
  struct Observed;
  std::unique_ptr<Observed> observed_;
};

}  // namespace ebbcache::policy
