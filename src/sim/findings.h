// What a simulation found, as text and tables for a terminal or a page.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sim/candidate.h"
#include "sim/layouts.h"
#include "trace/request.h"

namespace ebbcache::sim {

struct Table {
  std::string title;
  std::vector<std::vector<std::string>> rows;  // The first is the header. All are equally long.
};

struct Findings {
  std::string introduction;
  std::vector<Table> tables{};
  std::vector<std::string> advice{};  // Paragraphs.
  std::string command{};              // The `serve` command that the advice leads to.
  // If the dollars are a month's: what those of the measured requests were multiplied by.
  std::optional<double> to_month{};
};

std::string FormatCount(std::uint64_t count);  // "12,345"
std::string FormatPercent(double fraction);    // "12.3%"

std::string DescribeTrace(const trace::Summary& summary);
// One line for each kind of row that was skipped or interpreted.
std::vector<std::string> DescribeNotes(const trace::Summary& summary);

// One row for each outcome, with its money multiplied by `scale`. The waiting column is left out
// where nobody waits. Requires: there is an outcome.
Table OutcomeTable(std::string title, const std::vector<Outcome>& outcomes, double scale = 1);
Table LayoutTable(const LayoutComparison& layouts);

std::string AsText(const Findings& findings);
// {"results": [{"policy", "capacity", "requests", "misses", "miss_bytes", "byte_seconds", "cost"}]}
std::string AsJson(const std::vector<Outcome>& outcomes);

}  // namespace ebbcache::sim
