// What the learned policy remembers of pages, resident or not.
#pragma once

#include <array>
#include <cstdint>

#include "policy/column.h"

namespace ebbcache::policy {

// A hash table of bounded size that keeps part of each key's hash in place of the key. A page is in
// one of two buckets, both in the same chunk. The table grows by linear hashing (Litwin, 1980),
// splitting one chunk at a time, so it never pauses for long.
class PageHistory {
 public:
  static constexpr unsigned kTagBits = 26;
  static constexpr unsigned kTickBits = 43;

  struct Record {
    // Never 0 in a record that is used. Its low bits choose the chunk.
    std::uint64_t tag : kTagBits;
    std::uint64_t sample : 16;  // All but the tag and the tick are GapLog's.
    std::uint64_t ttl : 6;
    std::uint64_t gaps : 6;
    std::uint64_t mean_gap : 10;
    std::uint64_t tick : kTickBits;  // When the page was last accessed.
    std::uint64_t recent_quarter_reads : 7;
    std::uint64_t last_gap : 7;
    std::uint64_t gap_before : 7;

    std::uint64_t TicksUntil(std::uint64_t now) const {
      return (now - std::uint64_t{tick}) & ((1ULL << kTickBits) - 1);
    }
  };
  static_assert(sizeof(Record) == 16);

  struct Place {
    // The page's own; or else an unused one, which the caller must fill; or else the oldest nearby.
    Record* record;
    std::uint32_t tag;
    bool found;
  };

  // Lets it grow to `bytes`, from its first 64 KiB.
  void RaiseLimit(std::uint64_t bytes);
  bool can_grow() const { return chunks_ < most_chunks_; }

  // The record is valid until the next call.
  Place Find(std::uint64_t key, std::uint64_t now);
  void Prefetch(std::uint64_t key) const;

 private:
  static constexpr std::size_t kWays = 4;

  // Its used records come first.
  struct alignas(64) Bucket {
    std::array<Record, kWays> records;
  };
  static constexpr std::size_t kChunk = Column<Bucket>::kChunk;

  struct Address {
    std::uint32_t tag;
    std::array<std::size_t, 2> buckets;
  };

  Address AddressOf(std::uint64_t key) const;
  void Split();

  Column<Bucket> buckets_;  // Empty until it is needed.
  std::size_t chunks_ = 1;
  std::size_t most_chunks_ = 1;
  std::size_t used_ = 0;
};

}  // namespace ebbcache::policy
