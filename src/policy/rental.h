// How long a page may stay after an access.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "ebbcache/result.h"
#include "policy/access.h"
#include "policy/tier.h"

namespace ebbcache::policy {

// Times are in nanoseconds, and `break_even` is the page's break-even TTL.
class Rental {
 public:
  // Fails, listing the choices, if `options.rental` is unknown.
  static Result<std::unique_ptr<Rental>> Create(const TierOptions& options);
  virtual ~Rental() = default;

  // Learns from `access`, and returns the page's TTL. `access.now` never goes back.
  virtual double Ttl(const Access& access, double break_even) = 0;
  // The TTL of a page about which nothing is known.
  virtual double DefaultTtl(double break_even) const { return break_even; }
  // Whether its TTLs are in proportion to break-even.
  virtual bool FollowsRent() const { return true; }
  virtual void RaiseHistoryBytes(std::uint64_t /*bytes*/) {}
  virtual void Prefetch(std::uint64_t /*key*/) const {}

  virtual std::string SaveModel() const { return {}; }
  virtual Result<void> LoadModel(std::string_view /*saved*/) { return {}; }
};

}  // namespace ebbcache::policy
