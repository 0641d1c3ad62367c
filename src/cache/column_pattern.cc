#include "cache/column_pattern.h"

#include <algorithm>
#include <utility>

namespace ebbcache::cache {
namespace {

constexpr std::size_t kMostRuns = 256;
constexpr float kRunMemory = 0.95F;  // What a row group's evidence is worth after the next.

}  // namespace

Schema::Schema(std::vector<std::string> names) : names_(std::move(names)) {
  numbers_.reserve(names_.size());
  for (std::uint32_t i = 0; i < names_.size(); ++i) numbers_.emplace(names_[i], i);
}

std::optional<std::uint32_t> Schema::Find(std::string_view name) const {
  const auto found = numbers_.find(name);
  return found == numbers_.end() ? std::nullopt : std::optional(found->second);
}

ChunkMap::ChunkMap(LocatedFooter located, const std::shared_ptr<const Schema>& recent)
    : schema_(recent),
      groups_(static_cast<std::uint32_t>(located.footer.row_groups)),
      footer_(located.range),
      chunks_(std::move(located.footer.chunks)),
      memory_bytes_(256 + chunks_.size() * (sizeof(ByteRange) + sizeof(std::uint32_t))) {
  if (!recent || recent->names() != located.footer.columns) {
    for (const std::string& name : located.footer.columns) memory_bytes_ += 80 + name.size();
    schema_ = std::make_shared<const Schema>(std::move(located.footer.columns));
  }
  by_offset_.reserve(chunks_.size());
  for (std::uint32_t i = 0; i < chunks_.size(); ++i) {
    if (chunks_[i].length > 0) by_offset_.push_back(i);
  }
  const auto offset = [this](std::uint32_t chunk) { return chunks_[chunk].offset; };
  if (!std::ranges::is_sorted(by_offset_, {}, offset)) std::ranges::sort(by_offset_, {}, offset);
}

std::vector<ChunkRun> ChunkMap::RunsOf(ByteRange range) const {
  const auto offset = [this](std::uint32_t chunk) { return chunks_[chunk].offset; };
  const auto first = std::ranges::lower_bound(by_offset_, range.offset, {}, offset);
  std::vector<ChunkRun> runs;
  if (first == by_offset_.end() || offset(*first) != range.offset) return runs;
  const auto columns = static_cast<std::uint32_t>(schema_->names().size());
  for (auto chunk = first; chunk != by_offset_.end(); ++chunk) {
    if (chunk != first && chunks_[*chunk].end() > range.end()) break;
    const std::uint32_t group = *chunk / columns;
    const std::uint32_t column = *chunk % columns;
    if (runs.empty() || runs.back().group != group || runs.back().last > column) {
      runs.push_back({group, column, column});
    }
    runs.back().last = column;
  }
  return runs;
}

ByteRange ChunkMap::Bytes(ChunkRun run) const {
  const std::size_t row = run.group * schema_->names().size();
  const ByteRange first = chunks_[row + run.first];
  const ByteRange last = chunks_[row + run.last];
  if (first.length == 0 || last.length == 0 || last.end() < first.offset) return {};
  return {first.offset, last.end() - first.offset};
}

void ColumnPattern::NoteGroup() {
  std::erase_if(runs_, [](const Run& run) { return run.groups > 6 && 5 * run.read < run.groups; });
  for (Run& run : runs_) {
    run.read *= kRunMemory;
    run.groups = run.groups * kRunMemory + 1;
  }
}

void ColumnPattern::Add(const ChunkMap& map, ChunkRun run) {
  const std::string& first = map.schema()->names()[run.first];
  const std::string& last = map.schema()->names()[run.last];
  const auto same = [&](const Run& known) { return known.first == first && known.last == last; };
  if (runs_.size() < kMostRuns && std::ranges::none_of(runs_, same)) {
    runs_.push_back({.first = first, .last = last, .most_bytes = map.Bytes(run).length});
  }
}

bool ColumnPattern::Learn(const ChunkMap& map, ChunkRun run) {
  bool expected = false;
  for (Run& known : runs_) {
    const auto first = map.schema()->Find(known.first);
    const auto last = map.schema()->Find(known.last);
    if (!first || !last || *first > *last) continue;
    known.split = known.split || (*first == run.first && *last > run.last);
    if (*first < run.first || *last > run.last) continue;
    known.read = std::min(known.read + 1, known.groups);
    known.most_bytes = std::max(known.most_bytes, map.Bytes({run.group, *first, *last}).length);
    expected = expected || (*first == run.first && known.expected());
  }
  Add(map, {run.group, run.first, run.first});
  Add(map, {run.group, run.last, run.last});
  Add(map, run);
  return expected;
}

std::vector<ByteRange> ColumnPattern::Predict(const ChunkMap& map, std::uint32_t group) const {
  std::vector<ByteRange> ranges;
  for (const Run& run : runs_) {
    const auto first = map.schema()->Find(run.first);
    const auto last = map.schema()->Find(run.last);
    if (!run.expected() || !first || !last || *first > *last) continue;
    const ByteRange bytes = map.Bytes({group, *first, *last});
    const std::uint64_t margin = run.split ? 0 : run.most_bytes / 4;
    if (*last - *first < 2 || bytes.length <= run.most_bytes + margin) ranges.push_back(bytes);
  }
  return ranges;
}

}  // namespace ebbcache::cache
