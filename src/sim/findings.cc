#include "sim/findings.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/text.h"

namespace ebbcache::sim {
namespace {

std::string TableAsText(const Table& table) {
  std::vector<std::size_t> widths(table.rows.front().size());
  for (const auto& row : table.rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text = table.title + "\n";
  for (const auto& row : table.rows) {
    text += fmt::format("  {:<{}}", row[0], widths[0]);
    for (std::size_t i = 1; i < row.size(); ++i) text += fmt::format("  {:>{}}", row[i], widths[i]);
    text += '\n';
  }
  return text;
}

std::string Wrapped(std::string paragraph) {
  constexpr std::size_t kWidth = 100;
  for (std::size_t start = 0; paragraph.size() - start > kWidth; ++start) {
    const std::size_t space = paragraph.rfind(' ', start + kWidth);
    if (space == std::string::npos || space < start) break;
    paragraph[start = space] = '\n';
  }
  return paragraph + '\n';
}

}  // namespace

std::string FormatCount(std::uint64_t count) { return fmt::to_string(fmt::group_digits(count)); }

std::string FormatPercent(double fraction) { return fmt::format("{:.1f}%", 100 * fraction); }

std::string DescribeTrace(const trace::Summary& summary) {
  return fmt::format("{} request{} for {} over {}.", FormatCount(summary.requests),
                     summary.requests == 1 ? "" : "s", FormatSize(summary.bytes),
                     FormatDuration(summary.last - summary.first));
}

std::vector<std::string> DescribeNotes(const trace::Summary& summary) {
  std::vector<std::string> lines;
  lines.reserve(summary.notes.size());
  for (const auto& [what, count] : summary.notes) lines.push_back(what + ": " + FormatCount(count));
  return lines;
}

Table OutcomeTable(std::string title, const std::vector<Outcome>& outcomes, double scale) {
  Table table{std::move(title),
              {{"Policy", "Capacity", "Mean size", "Misses", "Origin", "Rent", "Bill", "Waiting"}}};
  // One number of decimals for the whole table: three digits of the least bill.
  double least = 1;
  for (const Outcome& outcome : outcomes) {
    if (outcome.bill().usd > 0) least = std::min(least, outcome.bill().usd * scale);
  }
  const int decimals = std::clamp(2 - static_cast<int>(std::floor(std::log10(least))), 2, 12);
  const auto dollars = [&](Money money) {
    return fmt::format("${:.{}f}", money.usd * scale, decimals);
  };
  for (const Outcome& outcome : outcomes) {
    const std::uint64_t capacity = outcome.candidate.capacity;
    table.rows.push_back(
        {outcome.candidate.name, capacity == kUnbounded ? "-" : FormatSize(capacity),
         FormatSize(std::llround(outcome.mean_bytes())), FormatPercent(outcome.miss_rate()),
         dollars(outcome.origin), dollars(outcome.rent()), dollars(outcome.bill()),
         dollars(outcome.waiting)});
  }
  if (std::ranges::none_of(outcomes, [](const Outcome& o) { return o.waiting.usd > 0; })) {
    for (auto& row : table.rows) row.pop_back();
  }
  return table;
}

Table LayoutTable(const LayoutComparison& layouts) {
  const auto row = [](const char* name, const LayoutUse& use) -> std::vector<std::string> {
    return {name, FormatCount(use.gets), FormatSize(use.fetched_bytes), FormatSize(use.disk_bytes),
            FormatCount(use.inodes)};
  };
  return {"Ways to cache these ranges on a disk that never fills",
          {{"Layout", "GETs", "Fetched", "Disk", "Inodes"},
           row("no cache", layouts.no_cache),
           row("whole objects", layouts.whole_objects),
           row("a file per range", layouts.file_per_range),
           row("sparse files", layouts.sparse_files)}};
}

std::string AsText(const Findings& findings) {
  std::string text = Wrapped(findings.introduction);
  for (const Table& table : findings.tables) text += "\n" + TableAsText(table);
  for (const std::string& paragraph : findings.advice) text += "\n" + Wrapped(paragraph);
  if (!findings.command.empty()) text += "\n  " + findings.command + "\n";
  return text;
}

std::string AsJson(const std::vector<Outcome>& outcomes) {
  std::vector<std::string> results;
  for (const Outcome& outcome : outcomes) {
    // A name that Candidate::Parse accepts needs no escape.
    const Candidate& candidate = outcome.candidate;
    results.push_back(fmt::format(
        R"(  {{"policy": "{}", "capacity": {}, "requests": {}, "misses": {}, "miss_bytes": {}, )"
        R"("byte_seconds": {}, "cost": {}}})",
        candidate.name,
        candidate.capacity == kUnbounded ? "null" : fmt::to_string(candidate.capacity),
        outcome.requests, outcome.misses, outcome.miss_bytes, outcome.byte_seconds,
        outcome.bill().usd));
  }
  return fmt::format("{{\"results\": [\n{}\n]}}\n", fmt::join(results, ",\n"));
}

}  // namespace ebbcache::sim
