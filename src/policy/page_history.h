// What the learned policy remembers of pages, resident or not.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

namespace ebbcache::policy {

// A hash table of bounded size that keeps part of each key's hash in place of the key. A page is in
// one of two buckets, both in the same chunk. The table grows by linear hashing (Litwin, 1980),
// splitting one chunk at a time, so it never pauses for long.
class PageHistory {
 public:
  static constexpr unsigned kTagBits = 24;
  static constexpr unsigned kTickBits = 64 - kTagBits;

  // No bit fields: writing one stalls the next read of its neighbour.
  struct Record {
    // Never 0 in a record that is used. Its low bits choose the chunk.
    std::uint32_t tag() const { return static_cast<std::uint32_t>(stamp >> kTickBits); }
    // Names the page, and says when it was last accessed. Ticks wrap around.
    void Stamp(std::uint32_t new_tag, std::uint64_t tick) {
      stamp = std::uint64_t{new_tag} << kTickBits | tick % (1ULL << kTickBits);
    }
    std::uint64_t TicksUntil(std::uint64_t now) const {
      return (now - stamp) % (1ULL << kTickBits);
    }

    std::uint64_t stamp;
    std::uint16_t sample;  // The rest is GapLog's.
    std::uint16_t mean_gap_and_count;
    std::uint8_t ttl;
    std::uint8_t recent_quarter_reads;
    std::uint8_t last_gap;
    std::uint8_t gap_before;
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
  bool can_grow() const { return chunks_.size() < most_chunks_; }

  // The record is valid until the next call.
  Place Find(std::uint64_t key, std::uint64_t now);
  void Prefetch(std::uint64_t key) const;

 private:
  static constexpr std::size_t kWays = 4;

  // Its used records come first.
  struct alignas(64) Bucket {
    std::array<Record, kWays> records;
  };
  using Chunk = std::array<Bucket, 1024>;

  struct Address {
    std::uint32_t tag;
    std::array<Bucket*, 2> buckets;
  };

  // Requires: there is a chunk.
  Address AddressOf(std::uint64_t key) const;
  [[gnu::noinline]] Chunk& AddChunk();
  [[gnu::noinline]] void Split();

  std::vector<Chunk*> chunks_;                 // Empty until it is needed.
  std::vector<std::shared_ptr<void>> memory_;  // Owns them, singly or a huge page at a time.
  std::size_t spare_chunks_ = 0;               // In the last of those.
  std::size_t most_chunks_ = 1;
  std::size_t used_ = 0;
};

}  // namespace ebbcache::policy
