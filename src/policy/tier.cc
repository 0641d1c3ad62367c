#include "policy/tier.h"

#include <algorithm>
#include <cmath>

#include "base/check.h"
#include "policy/eviction.h"
#include "policy/min_tree.h"
#include "policy/pages.h"
#include "policy/rental.h"

namespace ebbcache::policy {

// Invariants: a page is in `speculative` or in `eviction`, never both. With a rent, each page has a
// deadline. `byte_nanoseconds` covers every page up to `now`, even past its deadline; that excess
// is taken back when the page leaves.
struct Tier::State {
  static constexpr std::int64_t kNever = INT64_MAX;

  bool elastic() const { return rent.usd_per_gib_hour > 0; }

  void Advance(Instant instant) {
    const std::int64_t to = instant.time_since_epoch().count();
    if (to <= now) return;
    byte_nanoseconds += ByteNanoseconds(pages.bytes(), now, to);
    now = to;
  }

  static __uint128_t ByteNanoseconds(std::uint64_t bytes, std::int64_t from, std::int64_t to) {
    return __uint128_t{bytes} * (static_cast<std::uint64_t>(to) - static_cast<std::uint64_t>(from));
  }

  void SetTtl(Slot slot, double nanoseconds) {
    const bool ends = nanoseconds < 9e18 && nanoseconds + static_cast<double>(now) < 9e18;
    deadlines.Set(slot, ends ? now + std::llrint(nanoseconds) : kNever);
  }

  double LearnTtl(Access access) const {
    access.now = Instant(Duration(now));
    return rental->Ttl(access, BreakEvenNanoseconds(access, rent));
  }

  Slot Add(const Access& access) {
    if (access.size > largest_page) return kNoSlot;
    const Slot slot = pages.Add(access);
    if (access.speculative) {
      speculative.Push(pages, slot);
      speculative_bytes += access.size;
    } else {
      eviction->Add(slot, access);
    }
    added_cost += access.miss_cost;
    ++added;
    return slot;
  }

  void Unqueue(Slot slot) {
    if (pages[slot].speculative) {
      speculative.Remove(pages, slot);
      speculative_bytes -= pages.SizeOf(slot);
    } else {
      eviction->Remove(slot);
    }
  }

  std::int64_t TakeDeadline(Slot slot) {
    if (!elastic()) return kNever;
    const std::int64_t deadline = deadlines[slot];
    deadlines.Set(slot, kNever);
    return deadline;
  }

  // Frees a slot that is in no queue and has no deadline any more. Returns its key.
  std::uint64_t Free(Slot slot, std::int64_t deadline) {
    const std::uint64_t key = pages[slot].key;
    if (deadline < now) byte_nanoseconds -= ByteNanoseconds(pages.SizeOf(slot), deadline, now);
    pages.Remove(slot);
    last_removed = slot;
    if (pages.count() == 0 && pages.end() > 4 * Column<Page>::kChunk) {
      pages = {};
      deadlines = {};
      eviction->Release();
    }
    return key;
  }

  // Requires: there is a page.
  std::uint64_t Evict(bool spare_speculative) {
    const bool spared = spare_speculative && speculative_bytes < pages.bytes();
    Slot slot = speculative.oldest();
    if (speculative.empty() || spared) {
      slot = eviction->PopVictim();
    } else {
      Unqueue(slot);
    }
    return Free(slot, TakeDeadline(slot));
  }

  bool Fits(std::uint64_t incoming) const {
    return incoming <= capacity && pages.bytes() <= capacity - incoming;
  }

  Pages pages;
  PageQueue speculative;
  std::uint64_t speculative_bytes = 0;
  std::unique_ptr<Eviction> eviction;
  std::unique_ptr<Rental> rental;
  MinTree<std::int64_t, kNever> deadlines;
  Slot last_removed = kNoSlot;
  Rent rent;
  std::uint64_t capacity = 0;
  std::uint64_t largest_page = 0;
  std::int64_t now = INT64_MIN;
  __uint128_t byte_nanoseconds = 0;
  Money added_cost;  // Pages do not keep their own costs, so a first rent goes by the mean.
  std::uint64_t added = 0;
};

Result<Tier> Tier::Create(const TierOptions& options) {
  auto state = std::make_unique<State>();
  auto rental = Rental::Create(options);
  EBB_TRY(rental);
  auto eviction = Eviction::Create(options.eviction, state->pages);
  EBB_TRY(eviction);
  state->rental = std::move(*rental);
  state->eviction = std::move(*eviction);
  state->rent = options.rent;
  Tier tier(std::move(state));
  tier.SetCapacity(options.capacity);
  return tier;
}

Tier::Tier(std::unique_ptr<State> state) : state_(std::move(state)) {}
Tier::Tier(Tier&&) noexcept = default;
Tier& Tier::operator=(Tier&&) noexcept = default;
Tier::~Tier() = default;

bool Tier::Admits(std::uint64_t size) const { return size <= state_->largest_page; }

Slot Tier::Insert(const Access& access) {
  State& s = *state_;
  s.Advance(access.now);
  const Slot slot = s.Add(access);
  if (slot != kNoSlot && s.elastic()) s.SetTtl(slot, s.LearnTtl(access));
  return slot;
}

Slot Tier::Restore(const Access& access) {
  State& s = *state_;
  s.Advance(access.now);
  const Slot slot = s.Add(access);
  if (slot != kNoSlot && s.elastic()) {
    s.SetTtl(slot, s.rental->DefaultTtl(BreakEvenNanoseconds(access, s.rent)));
  }
  return slot;
}

[[gnu::flatten]] void Tier::Touch(Slot slot, const Access& access) {
  State& s = *state_;
  s.Advance(access.now);
  if (s.pages[slot].speculative) {
    s.Unqueue(slot);
    s.pages[slot].speculative = 0;
    s.eviction->Add(slot, access);
  } else {
    s.eviction->Touch(slot, access);
  }
  if (s.elastic()) s.SetTtl(slot, s.LearnTtl(access));
}

void Tier::Erase(Slot slot, Instant now) {
  State& s = *state_;
  s.Advance(now);
  s.Unqueue(slot);
  s.Free(slot, s.TakeDeadline(slot));
}

Tier::Popped Tier::Expire(Instant now) {
  State& s = *state_;
  if (!s.elastic()) return {};
  s.Advance(now);
  const auto expired = s.deadlines.PopAnyBelow(s.now);
  if (!expired) return {};
  s.Unqueue(expired->first);
  return {s.Free(expired->first, expired->second), 1};
}

Tier::Popped Tier::EvictFor(const Access& incoming) {
  State& s = *state_;
  if (s.Fits(incoming.size) || !Admits(incoming.size)) return {};
  s.Advance(incoming.now);
  if (!incoming.speculative) s.eviction->Expect(incoming.key);
  return {s.Evict(incoming.speculative && s.speculative_bytes < s.capacity / 4), 1};
}

std::optional<std::uint64_t> Tier::PopVictim(std::uint64_t incoming, Instant now) {
  State& s = *state_;
  if (s.Fits(incoming) || s.pages.count() == 0) return std::nullopt;
  s.Advance(now);
  return s.Evict(/*spare_speculative=*/false);
}

Instant Tier::NextExpiry() const {
  return state_->pages.count() == 0 ? Instant::max() : Instant(Duration(state_->deadlines.bound()));
}

Instant Tier::ExpiryOf(Slot slot) const {
  return state_->elastic() ? Instant(Duration(state_->deadlines[slot])) : Instant::max();
}

Slot Tier::last_removed() const { return state_->last_removed; }
std::uint64_t Tier::KeyOf(Slot slot) const { return state_->pages[slot].key; }
std::uint64_t Tier::SizeOf(Slot slot) const { return state_->pages.SizeOf(slot); }

void Tier::SetCapacity(std::uint64_t capacity) {
  state_->capacity = capacity;
  state_->largest_page = state_->eviction->SetCapacity(capacity);
}

void Tier::SetHistoryBytes(std::uint64_t bytes) { state_->rental->RaiseHistoryBytes(bytes); }

void Tier::SetRent(Rent rent, Instant now) {
  State& s = *state_;
  s.Advance(now);
  const bool was_elastic = s.elastic();
  const double scale_by = s.rent.usd_per_gib_hour;
  s.rent = rent;
  if (!s.elastic()) {
    s.deadlines = {};
    return;
  }
  s.pages.ForEach([&](Slot slot) {
    const Access typical{.size = s.pages.SizeOf(slot),
                         .miss_cost = s.added_cost * (1 / static_cast<double>(s.added))};
    const double break_even = BreakEvenNanoseconds(typical, rent);
    if (!was_elastic || s.deadlines[slot] == State::kNever) {
      s.SetTtl(slot, s.rental->DefaultTtl(break_even));
    } else if (s.deadlines[slot] > s.now && s.rental->FollowsRent()) {
      const auto left = static_cast<double>(s.deadlines[slot] - s.now);
      s.SetTtl(slot, left * scale_by / rent.usd_per_gib_hour);
    }
  });
}

std::uint64_t Tier::resident_bytes() const { return state_->pages.bytes(); }
std::uint64_t Tier::resident_pages() const { return state_->pages.count(); }

double Tier::ByteSeconds(Instant now) const {
  const State& s = *state_;
  const std::int64_t to = std::max(s.now, now.time_since_epoch().count());
  __uint128_t total = s.byte_nanoseconds + State::ByteNanoseconds(s.pages.bytes(), s.now, to);
  s.deadlines.ForEachBelow(to, [&](Slot slot, std::int64_t deadline) {
    total -= State::ByteNanoseconds(s.pages.SizeOf(slot), deadline, to);
  });
  return static_cast<double>(total) / 1e9;
}

void Tier::Prefetch(Slot slot, std::uint64_t key) const {
  const State& s = *state_;
  s.pages.Prefetch(slot);
  s.eviction->Prefetch(slot);
  if (!s.elastic()) return;
  s.deadlines.Prefetch(slot);
  s.rental->Prefetch(key);
}

std::string Tier::SaveModel() const { return state_->rental->SaveModel(); }
Result<void> Tier::LoadModel(std::string_view saved) { return state_->rental->LoadModel(saved); }

}  // namespace ebbcache::policy
