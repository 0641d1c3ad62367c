#include "cache/supply.h"

#include <algorithm>

#include "cache/core.h"

namespace ebbcache::cache {

std::vector<BlockSpan> PlanMissing(const Core& core, Version& version,
                                   std::span<const BlockSpan> spans,
                                   const policy::Bridging& bridging,
                                   std::span<const std::shared_ptr<Fill>> also) {
  const std::vector<BlockSpan> merged = policy::Merged(spans);
  if (merged.empty()) return {};
  const Whereabouts places(core, version, {merged.front().first, merged.back().end}, also);
  const auto held = [&](std::uint32_t block) { return places[block] != Place::kOrigin; };
  return policy::PlanFetches(version.layout, merged, held, bridging);
}

bool Supply::Lacks(std::span<const BlockSpan> spans) const {
  return !PlanMissing(core_, *version_, spans, {}, fills_).empty();
}

void Supply::Hold(const std::shared_ptr<Fill>& fill) {
  if (std::ranges::find(fills_, fill) != fills_.end()) return;
  missed_ =
      missed_ || (fill->source == Fill::Source::kOrigin && fill->state == Fill::State::kLoading);
  fills_.push_back(fill);
}

void Supply::Join(Locked& lock, std::span<const BlockSpan> spans) {
  for (const BlockSpan span : Asked(spans)) {
    std::vector<BlockSpan> unread;
    for (const Block& block : version_->blocks.In(span)) {
      if (block.unread) AppendIndex(unread, block.index);
    }
    const bool joined_a_guess = core_.WantFills(lock, *version_, span, purpose_);
    used_a_guess_ = used_a_guess_ || joined_a_guess || !unread.empty();
    if (before_the_read) continue;
    for (const BlockSpan run : unread) core_.Touch(lock, *version_, run, purpose_, lock.now());
  }
  for (const auto& fill : version_->fills) {
    if (Touches(spans, fill->blocks)) Hold(fill);
  }
}

void Supply::Fetch(Locked& lock, std::span<const BlockSpan> spans, const Widening& widening) {
  Join(lock, spans);
  std::vector<BlockSpan> all = widening.blocks;
  all.insert(all.end(), spans.begin(), spans.end());
  all = policy::Merged(all);

  for (const BlockSpan get : PlanMissing(core_, *version_, all, widening.bridging, fills_)) {
    if (Touches(spans, get)) {
      Hold(core_.fetcher.Fetch(lock, *version_, get, purpose_, Asked(spans), all));
    } else if (widening.may_add_requests) {
      core_.fetcher.Fetch(lock, *version_, get, purpose_, {}, all);
    }
  }
}

void Supply::Load(Locked& lock, std::span<const BlockSpan> spans) {
  if (spans.empty()) return;
  Join(lock, spans);
  const Whereabouts places(core_, *version_, {spans.front().first, spans.back().end}, fills_);
  std::vector<BlockSpan> runs;
  for (const BlockSpan span : spans) {
    for (std::uint32_t block = span.first; block < span.end; ++block) {
      if (places[block] == Place::kDisk) AppendIndex(runs, block);
    }
  }
  for (const BlockSpan run : runs) core_.disk_reader.Load(lock, *version_, run, purpose_, fills_);
}

void Supply::Share(const Supply& other, BlockSpan span) {
  for (const auto& fill : other.fills_) {
    if (!Overlap(span, fill->blocks).empty()) Hold(fill);
  }
}

std::shared_ptr<Fill> Supply::Find(std::uint32_t block) const {
  const auto has = [&](const auto& fill) { return fill->blocks.Contains(block); };
  const auto found = std::ranges::find_if(fills_, has);
  return found == fills_.end() ? nullptr : *found;
}

void Supply::DropBefore(std::uint64_t offset) {
  std::erase_if(fills_, [&](const auto& fill) {
    return fill->bytes.end() <= offset ||
           (fill->state == Fill::State::kFailed && fill->source != Fill::Source::kOrigin);
  });
}

void Supply::DropComplete() {
  std::erase_if(fills_, [](const auto& fill) { return fill->state == Fill::State::kComplete; });
}

}  // namespace ebbcache::cache
