// What the learned policy remembers of pages, resident or not.
#pragma once

#include <array>
#include <cstdint>

#include "policy/column.h"

namespace ebbcache::policy {

// A hash table of bounded size that keeps part of each key's hash in place of the key. It grows by
// linear hashing (Litwin, 1980), a few buckets each time that one overflows, so it never pauses.
//
// Invariant: a bucket's used records come first.
class PageHistory {
 public:
  static constexpr unsigned kTickBits = 44;

  struct Record {
    __uint128_t tag : 28;  // Bits of the hash, above those that choose among the first buckets.
    __uint128_t tick : kTickBits;  // When the page was last accessed.
    __uint128_t sample : 16;       // The rest is GapLog's.
    __uint128_t used : 1;
    __uint128_t ttl : 5;
    __uint128_t reads : 6;
    __uint128_t recent_quarter_reads : 7;
    __uint128_t last_gap : 7;
    __uint128_t gap_before : 7;
    __uint128_t usual_gap : 7;

    std::uint64_t TicksUntil(std::uint64_t now) const {
      return (now - static_cast<std::uint64_t>(tick)) & ((1ULL << kTickBits) - 1);
    }
  };
  static_assert(sizeof(Record) == 16);

  struct Place {
    Record* record;  // The page's own; or else an unused one; or else the oldest in its bucket.
    std::uint32_t tag;
    bool found;
  };

  // Lets it grow to `bytes`, from its first 128 KiB.
  void RaiseLimit(std::uint64_t bytes);

  // The record is valid until the next call.
  Place Find(std::uint64_t key, std::uint64_t now);
  void Prefetch(std::uint64_t key) const;
  bool can_grow() const { return count_ < limit_; }

 private:
  struct alignas(64) Bucket {
    std::array<Record, 8> records;
  };

  std::size_t BucketOf(std::uint64_t hash) const;
  void Split();

  Column<Bucket> buckets_;
  std::size_t count_ = Column<Bucket>::kChunk;
  std::size_t limit_ = count_;
};

}  // namespace ebbcache::policy
