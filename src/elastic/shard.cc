#include "elastic/shard.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/check.h"
#include "base/text.h"

namespace ebbcache::elastic {
namespace {

constexpr std::size_t kEntriesPerLock = 256;
constexpr std::uint64_t kLargestSize = std::uint64_t{1} << 48U;  // So that sums cannot overflow.

std::uint64_t SizeOf(const EntryCost& cost) { return std::min(cost.size, kLargestSize); }
double MissCostOf(const EntryCost& cost) {
  return cost.miss_cost.usd > 0 ? std::min(cost.miss_cost.usd, 1e30) : 0;
}

}  // namespace

Shard::Price::Price(const EntryCost& cost)
    : bits_(((std::bit_cast<std::uint32_t>(static_cast<float>(MissCostOf(cost))) + 15) & ~15U) |
            std::min<std::uint32_t>(cost.operation, 15)) {}

policy::Access Shard::Price::For(std::uint64_t hash, std::uint64_t size, Instant now) const {
  return {.key = hash,
          .size = size,
          .miss_cost = {std::bit_cast<float>(bits_ & ~15U)},
          .operation = static_cast<std::uint8_t>(bits_ & 15U),
          .now = now};
}

Shard::Lock::~Lock() {
  if (doomed_.empty()) return;
  lock_.unlock();
  for (const Cell cell : doomed_) shard_.type_.destroy(shard_.At(cell).item());
  lock_.lock();
  for (const Cell cell : doomed_) shard_.cells_.Free(cell);
}

Shard::Shard(const ShardOptions& options, policy::Tier tier)
    : type_(options.type),
      item_offset_(std::max(sizeof(Entry), type_.alignment)),
      exact_time_(options.exact_time),
      clock_(*options.clock),
      buffers_(options.buffers),
      cells_(item_offset_ + (type_.size + alignof(Entry) - 1) / alignof(Entry) * alignof(Entry)),
      now_(clock_.Now()),
      tier_(std::move(tier)),
      capacity_(options.capacity),
      history_bytes_per_entry_(options.history_bytes_per_entry),
      rent_(options.rent) {}

Shard::~Shard() {
  for (Cell cell = 0; cell < cells_.end(); ++cell) {
    if (cells_.taken(cell)) type_.destroy(At(cell).item());
  }
}

// Finding.

void Shard::FollowClock() {
  if (clock_.Now() <= now_.load(std::memory_order_relaxed)) return;
  Lock lock(*this);
  CatchUp(lock);
}

// A search without the lock can miss an entry that is being moved or replaced.
void* Shard::LookupLocked(KeyRef key) {
  std::unique_lock lock(mutex_);
  const std::optional<Cell> cell = Find(key);
  if (!cell) {
    ++stats_.misses;
    return nullptr;
  }
  At(*cell).Pin();
  lock.unlock();
  MarkHit(*cell);
  return At(*cell).item();
}

std::optional<Cell> Shard::Find(KeyRef key) const {
  std::optional<Cell> found;
  index_.Find(key.hash, [&](Cell cell) {
    if (type_.has_key(At(cell).item(), key.key)) found = cell;
    return found.has_value();
  });
  return found;
}

// Coming in.

void* Shard::Insert(KeyRef key, const NewItem& item, bool must_fit) {
  Lock lock(*this);
  return Add(lock, key, item, must_fit);
}

void* Shard::Add(Lock& lock, KeyRef key, const NewItem& item, bool must_fit) {
  CatchUp(lock);
  ForgetKey(lock, key);
  const Price price(item.cost);
  const policy::Access access = price.For(key.hash, SizeOf(item.cost), now_);
  MakeRoom(lock, access);
  if (must_fit && tier_.resident_bytes() + held_bytes_ + access.size > capacity_) return nullptr;

  if (index_.full()) ResizeIndex();
  const Cell cell = Construct(item);
  Entry& entry = At(cell);
  const bool admitted = Admit(entry, access, price);
  if (!admitted) Hold(entry, {cell, access.size, price, &stats_.too_large});
  entry.state.store(Entry::kFindable | (admitted ? 0 : Entry::kHeld) | 1U,
                    std::memory_order_release);
  index_.Add(key.hash, cell);
  return entry.item();
}

void* Shard::AddUnfindable(const NewItem& item) {
  const Cell cell = Construct(item);
  Entry& entry = At(cell);
  Hold(entry, {cell, SizeOf(item.cost), {}, nullptr});
  entry.state.store(Entry::kHeld | 1U, std::memory_order_release);
  return entry.item();
}

Cell Shard::Construct(const NewItem& item) {
  const Cell cell = cells_.Take();
  type_.move(At(cell).item(), item.item);
  ++stats_.inserts;
  stats_.miss_costs += {MissCostOf(item.cost) * miss_cost_factor_};
  return cell;
}

bool Shard::Admit(Entry& entry, const policy::Access& access, Price price) {
  const std::uint64_t history_bytes = tier_.resident_pages() * history_bytes_per_entry_;
  if (history_bytes > history_bytes_ + history_bytes_ / 8) {
    history_bytes_ = history_bytes;
    tier_.SetHistoryBytes(history_bytes);
  }
  entry.slot = tier_.Insert(access);
  if (entry.slot == policy::kNoSlot) return false;
  while (entry.slot >= prices_.size()) prices_.Grow({});
  prices_[entry.slot] = price;
  return true;
}

void Shard::Hold(Entry& entry, const Held& held) {
  entry.slot = policy::kNoSlot;
  held_.emplace(&entry, held);
  held_bytes_ += held.size;
}

bool Shard::Findable(Cell cell) const {
  return cells_.taken(cell) && At(cell).Is(Entry::kFindable);
}

void Shard::ResizeIndex() {
  index_.Resize([&](const CellIndex::Adder& add) {
    for (Cell cell = 0; cell < cells_.end(); ++cell) {
      if (Findable(cell)) add(HashOf(At(cell)), cell);
    }
  });
}

// Going out.

template <typename Pop>
bool Shard::DropPopped(Lock& lock, std::uint64_t& counter, Pop pop) {
  const std::uint64_t before = tier_.resident_bytes();
  const std::optional<std::uint64_t> hash = pop();
  if (!hash) return false;
  const policy::Slot slot = tier_.last_removed();
  Cell cell = 0;
  EBB_CHECK(index_.Find(*hash, [&](Cell found) { return At(cell = found).slot == slot; }));

  Entry& entry = At(cell);
  const std::uint64_t size = before - tier_.resident_bytes();
  const Price price = prices_[slot];
  if (entry.Is(Entry::kHit) && (&counter == &stats_.expired || lock.MaySpareVictim()) &&
      Admit(entry, price.For(*hash, size, now_), price)) {
    entry.state.fetch_and(~Entry::kHit, std::memory_order_relaxed);
    return true;
  }
  const std::uint32_t was = entry.Update(
      [](std::uint32_t state) { return Entry::Pins(state) == 0 ? 0 : state | Entry::kHeld; });
  if (Entry::Pins(was) != 0) {
    Hold(entry, {cell, size, price, &counter});
    return true;
  }
  ++counter;
  index_.Remove(*hash, cell);
  lock.Doom(cell);
  return true;
}

void Shard::SetTime(Instant now) {
  if (now <= now_.load()) return;
  held_byte_seconds_ += static_cast<double>(held_bytes_) * Seconds(now - now_.load());
  now_.store(now, std::memory_order_relaxed);
}

bool Shard::CatchUp(Lock& lock) {
  // With exact time, the buffered hits came before the clock moved. Otherwise they came at some
  // moment since, and the latest is the one that ends no TTL early.
  if (exact_time_) DrainHits();
  SetTime(clock_.Now());
  if (!exact_time_) DrainHits();
  for (std::size_t count = 0; exact_time_ || count < kEntriesPerLock; ++count) {
    if (!DropPopped(lock, stats_.expired, [&] { return tier_.PopExpired(now_); })) return true;
  }
  return false;
}

bool Shard::EvictOne(Lock& lock, std::uint64_t incoming) {
  return DropPopped(lock, stats_.evicted,
                    [&] { return tier_.PopVictim(incoming + held_bytes_, now_); });
}

void Shard::MakeRoom(Lock& lock, const policy::Access& incoming) {
  if (!tier_.Admits(incoming.size)) return;
  while (DropPopped(lock, stats_.evicted, [&] { return tier_.PopVictim(incoming); })) {
  }
  while (EvictOne(lock, incoming.size)) {
  }
}

void Shard::Unlink(Lock& lock, std::uint64_t hash, Cell cell) {
  Entry& entry = At(cell);
  index_.Remove(hash, cell);
  const std::uint32_t was = entry.Update([](std::uint32_t state) {
    return Entry::Pins(state) == 0 ? 0 : (state & ~Entry::kFindable) | Entry::kHeld;
  });
  if ((was & Entry::kHeld) != 0) return;
  const std::uint64_t size = tier_.SizeOf(entry.slot);
  tier_.Erase(entry.slot, now_);
  if (Entry::Pins(was) != 0) {
    Hold(entry, {cell, size, {}, nullptr});
  } else {
    lock.Doom(cell);
  }
}

bool Shard::ForgetKey(Lock& lock, KeyRef key) {
  if (const auto load = FindLoad(key); load != loads_.end()) loads_.erase(load);
  const std::optional<Cell> cell = Find(key);
  if (cell) Unlink(lock, key.hash, *cell);
  return cell.has_value();
}

bool Shard::Erase(KeyRef key) {
  Lock lock(*this);
  CatchUp(lock);
  return ForgetKey(lock, key);
}

void Shard::Clear(bool pinned_too) {
  {
    Lock lock(*this);
    CatchUp(lock);
    loads_.clear();
  }
  Walk([&](Cell cell, Lock& lock) {
    if (pinned_too || Entry::Pins(At(cell).state) == 0) Unlink(lock, HashOf(At(cell)), cell);
  });
}

bool Shard::Release(Entry& entry, bool erase_if_last) {
  Lock lock(*this);
  CatchUp(lock);
  const std::uint64_t hash = HashOf(entry);
  const auto is_last = [&] { return Entry::Pins(entry.state) == 1; };
  if (erase_if_last && is_last() && entry.Is(Entry::kFindable)) {
    Unlink(lock, hash, cells_.CellAt(&entry));
  }
  if (entry.TryUnpin()) return false;

  const Held held = held_.at(&entry);
  const bool admissible = tier_.Admits(held.size);
  const auto after = [&](std::uint32_t state) {
    if (Entry::Pins(state) > 1) return state - 1;  // A hit came just now.
    const bool stays = admissible && (state & Entry::kHit) != 0 && (state & Entry::kFindable) != 0;
    return stays ? Entry::kFindable : 0;
  };
  const std::uint32_t was = entry.Update(after);
  if (Entry::Pins(was) > 1) return false;
  held_.erase(&entry);
  held_bytes_ -= held.size;
  if (after(was) != 0) {
    const policy::Access access = held.price.For(hash, held.size, now_);
    MakeRoom(lock, access);
    EBB_CHECK(Admit(entry, access, held.price));
    return false;
  }
  if ((was & Entry::kFindable) != 0) {
    index_.Remove(hash, held.cell);
    ++*held.counter;
  }
  lock.Doom(held.cell);
  return true;
}

// The whole shard.

void Shard::Walk(const std::function<void(Cell, Lock&)>& visit) {
  for (Cell cell = 0;;) {
    Lock lock(*this);
    for (std::size_t count = 0; count < kEntriesPerLock; ++count, ++cell) {
      if (cell == cells_.end()) return;
      if (Findable(cell)) visit(cell, lock);
    }
  }
}

void Shard::ForEach(const std::function<void(const void*)>& visit) {
  Walk([&](Cell cell, Lock&) { visit(At(cell).item()); });
}

std::uint64_t Shard::PinnedBytes() {
  std::uint64_t bytes = 0;
  Walk([&](Cell cell, Lock&) {
    const Entry& entry = At(cell);
    if (Entry::Pins(entry.state) != 0 && entry.slot != policy::kNoSlot) {
      bytes += tier_.SizeOf(entry.slot);
    }
  });
  const std::lock_guard lock(mutex_);
  return bytes + held_bytes_;
}

void Shard::SetCapacity(std::uint64_t capacity) {
  Lock lock(*this);
  CatchUp(lock);
  capacity_ = capacity;
  tier_.SetCapacity(capacity);
  while (EvictOne(lock, 0)) {
  }
}

void Shard::SetPrices(Rent rent, double miss_cost_factor) {
  Lock lock(*this);
  CatchUp(lock);
  const double byte_seconds = ByteSeconds();
  stats_.rent += rent_.For(byte_seconds - std::exchange(stats_.byte_seconds, byte_seconds));
  rent_ = rent;
  miss_cost_factor_ = miss_cost_factor;
  // Only the ratio of the two prices decides anything.
  tier_.SetRent({rent.usd_per_gib_hour / miss_cost_factor}, now_);
}

void Shard::AddTo(ElasticStats& stats) {
  Lock lock(*this);
  CatchUp(lock);
  const double byte_seconds = ByteSeconds();
  stats.entries += tier_.resident_pages() + held_.size();
  stats.bytes += tier_.resident_bytes() + held_bytes_;
  stats.misses += stats_.misses;
  stats.inserts += stats_.inserts;
  stats.expired += stats_.expired;
  stats.evicted += stats_.evicted;
  stats.too_large += stats_.too_large;
  stats.byte_seconds += byte_seconds;
  stats.rent += stats_.rent + rent_.For(byte_seconds - stats_.byte_seconds);
  stats.miss_costs += stats_.miss_costs;
}

void Shard::Maintain() {
  for (bool more = true; more;) {
    Lock lock(*this);
    more = !CatchUp(lock);
    if (more) continue;
    SweepForHits();
    while (EvictOne(lock, 0)) {  // Pins may have kept it over its capacity.
    }
    if (index_.sparse()) ResizeIndex();
    if (tier_.resident_pages() == 0) prices_ = {};
  }
  cells_.ReleasePages(mutex_);
}

}  // namespace ebbcache::elastic
