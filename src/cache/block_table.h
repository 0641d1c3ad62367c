// Where each cached block of one object version is.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "policy/block_layout.h"
#include "policy/tier.h"

namespace ebbcache::cache {

using policy::BlockSpan;
using policy::kNoSlot;

enum class OnDisk : std::uint8_t { kNo, kWriting, kYes };

// Hits read only `index`, `in_ram` and `unread`, so the rest may change without stopping them.
struct Block {
  std::uint32_t index = 0;
  std::uint32_t checksum = 0;        // Of the disk's copy.
  policy::Slot ram_slot = kNoSlot;   // Set from admission, a little before `in_ram`.
  policy::Slot disk_slot = kNoSlot;  // Likewise. A pinned block has none.
  std::uint64_t last_read_ms : 48 = 0;
  OnDisk disk : 2 = OnDisk::kNo;
  bool offered : 1 = false;  // The disk has had its chance at the RAM's copy.
  std::uint8_t : 0;          // What follows is another memory location.
  bool in_ram : 1 = false;
  bool unread : 1 = false;  // In RAM, though nobody has asked for it yet.

  bool unused() const { return ram_slot == kNoSlot && disk == OnDisk::kNo; }
};
static_assert(sizeof(Block) == 24);

// Sorted by index, and sparse. An unused block means the same as an absent one.
// Ensure and Tidy move the blocks.
class BlockTable {
 public:
  std::span<Block> all() { return blocks_; }

  // The blocks of `span` that are in the table.
  std::span<Block> In(BlockSpan span) {
    if (span.empty()) return {};
    return {LowerBound(span.first), LowerBound(span.end)};
  }

  Block* Find(std::uint32_t index) {
    const auto found = LowerBound(index);
    return found != blocks_.end() && found->index == index ? &*found : nullptr;
  }

  // Every block of `span`, added where absent. Call Tidy when done with them.
  std::span<Block> Ensure(BlockSpan span) {
    const std::span<Block> present = In(span);
    const std::size_t count = span.end - span.first;
    if (present.size() == count) return present;
    const std::size_t start = present.data() - blocks_.data();
    std::size_t unmoved = present.size();
    NoteUnused(count - unmoved);
    blocks_.insert(blocks_.begin() + start + unmoved, count - unmoved, Block{});
    const std::span<Block> blocks = std::span(blocks_).subspan(start, count);
    for (std::uint32_t index = span.end; index-- > span.first;) {
      const bool old = unmoved > 0 && blocks[unmoved - 1].index == index;
      blocks[index - span.first] = old ? blocks[--unmoved] : Block{.index = index};
    }
    return blocks;
  }

  // Requires: the table is empty, and `blocks` are in order.
  void Adopt(std::vector<Block> blocks) { blocks_ = std::move(blocks); }

  // Says that this many blocks may have become unused.
  void NoteUnused(std::size_t count = 1) {
    maybe_unused_ = std::min<std::size_t>(maybe_unused_ + count, UINT32_MAX);
  }

  // Drops the unused blocks once they may be a good share, so that it costs O(1) a block.
  void Tidy() {
    if (maybe_unused_ <= blocks_.size() / 4) return;
    maybe_unused_ = 0;
    std::erase_if(blocks_, [](const Block& block) { return block.unused(); });
    if (blocks_.capacity() > blocks_.size() + blocks_.size() / 4) blocks_.shrink_to_fit();
  }

 private:
  std::vector<Block>::iterator LowerBound(std::uint32_t index) {
    if (blocks_.empty() || index <= blocks_.front().index) return blocks_.begin();
    if (index > blocks_.back().index) return blocks_.end();
    // Where the table is dense, the place follows from the index.
    const std::size_t guess = index - blocks_.front().index;
    if (guess < blocks_.size() && blocks_[guess].index == index) return blocks_.begin() + guess;
    return std::ranges::lower_bound(blocks_, index, {}, &Block::index);
  }

  std::vector<Block> blocks_;
  std::uint32_t maybe_unused_ = 0;
};

// Adds `index` to the last of `spans` if it comes right after it, and otherwise as a new span.
inline void AppendIndex(std::vector<BlockSpan>& spans, std::uint32_t index) {
  if (spans.empty() || spans.back().end != index) spans.push_back({index, index});
  ++spans.back().end;
}

// Whether any of `sorted` shares a block with `span`.
inline bool Touches(std::span<const BlockSpan> sorted, BlockSpan span) {
  const auto next = std::ranges::upper_bound(sorted, span.first, {}, &BlockSpan::end);
  return !span.empty() && next != sorted.end() && next->first < span.end;
}

inline BlockSpan Overlap(BlockSpan a, BlockSpan b) {
  return {std::max(a.first, b.first), std::min(a.end, b.end)};
}

}  // namespace ebbcache::cache
