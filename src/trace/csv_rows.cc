#include "trace/csv_rows.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <string>
#include <utility>

#include "trace/recorded_format.h"

namespace ebbcache::trace {
namespace {

constexpr std::string_view kRowTooLong =
    "the row is over the limit of 65536 bytes, or a quote is never closed";

}  // namespace

CsvRows::CsvRows(char delimiter, RowHandler handle)
    : delimiter_(delimiter), handle_(std::move(handle)), row_(kMaxLineBytes + 1) {
  // Strictness keeps a stray quote from swallowing rows. TSV writers do not escape quotes, so there
  // EndRow refuses a cell that spans lines instead.
  csv_init(&parser_, CSV_REPALL_NL | CSV_STRICT_FINI | (delimiter == '\t' ? 0 : CSV_STRICT));
  csv_set_delim(&parser_, delimiter);
  csv_set_blk_size(&parser_, kMaxLineBytes + 2);
  csv_set_realloc_func(&parser_, [](void* cell, std::size_t bytes) {
    return cell == nullptr ? std::malloc(bytes) : nullptr;  // One block is the limit.
  });
}

CsvRows::~CsvRows() { csv_free(&parser_); }

Result<void> CsvRows::Feed(std::string_view text) {
  while (!text.empty() && !error_) {
    const std::size_t taken = between_rows_ ? SplitPlainLine(text) : 0;
    text.remove_prefix(taken > 0 ? taken : ParseLine(text));
  }
  if (error_) return *error_;
  return {};
}

std::size_t CsvRows::SplitPlainLine(std::string_view text) {
  const std::size_t most = std::min(text.size(), kMaxLineBytes);
  std::size_t start = 0;
  for (std::size_t i = 0; i < most; ++i) {
    const char c = text[i];
    if (c > '"' && c != delimiter_) continue;
    const bool crlf = c == '\r' && text.substr(i, 2) == "\r\n";
    if (c != delimiter_ && c != '\n' && !crlf) break;
    cells_.emplace_back(&text[start], i - start);
    start = i + 1;
    if (c == delimiter_) continue;
    if (start > cells_.size()) Handle();
    if (!error_) ++line_;
    cells_.clear();
    return crlf ? start + 1 : start;
  }
  cells_.clear();
  return 0;
}

std::size_t CsvRows::ParseLine(std::string_view text) {
  text = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
  between_rows_ = false;
  if (csv_parse(&parser_, text.data(), text.size(), OnCell, OnRowEnd, this) != text.size()) {
    Fail(csv_error(&parser_) != CSV_EPARSE
             ? kRowTooLong
             : "a quote is out of place: quote the whole cell, and double the quotes inside it");
  }
  return text.size();
}

void CsvRows::Handle() {
  if (const auto handled = handle_(cells_); !handled) error_ = handled.error();
}

Result<void> CsvRows::Finish() {
  if (csv_fini(&parser_, OnCell, OnRowEnd, this) != 0) Fail("a quote is never closed");
  if (error_) return *error_;
  return {};
}

void CsvRows::OnCell(void* text, std::size_t length, void* self) {
  auto& rows = *static_cast<CsvRows*>(self);
  if (rows.row_bytes_ + length > kMaxLineBytes) {
    rows.Fail(kRowTooLong);
    return;
  }
  char* cell = &rows.row_[rows.row_bytes_];
  std::memcpy(cell, text, length);
  cell[length] = ' ';
  rows.cells_.emplace_back(cell, length);
  rows.row_bytes_ += length + 1;
}

void CsvRows::OnRowEnd(int ending, void* self) { static_cast<CsvRows*>(self)->EndRow(ending); }

void CsvRows::EndRow(int ending) {
  const std::string_view row(row_.data(), row_bytes_);
  const auto breaks = row.find('\n') == std::string_view::npos ? 0 : std::ranges::count(row, '\n');
  if (breaks > 0 && delimiter_ == '\t') Fail("a quote is not closed on this line");
  if (!error_ && row_bytes_ > cells_.size()) Handle();
  const bool ends_crlf = after_cr_ && ending == '\n' && cells_.empty();
  if (!error_ && !ends_crlf) line_ += 1 + breaks;
  after_cr_ = ending == '\r';
  between_rows_ = ending == '\n';
  cells_.clear();
  row_bytes_ = 0;
}

void CsvRows::Fail(std::string_view cause) {
  if (!error_) error_ = Error{ErrorCode::kInvalidArgument, std::string(cause)};
}

}  // namespace ebbcache::trace
