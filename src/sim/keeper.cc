#include "sim/keeper.h"

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <utility>

#include "base/text.h"
#include "sim/slot_index.h"

namespace ebbcache::sim {
namespace {

using policy::Access;

class KeptByTier final : public Keeper {
 public:
  KeptByTier(policy::Tier tier, std::uint64_t capacity)
      : tier_(std::move(tier)), capacity_(capacity) {}

  bool Holds(const Access& access) override { return Find(access) != policy::kNoSlot; }

  bool Read(const Access& access) override {
    policy::Slot slot = Find(access);
    if (slot != policy::kNoSlot) {
      tier_.Touch(slot, access);
      return true;
    }
    while (tier_.resident_bytes() + access.size > capacity_ && tier_.PopVictim(access)) {
      index_.Erase(tier_.last_removed());
    }
    slot = tier_.Insert(access);
    if (slot != policy::kNoSlot) index_.Insert(access.key, slot, tier_);
    peak_ = std::max(peak_, tier_.resident_bytes());
    return false;
  }

  void ReadAll(std::span<const Access> accesses, std::span<bool> hits) override {
    constexpr std::size_t kAhead = 8;
    for (const Access& access : accesses.first(std::min(2 * kAhead, accesses.size()))) {
      index_.Prefetch(access.key);
    }
    for (std::size_t i = 0; i < accesses.size(); ++i) {
      if (i + 2 * kAhead < accesses.size()) index_.Prefetch(accesses[i + 2 * kAhead].key);
      if (i + kAhead < accesses.size()) {
        const std::uint64_t key = accesses[i + kAhead].key;
        tier_.Prefetch(index_.Guess(key), key);
      }
      hits[i] = Read(accesses[i]);
    }
  }

  double ByteSeconds(Instant now) const override { return tier_.ByteSeconds(now); }
  std::uint64_t peak_bytes() const override { return peak_; }

 private:
  policy::Slot Find(const Access& access) {
    // Nothing that is held expires until time moves on.
    if (std::exchange(now_, access.now) != access.now) {
      while (tier_.PopExpired(now_)) index_.Erase(tier_.last_removed());
    }
    return index_.Find(access.key, tier_);
  }

  policy::Tier tier_;
  std::uint64_t capacity_;  // Asking for a victim that is not needed costs a tenth of a replay.
  SlotIndex index_;
  Instant now_ = Instant::min();
  std::uint64_t peak_ = 0;
};

class KeptInHindsight final : public Keeper {
 public:
  explicit KeptInHindsight(Rent rent) : rent_(rent) {}

  bool Holds(const Access& access) override {
    const auto page = last_read_.find(access.key);
    return page != last_read_.end() && WorthKeeping(access, page->second);
  }

  bool Read(const Access& access) override {
    const auto [page, is_new] = last_read_.try_emplace(access.key, access.now);
    const Instant last = std::exchange(page->second, access.now);
    if (is_new) distinct_bytes_ += access.size;
    if (is_new || !WorthKeeping(access, last)) return false;
    byte_seconds_ += static_cast<double>(access.size) * Seconds(access.now - std::max(last, from_));
    return true;
  }

  double ByteSeconds(Instant) const override { return byte_seconds_; }
  void StartMeasuring(Instant now) override {
    Keeper::StartMeasuring(now);
    from_ = now;
  }
  std::uint64_t distinct_bytes() const override { return distinct_bytes_; }

 private:
  bool WorthKeeping(const Access& access, Instant last) const {
    return rent_ == Rent{} || static_cast<double>((access.now - last).count()) <
                                  policy::BreakEvenNanoseconds(access, rent_);
  }

  Rent rent_;
  Instant from_;
  boost::unordered_flat_map<std::uint64_t, Instant> last_read_;
  double byte_seconds_ = 0;
  std::uint64_t distinct_bytes_ = 0;
};

class OnlyObserved final : public Keeper {
 public:
  OnlyObserved(bool hits, std::function<void(const Access&)> observe)
      : hits_(hits), observe_(std::move(observe)) {}

  bool Holds(const Access&) override { return hits_; }
  bool Read(const Access& access) override {
    observe_(access);
    return hits_;
  }

 private:
  bool hits_;
  std::function<void(const Access&)> observe_;
};

}  // namespace

void Keeper::ReadAll(std::span<const Access> accesses, std::span<bool> hits) {
  for (std::size_t i = 0; i < accesses.size(); ++i) hits[i] = Read(accesses[i]);
}

std::unique_ptr<Keeper> TierKeeper(policy::Tier tier, std::uint64_t capacity) {
  return std::make_unique<KeptByTier>(std::move(tier), capacity);
}

std::unique_ptr<Keeper> OptimalKeeper(Rent rent) { return std::make_unique<KeptInHindsight>(rent); }

std::unique_ptr<Keeper> Observer(bool hits, std::function<void(const Access&)> observe) {
  return std::make_unique<OnlyObserved>(hits, std::move(observe));
}

}  // namespace ebbcache::sim
