#include "cli/simulate_input.h"

#include <fmt/format.h>

#include <cstdio>
#include <filesystem>
#include <utility>

#include "sim/findings.h"

namespace ebbcache::cli {
namespace {

// Lets "ms" stand for "1ms", and refuses a unit of nothing.
template <typename T>
auto UnitParser(Result<T> (*parse)(std::string_view)) {
  return [parse](std::string_view text) -> Result<T> {
    const bool has_number = text.find_first_of("0123456789") != std::string_view::npos;
    auto unit = parse((has_number || text.empty() ? "" : "1") + std::string(text));
    if (unit && *unit == T{}) return Error{ErrorCode::kInvalidArgument, "a unit cannot be 0"};
    return unit;
  };
}

}  // namespace

Flag TraceInput::PathsFlag() {
  return {.name = "TRACE",
          .help = "Files, folders or - for standard input; plain or compressed",
          .set = Onto(paths),
          .repeatable = true};
}

void TraceInput::AddCostFlags(std::vector<Flag>& flags) {
  flags.push_back({"--miss-cost", "USD",
                   "The whole price of a miss, in place of the prices; a cost column comes first",
                   Into(conditions.miss_cost, ParseMoney)});
  flags.push_back({"--rent", "USD", "The price of a GiB-hour of this cache, if not --ram-rent",
                   Into(rent, ParseRent)});
  AddPriceFlags(flags, conditions.prices);
  flags.push_back({"--blocks", "SIZES", "The server's block sizes, for a trace with offsets",
                   Into(conditions.blocks, BlockSizes::Parse)});
}

void TraceInput::AddFormatFlags(std::vector<Flag>& flags) {
  flags.insert(
      flags.end(),
      {{"--format", "NAME", "csv, tsv, oracleGeneral, msr or s3, if it is not recognised",
        Into(options.format, trace::ParseFormat)},
       {"--columns", "FIELD=COLUMN,...",
        "Where time, key, size, offset, object_size, cost, op and bucket are: a name, a number "
        "from 1, or - for nowhere",
        Into(options.columns, trace::ParseColumnChoices)},
       {"--time-unit", "UNIT", "The unit of a table's times, such as ms or 100ns",
        Into(options.time_unit, UnitParser(ParseDuration)), "s"},
       {"--time-format", "FORMAT", "How a table spells dates, as for strptime",
        Into(options.time_format)},
       {"--size-unit", "UNIT", "The unit of a table's sizes and offsets, such as KiB or 512",
        Into(options.size_unit, UnitParser(ParseSize)), "B"}});
}

Result<trace::Trace> TraceInput::Open(ProgressLine& progress, trace::Consumer consume) const {
  const auto on_progress = [&](std::uint64_t requests) {
    if (progress.Due()) progress.Show("Reading: " + sim::FormatCount(requests) + " requests");
  };
  auto trace = trace::Trace::Open(paths, options, {on_progress, std::move(consume)});
  progress.Erase();
  EBB_TRY(trace);
  std::vector<std::string> notes = sim::DescribeNotes(trace->summary());
  if (conditions.miss_cost && trace->summary().has_costs) {
    notes.emplace_back("the cost column comes before --miss-cost; --columns cost=- ignores it");
  }
  for (const std::string& note : notes) fmt::print(stderr, "ebbcache: note: {}\n", note);
  return trace;
}

Result<void> TraceInput::CheckOutput(const std::string& output) const {
  std::error_code absent;
  const std::filesystem::path folder = std::filesystem::path(output).parent_path();
  if (!folder.empty() && !std::filesystem::is_directory(folder, absent)) {
    return Error{ErrorCode::kNotFound,
                 "cannot write " + Quoted(output) + ": there is no such folder"};
  }
  if (std::filesystem::is_directory(output, absent)) {
    return Error{ErrorCode::kInvalidArgument, Quoted(output) + " is a folder: name a file"};
  }
  for (const std::string& path : paths) {
    if (std::filesystem::equivalent(path, output, absent)) {
      return Error{ErrorCode::kInvalidArgument,
                   Quoted(output) + " is the trace: name another file"};
    }
  }
  return {};
}

bool AreSameFile(const std::string& a, const std::string& b) {
  namespace fs = std::filesystem;
  if (a.empty() || b.empty()) return false;
  std::error_code unknown;
  const auto resolved = [&](const std::string& path) {
    return fs::weakly_canonical(fs::absolute(path, unknown), unknown);
  };
  return fs::equivalent(a, b, unknown) || (resolved(a) == resolved(b) && !unknown);
}

}  // namespace ebbcache::cli
