#include "policy/eviction.h"

#include <bit>
#include <boost/unordered/unordered_flat_map.hpp>
#include <deque>
#include <optional>

#include "base/text.h"
#include "policy/min_tree.h"

namespace ebbcache::policy {
namespace {

class Lru final : public Eviction {
 public:
  explicit Lru(Pages& pages) : pages_(pages) {}

  void Add(Slot slot, const Access&) override { queue_.Push(pages_, slot); }
  void Touch(Slot slot, const Access&) override {
    queue_.Remove(pages_, slot);
    queue_.Push(pages_, slot);
  }
  void Remove(Slot slot) override { queue_.Remove(pages_, slot); }
  Slot PopVictim() override { return queue_.Pop(pages_); }

 private:
  Pages& pages_;
  PageQueue queue_;
};

// Greedy-Dual-Size-Frequency (Cherkasova, 1998). The victim has the least priority,
// L + reads x miss cost / size, where L is the last victim's; on a tie, the oldest read.
class Gdsf final : public Eviction {
 public:
  explicit Gdsf(Pages& pages) : pages_(pages) {}

  void Add(Slot slot, const Access& access) override {
    pages_[slot].older = 0;
    Touch(slot, access);
  }
  void Touch(Slot slot, const Access& access) override {
    Page& page = pages_[slot];
    if (page.older < UINT32_MAX) ++page.older;  // In no queue, it counts the reads.
    // The scale changes only the rounding, which then breaks ties as libCacheSim's does.
    const double worth = page.older * 1e6 * std::max(0.0, access.miss_cost.usd);
    const double priority = floor_ + worth / static_cast<double>(std::max(access.size, 1UL));
    ranks_.Set(slot, Rank{std::bit_cast<std::uint64_t>(priority)} << 64U | ++reads_);
  }
  void Remove(Slot slot) override { ranks_.Set(slot, kUnranked); }
  Slot PopVictim() override {
    const auto [slot, rank] = ranks_.PopLeast();
    floor_ = std::bit_cast<double>(static_cast<std::uint64_t>(rank >> 64U));
    return slot;
  }
  void Release() override { ranks_ = {}; }
  void Prefetch(Slot slot) const override { ranks_.Prefetch(slot); }

 private:
  // The priority's bits, which order as it does because it is not negative, then the read's number.
  using Rank = __uint128_t;
  static constexpr Rank kUnranked = ~Rank{0};

  Pages& pages_;
  MinTree<Rank, kUnranked> ranks_;
  double floor_ = 0;
  std::uint64_t reads_ = 0;
};

// The keys of the latest victims, up to a total of their sizes.
//
// Invariant: `numbers_` has each live ghost's place in `queue_`, counted from the first ever
// pushed. A ghost that was taken stays in the queue with size 0, and those are at most about half
// of it.
class Ghosts {
 public:
  void SetCapacity(std::uint64_t capacity) { capacity_ = capacity; }
  void Clear() {
    queue_ = std::deque<Ghost>();
    numbers_ = decltype(numbers_)();
    bytes_ = 0;
  }

  void Add(std::uint64_t key, std::uint64_t size) {
    size = std::max(size, 1UL);
    if (size > capacity_) return;
    while (bytes_ > capacity_ - size) {
      if (const Ghost& oldest = queue_.front(); oldest.size > 0) {
        bytes_ -= oldest.size;
        numbers_.erase(oldest.key);
      }
      queue_.pop_front();
      ++first_;
    }
    if (queue_.size() > 2 * numbers_.size() + 64) Compact();
    if (!numbers_.emplace(key, first_ + queue_.size()).second) return;
    queue_.push_back({key, size});
    bytes_ += size;
  }

  // Forgets `key`, and returns whether it was there.
  bool Take(std::uint64_t key) {
    const auto found = numbers_.find(key);
    if (found == numbers_.end()) return false;
    bytes_ -= std::exchange(queue_[found->second - first_].size, 0);
    numbers_.erase(found);
    return true;
  }

 private:
  struct Ghost {
    std::uint64_t key;
    std::uint64_t size;
  };

  void Compact() {
    std::erase_if(queue_, [](const Ghost& ghost) { return ghost.size == 0; });
    std::uint64_t number = first_;
    for (const Ghost& ghost : queue_) numbers_[ghost.key] = number++;
  }

  std::deque<Ghost> queue_;
  boost::unordered_flat_map<std::uint64_t, std::uint64_t> numbers_;
  std::uint64_t first_ = 0;
  std::uint64_t bytes_ = 0;
  std::uint64_t capacity_ = 0;
};

// S3-FIFO (Yang, Zhang, Qiu, Yue, Vinayak, SOSP 2023). A new page waits in a small queue, a tenth
// of the capacity. Two hits there, or a return while it is a ghost, move it to the main queue.
class S3Fifo final : public Eviction {
 public:
  explicit S3Fifo(Pages& pages) : pages_(pages) {}

  std::uint64_t SetCapacity(std::uint64_t capacity) override {
    main_capacity_ = capacity - capacity / 10;
    ghosts_.SetCapacity(static_cast<std::uint64_t>(static_cast<double>(capacity) * 0.9));
    return capacity / 10;
  }
  // Looks the key up before the victims' ghosts can push its own out.
  void Expect(std::uint64_t key) override {
    if (expected_ == key) return;
    expected_ = key;
    expected_was_ghost_ = ghosts_.Take(key);
  }
  void Add(Slot slot, const Access& access) override {
    Expect(access.key);
    expected_.reset();
    if (expected_was_ghost_) {
      PushMain(slot, 0);
    } else {
      small_.Push(pages_, slot);
    }
  }
  void Touch(Slot slot, const Access&) override {
    Page& page = pages_[slot];
    if (page.hits < 3) ++page.hits;
  }
  void Remove(Slot slot) override {
    if (pages_[slot].in_main) main_bytes_ -= pages_.SizeOf(slot);
    (pages_[slot].in_main ? main_ : small_).Remove(pages_, slot);
  }
  Slot PopVictim() override {
    const bool main_is_over = main_bytes_ > main_capacity_;
    while (!main_is_over && !small_.empty()) {
      const Slot slot = small_.Pop(pages_);
      if (pages_[slot].hits < 2) {
        ghosts_.Add(pages_[slot].key, pages_.SizeOf(slot));
        return slot;
      }
      PushMain(slot, 0);
    }
    while (true) {
      const Slot slot = main_.Pop(pages_);
      main_bytes_ -= pages_.SizeOf(slot);
      if (pages_[slot].hits == 0) return slot;
      PushMain(slot, pages_[slot].hits - 1U);
    }
  }
  void Release() override { ghosts_.Clear(); }

 private:
  void PushMain(Slot slot, std::uint32_t hits) {
    pages_[slot].in_main = 1;
    pages_[slot].hits = hits;
    main_bytes_ += pages_.SizeOf(slot);
    main_.Push(pages_, slot);
  }

  Pages& pages_;
  PageQueue small_;
  PageQueue main_;
  std::uint64_t main_bytes_ = 0;
  std::uint64_t main_capacity_ = 0;
  Ghosts ghosts_;
  std::optional<std::uint64_t> expected_;
  bool expected_was_ghost_ = false;
};

}  // namespace

Result<std::unique_ptr<Eviction>> Eviction::Create(std::string_view name, Pages& pages) {
  if (name == "lru") return std::make_unique<Lru>(pages);
  if (name == "gdsf") return std::make_unique<Gdsf>(pages);
  if (name == "s3fifo") return std::make_unique<S3Fifo>(pages);
  return Error{ErrorCode::kInvalidArgument,
               "unknown eviction policy " + Quoted(name) + ": use lru, gdsf or s3fifo"};
}

}  // namespace ebbcache::policy
