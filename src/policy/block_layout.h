// How an object is cut into logical blocks.
#pragma once

#include <algorithm>
#include <cstdint>

#include "ebbcache/options.h"
#include "ebbcache/result.h"
#include "ebbcache/units.h"

namespace ebbcache::policy {

// The blocks numbered from `first` up to, but not including, `end`.
struct BlockSpan {
  std::uint32_t first = 0;
  std::uint32_t end = 0;

  bool empty() const { return first >= end; }
  bool Contains(std::uint32_t block) const { return first <= block && block < end; }
  bool operator==(const BlockSpan&) const = default;
};

Result<void> Validate(const BlockSizes& sizes);

// Small blocks at the head, larger ones in the middle, small ones at the tail.
//
// Invariants: blocks tile the object in order; each starts at a multiple of the edge size, and so
// on a page; only the last may be short.
class BlockLayout {
 public:
  // No layout cuts an object into more blocks than this. Past it, the middle ones grow regardless.
  static constexpr std::uint32_t kMaxBlocks = 1U << 24U;
  static constexpr std::uint64_t kMaxObjectBytes = 1ULL << 45U;

  BlockLayout() = default;
  // Requires: Validate(sizes), and object_size <= kMaxObjectBytes.
  BlockLayout(std::uint64_t object_size, const BlockSizes& sizes);

  std::uint64_t object_size() const { return size_; }
  BlockSizes sizes() const {
    return {1U << edge_shift_, head_ << edge_shift_, 1U << largest_shift_};
  }
  std::uint32_t count() const { return size_ == 0 ? 0 : BlockAt(size_ - 1) + 1; }

  // Requires: offset < object_size().
  std::uint32_t BlockAt(std::uint64_t offset) const {
    if (offset < HeadEnd()) return static_cast<std::uint32_t>(offset >> edge_shift_);
    if (offset < TailStart()) {
      return head_ + static_cast<std::uint32_t>((offset - HeadEnd()) >> middle_shift_);
    }
    return head_ + middle_ + static_cast<std::uint32_t>((offset - TailStart()) >> edge_shift_);
  }

  // Where `block` starts; for count(), the object's size.
  std::uint64_t Start(std::uint32_t block) const {
    const std::uint64_t middle = std::min(block - std::min(block, head_), middle_);
    return std::min(size_, ((block - middle) << edge_shift_) + (middle << middle_shift_));
  }

  ByteRange Bytes(BlockSpan span) const {
    const std::uint64_t start = Start(span.first);
    return {.offset = start, .length = Start(span.end) - start};
  }
  ByteRange Bytes(std::uint32_t block) const { return Bytes(BlockSpan{block, block + 1}); }

  // The blocks that hold any of `range`. Requires: it lies within the object.
  BlockSpan Covering(ByteRange range) const {
    if (range.length == 0) return {};
    return {BlockAt(range.offset), BlockAt(range.end() - 1) + 1};
  }
  // The blocks that lie wholly within `range`. Likewise.
  BlockSpan Inside(ByteRange range) const;

 private:
  std::uint64_t HeadEnd() const { return std::uint64_t{head_} << edge_shift_; }
  std::uint64_t TailStart() const { return HeadEnd() + (std::uint64_t{middle_} << middle_shift_); }

  std::uint64_t size_ = 0;
  std::uint32_t middle_ = 0;  // How many blocks of each kind.
  std::uint32_t head_ = 0;
  std::uint8_t edge_shift_ = 0;
  std::uint8_t largest_shift_ = 0;
  std::uint8_t middle_shift_ = 0;
};

}  // namespace ebbcache::policy
