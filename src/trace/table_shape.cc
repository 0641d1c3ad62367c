#include "trace/table_shape.h"

#include <fmt/format.h>

#include <algorithm>
#include <string_view>

#include "base/check.h"
#include "base/text.h"
#include "trace/cells.h"
#include "trace/csv_rows.h"

namespace ebbcache::trace {
namespace {

constexpr std::size_t kRowsSearched = 50;

// For each Field, the other names that a header may give it, simplified.
constexpr auto kOtherNames = std::to_array<std::string_view>(
    {" timestamp ts datetime date ", " id objid objectid objectkey object url uri path name lbn ",
     " length bytes sizebytes len ", " ", " objsize filesize ", " misscost ",
     " operation optype method ", " bucketname s3bucket "});

struct HeadRow {
  std::uint64_t line = 0;
  std::vector<std::string> cells;
};

std::vector<HeadRow> HeadRows(std::string_view text, char delimiter) {
  std::vector<HeadRow> head;
  CsvRows rows(delimiter, [&](Cells cells) -> Result<void> {
    head.push_back({rows.line(), {cells.begin(), cells.end()}});
    if (head.size() == kRowsSearched) return Error{ErrorCode::kCancelled, "enough rows"};
    return {};
  });
  // Reading the file reports its errors.
  if (rows.Feed(text)) static_cast<void>(rows.Finish());
  return head;
}

// From 0, if `choice` is a number.
std::optional<std::size_t> ColumnNumber(std::string_view choice) {
  std::uint64_t number = 0;
  if (!ParseDigits(choice, number) || number == 0) return std::nullopt;
  return number - 1;
}

// The columns of `header` that could hold `field`.
std::vector<std::size_t> Candidates(const std::vector<std::string>& header, std::size_t field,
                                    const std::string& choice) {
  if (choice == "-") return {};
  if (const auto number = ColumnNumber(choice)) {
    return *number < header.size() ? std::vector{*number} : std::vector<std::size_t>{};
  }
  const std::string wanted = Simplified(choice.empty() ? kFieldNames[field] : choice);
  std::vector<std::size_t> exact;
  std::vector<std::size_t> other;
  for (std::size_t i = 0; i < header.size(); ++i) {
    const std::string name = Simplified(header[i]);
    if (name == wanted) exact.push_back(i);
    if (kOtherNames[field].find(" " + name + " ") != std::string_view::npos) other.push_back(i);
  }
  return exact.empty() && choice.empty() ? other : exact;
}

// Fails unless `header` settles every column. `named` counts those that it has a name for.
Result<void> MatchHeader(const std::vector<std::string>& header, const ColumnChoices& choices,
                         TableShape& shape, int& named) {
  std::string problem;
  for (std::size_t field = 0; field < kFieldNames.size(); ++field) {
    const std::string& choice = choices[field];
    auto found = Candidates(header, field, choice);
    if (field == kSize && found.empty() && choice.empty() &&
        Candidates(header, kOffset, choices[kOffset]).empty()) {
      found = Candidates(header, kObjectSize, choices[kObjectSize]);
    }
    if (!found.empty()) shape.columns[field] = found[0];
    named += !found.empty() && !ColumnNumber(choice);
    if (!problem.empty()) continue;
    if (found.size() > 1) {
      problem = fmt::format("both {} and {} could be the {}: choose with --columns {}=NAME",
                            Quoted(header[found[0]]), Quoted(header[found[1]]), kFieldNames[field],
                            kFieldNames[field]);
    } else if (found.empty() && (field <= kSize || (!choice.empty() && choice != "-"))) {
      problem =
          fmt::format("the header {} has no column {}: name one with --columns {}=NAME",
                      Quoted(fmt::format("{}", fmt::join(header, ","))),
                      Quoted(choice.empty() ? kFieldNames[field] : choice), kFieldNames[field]);
    }
  }
  if (!problem.empty()) return Error{ErrorCode::kInvalidArgument, problem};
  // As with --columns time=bucket.
  if (std::ranges::count(shape.columns, shape.columns[kBucket]) > 1) shape.columns[kBucket].reset();
  shape.header = header;
  return {};
}

// How many cells `row` has, less the empty ones at its end.
std::size_t FilledWidth(const std::vector<std::string>& row) {
  std::size_t width = row.size();
  while (row[width - 1].empty()) --width;
  return width;
}

// Either sign will do, so that a damaged first row is refused, and not taken for a title.
bool LooksLikeMsr(const std::vector<std::string>& row) {
  if (FilledWidth(row) != 7) return false;
  return row[3] == "Read" || row[3] == "Write" ||
         (row[0].size() == 18 && row[0].starts_with("12") && ColumnNumber(row[0]));
}

// Whether `row` can be read by position: as the choices number the columns, or as time,key,size.
bool MatchPositions(const std::vector<std::string>& row, const ColumnChoices& choices,
                    TableShape& shape) {
  for (std::size_t field = 0; field < kFieldNames.size(); ++field) {
    const std::string& choice = choices[field];
    shape.columns[field] = ColumnNumber(choice);
    if (choice.empty() && field <= kSize) {
      if (FilledWidth(row) != 3) return false;
      shape.columns[field] = field;
    } else if (choice.empty() || choice == "-") {
      continue;
    }
    if (shape.columns[field].value_or(row.size()) >= row.size()) return false;
  }
  return true;
}

bool HasDigit(std::string_view text) {
  return text.find_first_of("0123456789") != std::string_view::npos;
}

}  // namespace

Result<TableShape> FindTableShape(const Input& input, const ReadOptions& options) {
  // The earliest row that makes sense wins, so that no request is taken for a title.
  std::optional<TableShape> best;
  std::optional<TableShape> damaged;
  int most_named = 0;
  Error problem = input.ErrorAt(
      1, options.format == Format::kMsr
             ? "this is not an MSR trace, whose rows have 7 cells"
             : "found no header with time, key and size: name the columns, or number them, as in "
               "--columns time=1,key=2,size=3");
  for (const char delimiter : {',', '\t', ';', '|', ' '}) {
    // After a row that may be a bad request or an unknown header, only a known header will do.
    bool in_doubt = false;
    for (const auto& [line, row] : HeadRows(input.chunk(), delimiter)) {
      if (best && line >= best->first_line) break;
      TableShape shape{.delimiter = delimiter, .width = FilledWidth(row), .first_line = line};
      shape.msr = options.format == Format::kMsr
                      ? shape.width == 7
                      : options.format == Format::kAuto && LooksLikeMsr(row) &&
                            options.columns == ColumnChoices{};
      if (shape.msr) {
        if (!HasDigit(row[0]) && !HasDigit(row[5])) shape.header = row;
        best = shape;
      }
      if (shape.msr || options.format == Format::kMsr) continue;
      if (delimiter == ' ' && row[0] == "#") continue;

      int named = 0;
      const auto matched = MatchHeader(row, options.columns, shape, named);
      const auto is_text = [&](Field field) { return !HasDigit(row[*shape.columns[field]]); };
      const bool numbered = ColumnNumber(options.columns[kTime]).has_value();
      if (matched && (!numbered || (is_text(kTime) && is_text(kSize)))) {
        best = shape;
        continue;
      }
      if (!matched && named > most_named && shape.width > 1) {
        most_named = named;
        problem = input.ErrorAt(line, matched.error().message);
      }
      shape.header.clear();
      if (in_doubt || row[0].starts_with("# ") || !MatchPositions(row, options.columns, shape)) {
        continue;
      }
      if (ParseTime(row[*shape.columns[kTime]], Duration(1), options.time_format)) {
        best = shape;
      } else if (delimiter != ' ') {  // Spaces part the words of any title.
        in_doubt = true;
        if (!damaged && named < 2 && !(is_text(kTime) && is_text(kSize))) damaged = shape;
      }
    }
  }
  if (!best && damaged && most_named < 2) return *damaged;  // Reading it names the bad cell.
  if (!best) return problem;
  return *best;
}

std::vector<std::string> IgnoredColumns(const TableShape& shape) {
  if (shape.msr) return {};
  auto used = shape.columns;
  if (!used[kOffset]) used[kObjectSize].reset();
  std::vector<std::string> ignored;
  for (std::size_t i = 0; i < shape.header.size(); ++i) {
    if (!shape.header[i].empty() && std::ranges::count(used, std::optional(i)) == 0) {
      ignored.push_back(shape.header[i]);
    }
  }
  return ignored;
}

Result<ColumnChoices> ParseColumnChoices(std::string_view text) {
  ColumnChoices choices;
  CsvRows rows(',', [&](Cells cells) -> Result<void> {
    for (const std::string_view cell : cells) {
      const std::size_t equals = std::min(cell.find('='), cell.size());
      const auto* field = std::ranges::find(kFieldNames, cell.substr(0, equals));
      const std::string_view column = cell.substr(std::min(equals + 1, cell.size()));
      const bool required = field - kFieldNames.begin() <= kSize;
      if (field == kFieldNames.end() || column.empty() || (required && column == "-")) {
        return Error{ErrorCode::kInvalidArgument,
                     fmt::format("{} is not FIELD=NAME or FIELD=NUMBER, with a field among {}",
                                 Quoted(cell), fmt::join(kFieldNames, ", "))};
      }
      choices[field - kFieldNames.begin()] = column;
    }
    return {};
  });
  EBB_TRY(rows.Feed(text));
  EBB_TRY(rows.Finish());
  return choices;
}

}  // namespace ebbcache::trace
