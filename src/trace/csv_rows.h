// Cuts delimited text into rows of cells.
#pragma once

#include <csv.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "ebbcache/result.h"

namespace ebbcache::trace {

// Unquoted, and without the spaces around them.
using Cells = std::span<const std::string_view>;

// Lines end in LF, CRLF or CR. Rows whose cells are all empty are passed over. It takes memory for
// one row, which may not exceed kMaxLineBytes.
class CsvRows {
 public:
  // The cells last for the call. An error stops the parser.
  using RowHandler = std::function<Result<void>(Cells)>;

  CsvRows(char delimiter, RowHandler handle);
  ~CsvRows();
  CsvRows(const CsvRows&) = delete;
  CsvRows& operator=(const CsvRows&) = delete;

  Result<void> Feed(std::string_view text);
  Result<void> Finish();

  // Where the row being handled starts, or the one that failed.
  std::uint64_t line() const { return line_; }

 private:
  // These take one line from the front of `text`, and return its length. Most lines have no quote,
  // space or control character, and are split where they lie in half the time. For any other,
  // SplitPlainLine returns 0, and ParseLine gives it to libcsv.
  std::size_t SplitPlainLine(std::string_view text);
  std::size_t ParseLine(std::string_view text);
  void Handle();

  static void OnCell(void* text, std::size_t length, void* self);
  static void OnRowEnd(int ending, void* self);
  void EndRow(int ending);
  void Fail(std::string_view cause);

  char delimiter_;
  csv_parser parser_{};
  RowHandler handle_;
  std::vector<char> row_;  // The cells' text, with a byte's gap for each delimiter.
  std::size_t row_bytes_ = 0;
  std::vector<std::string_view> cells_;
  std::uint64_t line_ = 1;
  bool after_cr_ = false;
  bool between_rows_ = true;  // libcsv holds no part of a row.
  std::optional<Error> error_;
};

}  // namespace ebbcache::trace
