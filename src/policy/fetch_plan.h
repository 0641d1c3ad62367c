// Turns the blocks that are wanted into GETs.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "ebbcache/options.h"
#include "policy/block_layout.h"

namespace ebbcache::policy {

// The longest GET. Longer runs are fetched as parallel parts.
inline constexpr std::uint64_t kPartBytes = 4_MiB;

// A footer is expected to lie within this many bytes of the object's end.
inline constexpr std::uint64_t kLikelyFooterBytes = 256_KiB;

// What kind of read `range` is. Requires: it lies within the object.
Operation Classify(ByteRange range, std::uint64_t object_size);

// The blocks to fetch for a read that misses: its own, and for a tail read the likely footer.
BlockSpan WithLikelyFooter(const BlockLayout& layout, ByteRange range,
                           std::uint64_t footer_bytes = kLikelyFooterBytes);

// Predicts a file's footer from those of the last few files.
class FooterSizes {
 public:
  void Note(std::uint64_t bytes) { recent_[count_++ % recent_.size()] = bytes; }
  // How much of its tail to fetch, if falling short costs as much as `request_bytes` more. 0 if
  // nothing has been noted.
  std::uint64_t Guess(std::uint64_t request_bytes) const;

 private:
  std::array<std::uint64_t, 16> recent_{};
  std::size_t count_ = 0;
};

// How far the reads of an object that go to the origin share their GETs, lately.
class RequestSharing {
 public:
  void NoteGet() {
    ++gets_;
    Fade();
  }
  void NoteRead() {
    ++reads_;
    Fade();
  }
  // The part of a request's price that one more such read would cost.
  double share() const { return std::min(1.0F, gets_ / reads_); }

 private:
  void Fade() {
    if (gets_ + reads_ < 64) return;
    gets_ /= 2;
    reads_ /= 2;
  }

  float gets_ = 1;
  float reads_ = 1;
};

struct Bridging {
  // A GET runs on across a gap of up to this many bytes: see BytesWorthARequest.
  std::uint64_t gap_bytes = 0;
  // The most that all the bridged gaps may add up to. The narrowest are bridged first.
  std::uint64_t total_bytes = UINT64_MAX;
  // Whether a gap may contain blocks that are held already.
  bool across_held = false;
};

// The GETs, in order, that bring every block of `wanted` that is not `held`. Adjacent missing
// blocks are one GET, up to kPartBytes. `wanted` may be in any order, and may overlap.
std::vector<BlockSpan> PlanFetches(const BlockLayout& layout, std::span<const BlockSpan> wanted,
                                   const std::function<bool(std::uint32_t)>& held,
                                   const Bridging& bridging = {});

// `spans` in order, with those that touch or overlap joined.
std::vector<BlockSpan> Merged(std::span<const BlockSpan> spans);

}  // namespace ebbcache::policy
