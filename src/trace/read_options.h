// What a trace's files do not say about themselves.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "ebbcache/result.h"
#include "ebbcache/units.h"

namespace ebbcache::trace {

enum class Format { kAuto, kTable, kOracleGeneral, kMsr, kS3Log };

// "auto", "csv", "tsv", "oracleGeneral", "msr" or "s3", in any letter case.
Result<Format> ParseFormat(std::string_view name);

// What a table's column may hold. The first three are required.
enum Field : std::uint8_t { kTime, kKey, kSize, kOffset, kObjectSize, kCost, kOperation, kBucket };
inline constexpr auto kFieldNames = std::to_array<std::string_view>(
    {"time", "key", "size", "offset", "object_size", "cost", "op", "bucket"});

// For each Field, its column: a name, a number from 1, "-" for none, or empty for the usual names.
using ColumnChoices = std::array<std::string, kFieldNames.size()>;

// Reads "time=ts,key=2".
Result<ColumnChoices> ParseColumnChoices(std::string_view text);

// All but `format` apply to CSV and TSV only.
struct ReadOptions {
  Format format = Format::kAuto;
  ColumnChoices columns{};
  Duration time_unit = std::chrono::seconds(1);  // Of times that are numbers.
  std::string time_format{};                     // For strptime, if dates are not year first.
  std::uint64_t size_unit = 1;                   // Of sizes and offsets that name no unit.
  std::size_t requests_in_memory = 1U << 21U;    // A sort spills to disk beyond this.
};

}  // namespace ebbcache::trace
