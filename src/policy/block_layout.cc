#include "policy/block_layout.h"

#include <bit>
#include <vector>

#include "base/check.h"
#include "base/text.h"

namespace ebbcache {

Result<BlockSizes> BlockSizes::Parse(std::string_view text) {
  std::vector<std::uint32_t> numbers;
  for (std::size_t from = 0; from <= text.size();) {
    const std::size_t comma = std::min(text.find(',', from), text.size());
    const auto size = ParseSize(text.substr(from, comma - from));
    EBB_TRY(size);
    numbers.push_back(static_cast<std::uint32_t>(std::min<std::uint64_t>(*size, UINT32_MAX)));
    from = comma + 1;
  }
  if (numbers.size() == 1) numbers.resize(3, numbers[0]);
  if (numbers.size() != 3) {
    return Error{ErrorCode::kInvalidArgument,
                 Quoted(text) + " is not one size, or three as in 16KiB,256KiB,1MiB"};
  }
  const BlockSizes sizes{.edge = numbers[0], .edge_span = numbers[1], .largest = numbers[2]};
  EBB_TRY(policy::Validate(sizes));
  return sizes;
}

namespace policy {

Result<void> Validate(const BlockSizes& sizes) {
  for (const std::uint32_t size : {sizes.edge, sizes.edge_span, sizes.largest}) {
    if (!std::has_single_bit(size) || size < 4_KiB || size > 4_MiB) {
      return Error{ErrorCode::kInvalidArgument,
                   "block sizes must be powers of two from 4KiB to 4MiB, not " + FormatSize(size)};
    }
    if (size < sizes.edge) {
      return Error{ErrorCode::kInvalidArgument, "the edge block size must be the smallest"};
    }
  }
  return {};
}

BlockLayout::BlockLayout(std::uint64_t object_size, const BlockSizes& sizes)
    : size_(object_size),
      head_(sizes.edge_span / sizes.edge),
      edge_shift_(static_cast<std::uint8_t>(std::countr_zero(sizes.edge))),
      largest_shift_(static_cast<std::uint8_t>(std::countr_zero(sizes.largest))) {
  EBB_CHECK(object_size <= kMaxObjectBytes);
  const std::uint64_t middle = std::max(
      std::clamp<std::uint64_t>(std::bit_ceil(object_size / 16384), sizes.edge, sizes.largest),
      std::bit_ceil(object_size / (kMaxBlocks / 2)));
  middle_shift_ = static_cast<std::uint8_t>(std::countr_zero(middle));
  const std::uint64_t edges = 2 * std::uint64_t{sizes.edge_span};
  middle_ = static_cast<std::uint32_t>((object_size - std::min(object_size, edges)) / middle);
}

BlockSpan BlockLayout::Inside(ByteRange range) const {
  BlockSpan span = Covering(range);
  if (span.empty()) return span;
  if (Start(span.first) < range.offset) ++span.first;
  if (Start(span.end) > range.end()) --span.end;
  return span.empty() ? BlockSpan{} : span;
}

}  // namespace policy
}  // namespace ebbcache
