// The bytes in flight: fills from start to finish, and the memory that they may take.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "cache/fill.h"
#include "cache/locked.h"

namespace ebbcache::cache {

class BlockStream;

enum class Place : std::uint8_t { kOrigin, kDisk, kFill, kRam };

// The nearest place that has each block of a span.
class Whereabouts {
 public:
  // `also` are fills that the version may no longer list.
  Whereabouts(const Core& core, Version& version, BlockSpan span,
              std::span<const std::shared_ptr<Fill>> also = {});

  Place operator[](std::uint32_t block) const { return places_[block - first_]; }

 private:
  std::uint32_t first_;
  std::vector<Place> places_;
};

// Memory is rationed so that slow readers cannot starve the rest. Fetching ahead of a reader may
// use half of the budget. Beyond that a reader gets only what it needs next, in ever smaller
// pieces, and readers that have stopped give theirs back.
class Transit {
 public:
  explicit Transit(Core& core) : core_(core) {}

  // A fill in its loading state, listed by its version, with no block wanted yet.
  std::shared_ptr<Fill> Start(Locked& lock, Fill::Source source, Version& version, BlockSpan blocks,
                              Purpose purpose);
  // Wakes its readers, and hands it to the tiers. These two do nothing unless it is loading.
  void Complete(Locked& lock, const std::shared_ptr<Fill>& fill);
  void Fail(Locked& lock, const std::shared_ptr<Fill>& fill, const Error& error);
  // Ends one of its uses.
  void Release(Locked& lock, const std::shared_ptr<Fill>& fill);

  // How many bytes may be loaded now from `source`: 0 if none, and otherwise at least a block.
  // `needed` says that a reader is waiting for the first of them.
  std::uint64_t Room(Fill::Source source, bool needed) const;
  // Calls `wake` when there may be room again.
  void WhenRoom(Locked& lock, Fill::Source source, std::function<void()> wake);
  void WakeSome(Locked& lock);

  // Lets Maintain take back what `stream` holds if it stops reading.
  void Watch(Locked& lock, std::weak_ptr<BlockStream> stream);
  void Maintain(Locked& lock);

  store::BufferPool& pool() const { return *pool_; }

  // Bytes that readers took from fills. They need no lock.
  std::atomic<std::uint64_t> bytes_from_disk = 0;
  std::atomic<std::uint64_t> bytes_from_origin = 0;

 private:
  struct Starved {
    Fill::Source source;
    std::function<void()> wake;
  };

  // One read of more than a quarter of a tier would push out much of what it holds. So it passes
  // RAM by, and where bytes are free, the disk keeps only what it has time for.
  bool IsBulk(Purpose purpose, std::uint64_t tier_bytes) const;
  bool FloodsRam(Purpose purpose) const;
  bool OutrunsDisk(Purpose purpose) const;
  void ForgetEndedStreams();

  Core& core_;
  std::shared_ptr<store::BufferPool> pool_ = std::make_shared<store::BufferPool>();
  std::deque<Starved> starved_;
  std::vector<std::weak_ptr<BlockStream>> streams_;
  std::size_t streams_limit_ = 64;
  Instant trimmed_ = kNever;
};

}  // namespace ebbcache::cache
