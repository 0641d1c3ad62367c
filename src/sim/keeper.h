// What a replay asks of a cache: which pages it has, and what it paid for them.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "ebbcache/result.h"
#include "ebbcache/units.h"
#include "policy/access.h"
#include "policy/tier.h"

namespace ebbcache::sim {

// Times never go back from one call to the next.
class Keeper {
 public:
  virtual ~Keeper() = default;

  // Whether Read would hit.
  virtual bool Holds(const policy::Access& access) = 0;
  // Records the access, admitting the page on a miss. Returns whether it hit.
  virtual bool Read(const policy::Access& access) = 0;
  // Reads each in turn. Requires: `hits` is as long as `accesses`.
  virtual void ReadAll(std::span<const policy::Access> accesses, std::span<bool> hits);

  // Bytes held times seconds, up to `now`, from the trace's start.
  virtual double ByteSeconds(Instant /*now*/) const { return 0; }
  // Marks the instant from which MeasuredByteSeconds counts.
  virtual void StartMeasuring(Instant now) { unmeasured_ = ByteSeconds(now); }
  double MeasuredByteSeconds(Instant now) const { return ByteSeconds(now) - unmeasured_; }

  virtual std::uint64_t peak_bytes() const { return 0; }
  virtual std::uint64_t distinct_bytes() const { return 0; }

 private:
  double unmeasured_ = 0;
};

// The server's own policies. `capacity` is the tier's.
std::unique_ptr<Keeper> TierKeeper(policy::Tier tier, std::uint64_t capacity);

// Keeps a page across a gap exactly when the gap's rent is less than the miss that ends it. It
// decides in hindsight, and so streams, but it remembers every page, in about 30 bytes. It pays
// for a gap when the gap ends, so it has no size over time.
std::unique_ptr<Keeper> OptimalKeeper(Rent rent);

// Shows `observe` every access, and calls each a hit, or each a miss.
std::unique_ptr<Keeper> Observer(bool hits, std::function<void(const policy::Access&)> observe);

}  // namespace ebbcache::sim
