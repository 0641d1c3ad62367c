#include "policy/fetch_plan.h"

#include <algorithm>
#include <utility>

namespace ebbcache::policy {
namespace {

// Adds `block` to the last of `runs` if that keeps it one GET.
void AppendBlock(const BlockLayout& layout, std::uint32_t block, std::vector<BlockSpan>& runs) {
  if (!runs.empty() && runs.back().end == block &&
      layout.Bytes({runs.back().first, block + 1}).length <= kPartBytes) {
    ++runs.back().end;
  } else {
    runs.push_back({block, block + 1});
  }
}

}  // namespace

Operation Classify(ByteRange range, std::uint64_t object_size) {
  if (range.length == object_size) return Operation::kWhole;
  return range.end() == object_size ? Operation::kFooter : Operation::kRange;
}

std::uint64_t FooterSizes::Guess(std::uint64_t request_bytes) const {
  const std::span seen(recent_.data(), std::min(count_, recent_.size()));
  const auto with_margin = [](std::uint64_t bytes) { return bytes + bytes / 32; };
  const auto waste = [&](std::uint64_t like) {
    std::uint64_t sum = 0;
    for (const std::uint64_t bytes : seen) {
      sum += bytes <= with_margin(like) ? with_margin(like) - bytes : request_bytes;
    }
    return sum;
  };
  return seen.empty() ? 0 : with_margin(std::ranges::min(seen, {}, waste));
}

BlockSpan WithLikelyFooter(const BlockLayout& layout, ByteRange range, std::uint64_t footer_bytes) {
  const std::uint64_t size = layout.object_size();
  BlockSpan span = layout.Covering(range);
  if (range.end() == size && !span.empty()) {
    const std::uint64_t most = std::min(size, kLikelyFooterBytes);
    const std::uint64_t likely = std::min(most, footer_bytes);
    BlockSpan footer = layout.Inside({size - most, most});
    footer.first = std::max(footer.first, layout.BlockAt(size - likely));
    if (!footer.empty()) span.first = std::min(span.first, footer.first);
  }
  return span;
}

std::vector<BlockSpan> Merged(std::span<const BlockSpan> spans) {
  std::vector<BlockSpan> sorted(spans.begin(), spans.end());
  std::ranges::sort(sorted, {}, &BlockSpan::first);
  std::vector<BlockSpan> merged;
  for (const BlockSpan span : sorted) {
    if (span.empty()) continue;
    if (merged.empty() || merged.back().end < span.first) merged.push_back(span);
    merged.back().end = std::max(merged.back().end, span.end);
  }
  return merged;
}

std::vector<BlockSpan> PlanFetches(const BlockLayout& layout, std::span<const BlockSpan> wanted,
                                   const std::function<bool(std::uint32_t)>& held,
                                   const Bridging& bridging) {
  std::vector<BlockSpan> runs;
  for (const BlockSpan span : Merged(wanted)) {
    for (std::uint32_t block = span.first; block < span.end; ++block) {
      if (!held(block)) AppendBlock(layout, block, runs);
    }
  }

  std::vector<std::pair<std::uint64_t, std::size_t>> gaps;  // Bytes, and the run after the gap.
  for (std::size_t i = 1; i < runs.size(); ++i) {
    const BlockSpan gap{runs[i - 1].end, runs[i].first};
    const std::uint64_t bytes = layout.Bytes(gap).length;
    bool open = bytes > 0 && bytes <= bridging.gap_bytes;
    for (auto block = gap.first; open && !bridging.across_held && block < gap.end; ++block) {
      open = !held(block);
    }
    if (open) gaps.emplace_back(bytes, i);
  }
  if (gaps.empty()) return runs;
  std::ranges::sort(gaps);

  // Joined runs form groups. The run at either end of a group knows the one at the other.
  std::vector<std::size_t> other_end(runs.size());
  for (std::size_t i = 0; i < runs.size(); ++i) other_end[i] = i;
  std::uint64_t budget = bridging.total_bytes;
  for (const auto& [bytes, after] : gaps) {
    const std::size_t left = other_end[after - 1];
    const std::size_t right = other_end[after];
    if (bytes > budget) break;
    if (layout.Bytes({runs[left].first, runs[right].end}).length > kPartBytes) continue;
    budget -= bytes;
    other_end[left] = right;
    other_end[right] = left;
  }
  std::vector<BlockSpan> plan;
  for (std::size_t i = 0; i < runs.size(); i = other_end[i] + 1) {
    plan.push_back({runs[i].first, runs[other_end[i]].end});
  }
  return plan;
}

}  // namespace ebbcache::policy
