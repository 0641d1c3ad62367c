#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <deque>
#include <utility>

#include "cache/catalog.h"

namespace ebbcache::cache {

// Remembers a sample of the last `capacity` bytes of blocks that were evicted, to estimate what a
// tier of twice the size would have saved.
class Ghosts {
 public:
  explicit Ghosts(std::uint64_t capacity) : capacity_(capacity) {}

  void NoteEvicted(const Version& version, std::uint32_t block) {
    evicted_ += version.Charge(block);
    if (const std::uint64_t name = NameOf(HashOf(version), block); name % kOneIn == 0) {
      when_[name] = evicted_;
      order_.emplace_back(name, evicted_);
    }
    for (; !order_.empty() && evicted_ - order_.front().second > capacity_; order_.pop_front()) {
      const auto oldest = when_.find(order_.front().first);
      if (oldest != when_.end() && oldest->second == order_.front().second) when_.erase(oldest);
    }
  }

  // An unbiased estimate of how many of these bytes were among them.
  std::uint64_t Refetched(const Version& version, BlockSpan blocks) {
    if (when_.empty()) return 0;
    const std::uint64_t hash = HashOf(version);
    std::uint64_t bytes = 0;
    for (std::uint32_t block = blocks.first; block < blocks.end; ++block) {
      bytes += when_.erase(NameOf(hash, block)) * kOneIn * version.layout.Bytes(block).length;
    }
    return bytes;
  }

 private:
  static constexpr std::uint64_t kOneIn = 32;

  static std::uint64_t HashOf(const Version& version) {
    return NameView{version.entry->name().bucket, version.entry->name().key, version.etag()}.Hash();
  }
  static std::uint64_t NameOf(std::uint64_t hash, std::uint32_t block) { return hash + block; }

  const std::uint64_t capacity_;
  std::uint64_t evicted_ = 0;
  boost::unordered_flat_map<std::uint64_t, std::uint64_t> when_;
  std::deque<std::pair<std::uint64_t, std::uint64_t>> order_;
};

}  // namespace ebbcache::cache
