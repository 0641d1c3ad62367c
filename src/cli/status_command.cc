#include <fmt/format.h>

#include <algorithm>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
#include <map>

#include "cli/commands.h"
#include "cli/running_cache.h"
#include "server/control.h"
#include "sim/findings.h"

namespace ebbcache::cli {
namespace {

struct StatusArgs {
  S3Prefix target;
  Endpoints endpoints;
  bool objects = false;
  bool columns = false;
  bool json = false;
};

using StatusRows = std::map<std::string, boost::json::object>;  // By name.

// The answers of every shard, for every bucket, added up.
struct StatusSum {
  boost::json::object total{
      {"objects", 0}, {"size", 0}, {"cached_bytes", 0}, {"ram_bytes", 0}, {"disk_bytes", 0}};
  StatusRows entries;
  StatusRows columns;
  bool truncated = false;
};

void AddCounts(boost::json::object& sum, const boost::json::object& row) {
  for (const auto& field : row) {
    if (field.key() == "name") continue;
    const std::uint64_t count = CountIn(sum, field.key()) + CountIn(row, field.key());
    sum[field.key()] = count;
  }
}

void AddRows(StatusRows& rows, const boost::json::value& given, const std::string& lead) {
  for (const boost::json::value& row : given.as_array()) {
    const std::string name = lead + std::string(row.at("name").as_string());
    rows[name]["name"] = name;
    AddCounts(rows[name], row.as_object());
  }
}

Result<StatusSum> GatherStatus(const StatusArgs& args) {
  const auto caches = args.endpoints.Connect();
  EBB_TRY(caches);
  const auto targets = caches->front().Expand(args.target);
  EBB_TRY(targets);
  StatusSum sum;
  for (const RunningCache& cache : *caches) {
    for (const auto& [bucket, prefix] : *targets) {
      s3::ForwardRequest request{.bucket = bucket, .query = {{"prefix", prefix}}};
      if (args.objects) request.query.push_back({"objects"});
      if (args.columns) request.query.push_back({"columns"});
      const auto answer = cache.Ask("status", request);
      EBB_TRY(answer);
      AddCounts(sum.total, answer->at("total").as_object());
      AddRows(sum.entries, answer->at("entries"), S3Prefix{bucket}.Url());
      AddRows(sum.columns, answer->at("columns"), "");
      sum.truncated |= answer->at("truncated").as_bool();
    }
  }
  return sum;
}

std::string StatusAsJson(const StatusSum& sum) {
  const auto list = [](const StatusRows& rows) {
    boost::json::array array;
    for (const auto& row : rows) array.push_back(row.second);
    return array;
  };
  return boost::json::serialize(boost::json::object{{"total", sum.total},
                                                    {"entries", list(sum.entries)},
                                                    {"columns", list(sum.columns)},
                                                    {"truncated", sum.truncated}});
}

std::vector<std::string> StatusCells(const std::string& name, const boost::json::object& row) {
  const std::uint64_t size = CountIn(row, "size");
  const std::uint64_t cached = CountIn(row, "cached_bytes");
  std::vector cells{
      Printable(name), sim::FormatCount(CountIn(row, "objects")), FormatSize(size),
      FormatSize(cached),
      sim::FormatPercent(size == 0 ? 1 : static_cast<double>(cached) / static_cast<double>(size))};
  for (const char* tier : {"ram_bytes", "disk_bytes"}) {
    if (row.contains(tier)) cells.push_back(FormatSize(CountIn(row, tier)));
  }
  return cells;
}

// A wide file's columns are nearly all a little cached, since they share blocks with those in use.
void AddColumnTable(const StatusRows& columns, sim::Findings& findings) {
  constexpr std::size_t kMostShown = 40;
  if (columns.empty()) {
    findings.advice.emplace_back("No Parquet footer is cached here.");
    return;
  }
  const auto cached = [](const auto& column) { return CountIn(column.second, "cached_bytes"); };
  std::vector<std::pair<std::string, boost::json::object>> sorted(columns.begin(), columns.end());
  std::ranges::stable_sort(sorted, std::greater(), cached);
  sim::Table table{"By column, most cached first",
                   {{"name", "objects", "size", "cached", "share"}}};
  std::uint64_t unshown_bytes = 0;
  for (const auto& column : sorted) {
    if (table.rows.size() <= kMostShown) {
      table.rows.push_back(StatusCells(column.first, column.second));
    } else {
      unshown_bytes += cached(column);
    }
  }
  findings.tables.push_back(std::move(table));
  if (sorted.size() > kMostShown) {
    findings.advice.push_back(fmt::format("{} more is cached of {}, which --json lists.",
                                          FormatSize(unshown_bytes),
                                          Counted(sorted.size() - kMostShown, "other column")));
  }
}

std::string StatusAsText(const StatusSum& sum, const StatusArgs& args) {
  const std::string where = Printable(args.target.Url());
  if (sum.entries.empty()) return "Nothing is cached under " + where + "\n";
  sim::Findings findings{fmt::format(
      "{}: {} of {} cached, in {}", where, FormatSize(CountIn(sum.total, "cached_bytes")),
      FormatSize(CountIn(sum.total, "size")), Counted(CountIn(sum.total, "objects"), "object"))};
  findings.tables.push_back({args.objects ? "By object" : "By prefix",
                             {{"name", "objects", "size", "cached", "share", "RAM", "disk"}}});
  for (const auto& [name, row] : sum.entries)
    findings.tables[0].rows.push_back(StatusCells(name, row));
  if (sum.truncated) {
    findings.advice.push_back(fmt::format("Rows past the first {} count only in the total.",
                                          sim::FormatCount(server::kMaxStatusRows)));
  }
  if (args.columns) AddColumnTable(sum.columns, findings);
  return sim::AsText(findings);
}

Result<void> ShowStatus(const StatusArgs& args) {
  const Result<StatusSum> sum = GatherStatus(args);
  EBB_TRY(sum);
  fmt::print("{}", args.json ? StatusAsJson(*sum) + "\n" : StatusAsText(*sum, args));
  return {};
}

}  // namespace

Command StatusCommand() {
  auto args = std::make_shared<StatusArgs>();
  Command command{
      .name = "status",
      .summary = "Show what a running cache holds",
      .details =
          "There is a row for each folder and object just below PREFIX. Sizes are those of "
          "the objects of which the cache holds anything.",
      .examples = {{"Every bucket, by folder", "ebbcache status"},
                   {"One table, by column", "ebbcache status s3://lake/events/ --columns"},
                   {"Two shards together",
                    "ebbcache status s3://lake --endpoint http://a:9080 --endpoint http://b:9080"}},
      .flags = {{.name = "PREFIX",
                 .help = "s3://BUCKET/PREFIX, or s3:// for every bucket",
                 .set = Into(args->target, ParseS3Prefix),
                 .fallback = "s3://"},
                {.name = "--objects", .help = "A row for every object", .set = Into(args->objects)},
                {.name = "--columns",
                 .help = "Also the most cached Parquet columns; with --json, all",
                 .set = Into(args->columns)},
                {.name = "--json", .help = "Print JSON", .set = Into(args->json)}},
      .run = [args] { return ShowStatus(*args); }};
  args->endpoints.AddFlags(command.flags, true);
  return command;
}

}  // namespace ebbcache::cli
