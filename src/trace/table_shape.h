// Works out from its first rows how a table is laid out.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ebbcache/result.h"
#include "trace/input.h"
#include "trace/read_options.h"

namespace ebbcache::trace {

struct TableShape {
  char delimiter = ',';
  bool msr = false;
  std::array<std::optional<std::size_t>, kFieldNames.size()> columns{};  // For each Field, from 0.
  std::size_t width = 0;  // Every row has this many cells, and perhaps empty ones after them.
  std::uint64_t first_line = 1;     // Of the header, or else of the first request.
  std::vector<std::string> header;  // Empty if there is none.
};

// Looks at the input's first chunk, without advancing. Fails rather than guess between columns.
Result<TableShape> FindTableShape(const Input& input, const ReadOptions& options);

// The names in the header of the columns that have no effect.
std::vector<std::string> IgnoredColumns(const TableShape& shape);

}  // namespace ebbcache::trace
