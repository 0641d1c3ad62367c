#include <fmt/format.h>

#include <algorithm>
#include <string>

#include "base/check.h"
#include "base/text.h"
#include "ebbcache/options.h"
#include "trace/cells.h"
#include "trace/csv_rows.h"
#include "trace/formats.h"
#include "trace/recorded_format.h"
#include "trace/table_shape.h"

namespace ebbcache::trace {
namespace {

Error BadRow(std::string cause) { return {ErrorCode::kInvalidArgument, std::move(cause)}; }

// Turns rows into requests.
class TableReader {
 public:
  TableReader(const TableShape& shape, const ReadOptions& options, Sink& sink)
      : shape_(shape), options_(options), sink_(sink) {}

  Result<void> ReadRow(Cells cells, std::uint64_t line) {
    if (line < shape_.first_line) return SkipOr(cells, {});
    if (line == shape_.first_line && !shape_.header.empty()) return {};
    if (const auto op = shape_.columns[kOperation]; op && *op < cells.size()) {
      const Verb verb = VerbOf(cells[*op]);
      block_writes_ += verb == Verb::kBlockWrite;
      if (verb == Verb::kNoRead) {  // Its size may be empty.
        ++no_reads_;
        return {};
      }
    }
    Request& request = sink_.Begin();
    if (const auto parsed = Parse(cells, request); !parsed) return SkipOr(cells, parsed);
    if (const char* problem = sink_.Commit()) return BadRow(problem);
    return {};
  }

  // Call once, after the last row.
  void AddNotes() {
    if (no_reads_ > 0) {
      sink_.Note("rows whose op is a PUT, DELETE, HEAD or the like were skipped, and evict nothing",
                 no_reads_);
    }
    if (block_writes_ > 0) {
      sink_.Note("rows whose op is a write or a set were counted as reads", block_writes_);
    }
    if (const auto ignored = IgnoredColumns(shape_); !ignored.empty()) {
      sink_.Note(fmt::format("files have columns that were ignored ({})",
                             Quoted(fmt::format("{}", fmt::join(ignored, ",")))));
    }
  }

 private:
  // Accounts for a row that is no request, unless it should have been one.
  Result<void> SkipOr(Cells cells, const Result<void>& failure) {
    const std::string_view first = cells[0];
    std::uint64_t lost = 0;
    if (first.starts_with(kRecordedMark)) return {};
    if (first.starts_with(kLostMark) && ParseDigits(first.substr(kLostMark.size()), lost)) {
      sink_.Note("reads were lost while recording", lost);
    } else if (first.starts_with('#') && (cells.size() < shape_.width || first.starts_with("# "))) {
      sink_.Note("comments were skipped");
    } else if (std::ranges::equal(cells, shape_.header)) {
      sink_.Note("repeated headers were skipped");
    } else if (failure) {
      sink_.Note("lines above the table were skipped");
    } else {
      return failure;
    }
    return {};
  }

  Result<void> Parse(Cells cells, Request& request) {
    const auto filled = [](std::string_view cell) { return !cell.empty(); };
    // With no header, the first row may have ended in empty cells.
    const bool may_be_wider = shape_.header.empty() && shape_.width > 3 && !shape_.msr;
    if (cells.size() < shape_.width ||
        (!may_be_wider && std::ranges::any_of(cells.subspan(shape_.width), filled))) {
      return BadRow(
          fmt::format("the table has {} columns, and this row has {}", shape_.width, cells.size()));
    }
    return shape_.msr ? ParseMsr(cells, request) : ParseColumns(cells, request);
  }

  Result<void> ParseColumns(Cells cells, Request& request) {
    const auto has = [&](Field field) { return shape_.columns[field].has_value(); };
    const auto cell = [&](Field field) {
      return *shape_.columns[field] < cells.size() ? cells[*shape_.columns[field]] : "";
    };
    const auto store = [](Field field, const auto& parsed, auto& target) -> Result<void> {
      if (!parsed) return parsed.error().In(kFieldNames[field]);
      target = *parsed;
      return {};
    };
    const auto bytes = [&](Field field, std::uint64_t& target) -> Result<void> {
      if (options_.size_unit == 1 && ParseDigits(cell(field), target) && target <= kMaxBytes) {
        return {};
      }
      return store(field, ParseBytes(Plain(cell(field)), options_.size_unit), target);
    };

    if (cell(kTime) != last_time_text_ || last_time_text_.empty()) {
      const std::string_view time = options_.time_format.empty() ? Plain(cell(kTime)) : cell(kTime);
      EBB_TRY(store(kTime, ParseTime(time, options_.time_unit, options_.time_format), last_time_));
      last_time_text_ = cell(kTime);
    }
    request.time = last_time_;
    EBB_TRY(bytes(kSize, request.size));
    if (request.size == 0) return {};  // As a listing's, whose other cells may be empty.
    if (cell(kKey).empty()) return BadRow("key: the cell is empty");
    request.key = std::hash<std::string_view>()(cell(kKey));
    if (has(kBucket)) {
      request.key = CombineKeys(std::hash<std::string_view>()(cell(kBucket)), request.key);
    }
    request.has_offset = has(kOffset);
    request.has_cost = has(kCost);
    if (has(kOffset)) EBB_TRY(bytes(kOffset, request.offset));
    if (has(kOffset) && has(kObjectSize) && !cell(kObjectSize).empty()) {
      EBB_TRY(bytes(kObjectSize, request.object_size));
    }
    if (has(kCost)) EBB_TRY(store(kCost, ParseMoney(Plain(cell(kCost))), request.cost));
    if (has(kOperation)) {
      request.operation = sink_.OperationNamed(cell(kOperation));
      request.partial = request.operation < kOperationNames.size() &&
                        request.operation != static_cast<std::uint8_t>(Operation::kWhole);
    }
    return {};
  }

  // Windows ticks of 100 ns since 1601, host, disk, Read or Write, offset, size, response time. A
  // disk is no object, so each range is a page of its own.
  Result<void> ParseMsr(Cells cells, Request& request) {
    constexpr std::uint64_t kTicksIn1970 = 116'444'736'000'000'000;
    std::uint64_t ticks = 0;
    const bool parsed = ParseDigits(cells[0], ticks);
    if (ticks >= kTicksIn1970) ticks -= kTicksIn1970;
    if (!parsed || ticks > 1ULL << 55U) {
      return BadRow("time: " + Quoted(cells[0]) + " is not a time in ticks of 100 ns");
    }
    const auto offset = ParseBytes(cells[4]);
    if (!offset) return offset.error().In("offset");
    const auto size = ParseBytes(cells[5]);
    if (!size) return size.error().In("size");
    const std::hash<std::string_view> hash;
    request = {.time = Instant(Duration(ticks * 100)),
               .key = CombineKeys(CombineKeys(hash(cells[1]), hash(cells[2])), *offset),
               .size = *size,
               .operation = sink_.OperationNamed(cells[3]),
               .partial = true};
    return {};
  }

  // A number without the marks of its locale, where the delimiter leaves no doubt about them:
  // between semicolons a comma is the decimal point, and between commas it groups thousands.
  std::string_view Plain(std::string_view cell) {
    return std::ranges::find(cell, ',') == cell.end() ? cell : WithoutCommas(cell);
  }

  std::string_view WithoutCommas(std::string_view cell) {
    plain_ = cell;
    if (shape_.delimiter == ';' && std::ranges::count(cell, ' ') <= 1) {
      std::ranges::replace(plain_, ',', '.');
      return plain_;
    }
    if (shape_.delimiter != ',' || cell.starts_with('0')) return cell;
    const std::size_t point = std::min(cell.find('.'), cell.size());
    for (std::size_t i = 0; i < cell.size(); ++i) {
      if ((cell[i] == ',') != (i < point && (point - i) % 4 == 0)) return cell;
    }
    std::erase(plain_, ',');
    return plain_;
  }

  const TableShape& shape_;
  const ReadOptions& options_;
  Sink& sink_;
  std::string plain_;
  std::string last_time_text_;  // Neighbouring rows often share a time.
  Instant last_time_;
  std::uint64_t no_reads_ = 0;
  std::uint64_t block_writes_ = 0;
};

Result<void> CheckRecordedVersion(const Input& input) {
  if (!input.chunk().starts_with(kRecordedMark)) return {};
  std::string_view version = input.chunk().substr(kRecordedMark.size());
  version = version.substr(0, version.find_first_of("\r\n,;\t "));
  if (version == kRecordedVersion) return {};
  return input.ErrorAt(1,
                       fmt::format("this trace has version {}, and this program reads version {}",
                                   Quoted(version), kRecordedVersion));
}

}  // namespace

Result<void> ReadTable(Input& input, const ReadOptions& options, Sink& sink) {
  EBB_TRY(CheckRecordedVersion(input));
  const auto shape = FindTableShape(input, options);
  EBB_TRY(shape);
  TableReader reader(*shape, options, sink);
  CsvRows rows(shape->delimiter,
               [&](Cells cells) -> Result<void> { return reader.ReadRow(cells, rows.line()); });
  for (bool more = true; more;) {
    more = !input.chunk().empty();
    const auto read = more ? rows.Feed(input.chunk()) : rows.Finish();
    if (!read) return input.ErrorAt(rows.line(), read.error().message);
    if (more) EBB_TRY(input.Advance());
  }
  reader.AddNotes();
  return {};
}

}  // namespace ebbcache::trace
