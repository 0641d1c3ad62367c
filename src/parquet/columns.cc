// From the names that users give to leaves, and from leaves to bytes.
#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <numeric>
#include <set>
#include <string_view>
#include <utility>

#include "base/byte_ranges.h"
#include "base/text.h"
#include "parquet/footer.h"

namespace ebbcache::parquet {
namespace {

constexpr std::size_t kSuggestions = 3;
constexpr std::size_t kComparedCharacters = 48;  // Bounds the work on each column.

// Levenshtein's distance between the ends of two names, blind to case.
std::size_t EditDistance(std::string_view a, std::string_view b) {
  a.remove_prefix(a.size() - std::min(a.size(), kComparedCharacters));
  b.remove_prefix(b.size() - std::min(b.size(), kComparedCharacters));
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const unsigned char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const bool same = std::tolower(letter) == std::tolower(static_cast<unsigned char>(b[j - 1]));
      const std::size_t best = std::min({diagonal + (same ? 0 : 1), row[j] + 1, row[j - 1] + 1});
      diagonal = std::exchange(row[j], best);
    }
  }
  return row.back();
}

std::string_view LastPart(std::string_view path) { return path.substr(path.rfind('.') + 1); }

// The first `parts` parts of a dotted path.
std::string_view FirstParts(std::string_view path, std::size_t parts) {
  for (std::size_t i = 0; i < path.size(); ++i) {
    if (path[i] == '.' && --parts == 0) return path.substr(0, i);
  }
  return path;
}

Error UnknownColumn(const Footer& footer, std::string_view name) {
  const std::size_t parts = std::ranges::count(name, '.') + 1;
  const std::size_t near = std::max<std::size_t>(2, std::min(name.size(), kComparedCharacters) / 3);
  std::set<std::pair<std::size_t, std::string_view>> best;
  for (const std::string& path : footer.columns) {
    // A leaf's own name finds it, for those who leave out the "list.element" above it.
    const bool same_leaf = LastPart(path) == LastPart(name);
    const std::string_view candidate = same_leaf ? path : FirstParts(path, parts);
    best.emplace(same_leaf ? 1 : EditDistance(name, candidate), candidate);
    if (best.size() > kSuggestions) best.erase(std::prev(best.end()));
  }
  const bool any_near = !best.empty() && best.begin()->first <= near;
  std::string list;
  for (const auto& [distance, candidate] : best) {
    if (!any_near || distance <= near) list += (list.empty() ? "" : ", ") + Quoted(candidate);
  }
  std::string hint = "the file has none";
  if (!best.empty()) hint = (any_near ? "near matches: " : "the file has others, such as ") + list;
  return {ErrorCode::kInvalidArgument, fmt::format("no column {}; {}", Quoted(name), hint)};
}

}  // namespace

Result<std::vector<std::size_t>> FindColumns(const Footer& footer,
                                             std::span<const std::string> names) {
  const auto path = [&](std::size_t leaf) -> const std::string& { return footer.columns[leaf]; };
  std::vector<std::size_t> by_path(footer.columns.size());
  std::iota(by_path.begin(), by_path.end(), 0);
  std::ranges::sort(by_path, {}, path);

  std::vector<bool> chosen(footer.columns.size());
  std::set<std::string_view> seen;
  for (const std::string& name : names) {
    if (!seen.insert(name).second) continue;
    const auto leaves = std::ranges::equal_range(by_path, name, {}, path);
    // Paths below a group sort from "name." up to "name/".
    const auto below = std::span(std::ranges::lower_bound(by_path, name + '.', {}, path),
                                 std::ranges::lower_bound(by_path, name + '/', {}, path));
    if (leaves.empty() && below.empty()) return UnknownColumn(footer, name);
    for (const std::size_t leaf : leaves) chosen[leaf] = true;
    for (const std::size_t leaf : below) chosen[leaf] = true;
  }
  std::vector<std::size_t> leaves;
  for (std::size_t leaf = 0; leaf < chosen.size(); ++leaf) {
    if (chosen[leaf]) leaves.push_back(leaf);
  }
  return leaves;
}

std::vector<ByteRange> ColumnRanges(const Footer& footer, std::span<const std::size_t> columns) {
  std::vector<ByteRange> ranges;
  for (const auto* kind :
       {&footer.chunks, &footer.column_indexes, &footer.offset_indexes, &footer.bloom_filters}) {
    for (std::size_t row = 0; row < kind->size(); row += footer.columns.size()) {
      for (const std::size_t column : columns) ranges.push_back((*kind)[row + column]);
    }
  }
  return MergedRanges(std::move(ranges));
}

}  // namespace ebbcache::parquet
