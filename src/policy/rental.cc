#include "policy/rental.h"

#include <cmath>
#include <numbers>
#include <random>

#include "base/check.h"
#include "base/text.h"
#include "policy/learner.h"
#include "policy/per_page.h"

namespace ebbcache::policy {
namespace {

class BreakEvenRental final : public Rental {
 public:
  double Ttl(const Access&, double break_even) override { return break_even; }
};

// Karlin, Manasse, McGeoch and Owicki, 1994: a share u of break-even, with density e^u / (e - 1).
class RandomizedRental final : public Rental {
 public:
  explicit RandomizedRental(std::uint64_t seed) : random_(seed) {}

  double Ttl(const Access& access, double break_even) override {
    // A read misses once any of its blocks has expired, so those of one second share a draw.
    const auto second = std::chrono::floor<std::chrono::seconds>(access.now.time_since_epoch());
    if (!access.block || second != drawn_in_) {
      drawn_in_ = second;
      const double uniform = static_cast<double>(random_() >> 11U) * 0x1p-53;
      share_ = std::log1p(uniform * (std::numbers::e - 1));
    }
    return break_even * share_;
  }

 private:
  std::mt19937_64 random_;
  std::chrono::seconds drawn_in_ = std::chrono::seconds::min();
  double share_ = 0;
};

class FixedRental final : public Rental {
 public:
  explicit FixedRental(Duration ttl) : ttl_(static_cast<double>(ttl.count())) {}

  double Ttl(const Access&, double) override { return ttl_; }
  double DefaultTtl(double) const override { return ttl_; }
  bool FollowsRent() const override { return false; }

 private:
  double ttl_;
};

class PerPageRental final : public Rental {
 public:
  PerPageRental(std::shared_ptr<const PerPageTtls> ttls, std::unique_ptr<Rental> unseen)
      : ttls_(std::move(ttls)), unseen_(std::move(unseen)) {}

  double Ttl(const Access& access, double break_even) override {
    const std::optional<Duration> ttl = ttls_->Find(access.key);
    return ttl ? static_cast<double>(ttl->count()) : unseen_->Ttl(access, break_even);
  }

 private:
  std::shared_ptr<const PerPageTtls> ttls_;
  std::unique_ptr<Rental> unseen_;
};

}  // namespace

Result<std::unique_ptr<Rental>> Rental::Create(const TierOptions& options) {
  const std::string_view name = options.rental;
  if (name == "breakeven") return std::make_unique<BreakEvenRental>();
  if (name == "randomized") return std::make_unique<RandomizedRental>(options.seed);
  if (name == "learned") {
    return MakeLearner(options, std::make_unique<RandomizedRental>(options.seed));
  }
  if (name.starts_with("ttl:")) {
    const auto ttl = ParseDuration(name.substr(4));
    if (!ttl) return ttl.error().In("rental policy " + Quoted(name));
    return std::make_unique<FixedRental>(*ttl);
  }
  if (name == "perpage-breakeven" || name == "perpage-randomized") {
    if (!options.per_page) {
      return Error{ErrorCode::kInvalidArgument,
                   "rental policy " + Quoted(name) +
                       " is trained on the first half of a trace, so only the simulator runs it"};
    }
    TierOptions unseen = options;
    unseen.rental = name.substr(name.find('-') + 1);
    return std::make_unique<PerPageRental>(options.per_page, *Create(unseen));
  }
  return Error{ErrorCode::kInvalidArgument,
               "unknown rental policy " + Quoted(name) +
                   ": use learned, breakeven, randomized, ttl:DURATION, or in the simulator "
                   "perpage-breakeven or perpage-randomized"};
}

}  // namespace ebbcache::policy
