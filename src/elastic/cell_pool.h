// Memory in cells of one size, whose idle pages go back to the operating system.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <queue>
#include <vector>

#include "elastic/mapping.h"

namespace ebbcache::elastic {

using Cell = std::uint32_t;

// Cells lie in chunks, each twice as large as the last, so none ever moves. Low cells are taken
// first, which lets the high pages empty. A free cell stays readable, and holds zeros or what it
// last held.
//
// Not thread-safe, except that Address needs no lock for a cell that has ever been taken.
class CellPool {
 public:
  explicit CellPool(std::size_t cell_bytes) : cell_bytes_(cell_bytes) {}

  // Throws std::bad_alloc.
  Cell Take();
  void Free(Cell cell);

  std::byte* Address(Cell cell) const {
    const unsigned chunk = ChunkOf(cell);
    return chunks_[chunk].data() + (cell - FirstOf(chunk)) * cell_bytes_;
  }
  // The reverse of Address.
  Cell CellAt(const void* address) const;
  // Such a cell is taken before any other of its chunk.
  static bool BeginsChunk(Cell cell) { return cell == FirstOf(ChunkOf(cell)); }

  std::size_t cell_bytes() const { return cell_bytes_; }
  // Every cell that was ever taken is below this.
  Cell end() const { return static_cast<Cell>(groups_.size() * kGroupCells); }
  bool taken(Cell cell) const { return (groups_[cell / kGroupCells].taken & BitOf(cell)) != 0; }

  // Gives back the pages that Free has emptied. It takes `mutex`, which guards the pool, for a few
  // dozen pages at a time.
  void ReleasePages(std::mutex& mutex);

 private:
  static constexpr unsigned kGroupCells = 64;
  static constexpr unsigned kFirstChunkBits = 8;
  static constexpr unsigned kChunks = 23;

  struct Group {
    std::uint64_t taken = 0;
    std::uint64_t freed = 0;  // Since its pages were last looked at.
  };

  static std::uint64_t BitOf(Cell cell) { return std::uint64_t{1} << (cell % kGroupCells); }
  static unsigned ChunkOf(Cell cell) { return std::bit_width((cell >> kFirstChunkBits) + 1) - 1; }
  static Cell FirstOf(unsigned chunk) { return ((1U << chunk) - 1) << kFirstChunkBits; }

  void ReleaseAround(Cell first, unsigned count);
  bool PageIsFree(unsigned chunk, std::size_t offset) const;

  const std::size_t cell_bytes_;
  std::array<Mapping, kChunks> chunks_;
  std::vector<Group> groups_;
  // The groups that have a free cell, lowest first.
  std::priority_queue<std::uint32_t, std::vector<std::uint32_t>, std::greater<>> open_groups_;
  std::vector<std::uint32_t> freed_groups_;  // Those with `freed` cells.
};

}  // namespace ebbcache::elastic
