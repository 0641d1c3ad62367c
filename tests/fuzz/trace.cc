// Traces in every format, and the pieces that tables are read with.
#include "trace/trace.h"

#include <fmt/format.h>

#include "fuzz/driver.h"
#include "trace/cells.h"
#include "trace/csv_rows.h"

namespace ebbcache::fuzz {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;

// A trace that opens gives exactly the requests that its summary counts, each valid, in order.
bool CheckTrace(std::string_view bytes, const trace::ReadOptions& options) {
  const auto opened = trace::Trace::Open({FileHolding(bytes)}, options, {});
  if (!Accepted(opened)) return false;
  const trace::Summary& summary = opened->summary();
  trace::Summary seen{.last = summary.first};
  EBB_CHECK(opened->Read([&](std::span<const trace::Request> batch) {
    for (const trace::Request& request : batch) {
      EBB_CHECK(request.time >= seen.last && request.time >= Instant());
      EBB_CHECK(request.size > 0 && request.size <= trace::kMaxBytes);
      EBB_CHECK(request.operation <= trace::kOtherOperation && request.cost.usd >= 0);
      EBB_CHECK(request.has_offset == summary.has_offsets);
      EBB_CHECK(!request.has_offset || (request.offset + request.size <= request.object_size &&
                                        request.object_size <= trace::kMaxBytes));
      seen.last = request.time;
      seen.bytes += request.size;
      ++seen.requests;
    }
  }));
  EBB_CHECK(seen.requests == summary.requests && seen.bytes == summary.bytes);
  EBB_CHECK(seen.last == summary.last);
  return true;
}

bool CheckAnyFormat(std::string_view bytes) { return CheckTrace(bytes, {}); }

bool CheckOracleGeneral(std::string_view bytes) {
  return CheckTrace(bytes, {.format = trace::Format::kOracleGeneral});
}

// The first line is --columns.
bool CheckChosenColumns(std::string_view text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  const auto columns = trace::ParseColumnChoices(line);
  return Accepted(columns) && CheckTrace(text.substr(line.size()),
                                         {.columns = *columns, .time_unit = 1ms, .size_unit = 512});
}

// Whole lines are split by our own code, and lines that come a byte at a time by libcsv.
bool CheckRows(std::string_view text) {
  const char delimiter = std::string_view(",\t;| ")[TakeByte(text) % 5];
  const auto parse = [&](std::size_t step) {
    std::string seen;
    trace::CsvRows rows(delimiter, [&](trace::Cells cells) -> Result<void> {
      seen += std::to_string(rows.line());
      for (const std::string_view cell : cells) seen += fmt::format(" {}:{}", cell.size(), cell);
      return {};
    });
    for (std::size_t i = 0; i < text.size(); i += step) {
      if (!Accepted(rows.Feed(text.substr(i, step)))) return std::pair(seen, false);
    }
    const bool finished = Accepted(rows.Finish());
    return std::pair(seen, finished);
  };
  const auto whole = parse(text.size());
  EBB_CHECK(whole == parse(1));
  return whole.second;
}

bool CheckCell(std::string_view text) {
  const auto bytes = trace::ParseBytes(text, 512);
  EBB_CHECK(!Accepted(bytes) || *bytes <= trace::kMaxBytes);
  bool accepted = bytes.ok();
  for (const auto& time : {trace::ParseTime(text, 1ns), trace::ParseTime(text, 24h),
                           trace::ParseTime(text, 1s, "%d/%m/%Y %H:%M:%S")}) {
    if (!Accepted(time)) continue;
    const auto again = trace::ParseTime(std::to_string(time->time_since_epoch().count()), 1ns);
    EBB_CHECK(again && *again == *time);
    accepted = true;
  }
  return accepted;
}

}  // namespace

std::vector<Parser> Parsers() {
  return {
      {CheckAnyFormat,
       {"0\tx\t1000\n3\tx\t1000\n1.5\ty\t20\n",
        "\xef\xbb\xbfsep=;\r\nTitle\r\nTime;Key;Size\r\n1,5;\"a\"\"\nb\";1 kB\r\n",
        ("# ebbcache trace 1\ntime,key,size,offset,object_size,cost,op\n"
         "2024-02-29T23:59:59.5+01:00,x,5,10,100,$0.25,footer\n# lost reads: "
         "3\n1,y,5,40,,0,scan\n"),
        "128166481000000000,web,1,Write,4096,512,90\n128166481000000001,web,2,Read,0,512,90\n",
        ("0wner lake [01/Mar/2024:10:00:01 +0000] 192.0.2.1 arn ID REST.GET.OBJECT a/b "
         "\"GET /a/b?versionId=7 HTTP/1.1\" 206 - 10 100 9 8 \"-\" \"Agent/1 (x)\" - id= "
         "SigV4\n")}},
      {CheckOracleGeneral, {"timeidentity\0\1\0\0nextread"s}},
      {CheckChosenColumns, {"time=when,key=3,size=sectors,op=-\nsectors,when,what\n8,1500,x\n"}},
      {CheckRows, {"\0a,b,c\r\n\"x,\"\"\n\", y ,\n"s, "\1a\tb\n\n\tc\r"}},
      {CheckCell,
       {"1.5e3", "20", "2 KiB", "2024-03-01 05:30:00.5+05:30", "01/02/2024 10:00:00",
        "01/Mar/2024:00:00:02 +0000"}}};
}

}  // namespace ebbcache::fuzz
