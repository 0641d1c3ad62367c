// What the recorder and the reader agree on. A recorded trace is CSV after its first line.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>

namespace ebbcache::trace {

// No line of any text trace may be longer.
inline constexpr std::size_t kMaxLineBytes = 65536;

// The first line is these two.
inline constexpr std::string_view kRecordedMark = "# ebbcache trace ";
inline constexpr std::string_view kRecordedVersion = "1";

// Starts a line that stands for reads which the recorder could not keep. Their number follows.
inline constexpr std::string_view kLostMark = "# lost reads: ";

// The `op` column's words for the values of Operation.
inline constexpr auto kOperationNames =
    std::to_array<std::string_view>({"range", "footer", "whole", "declared", "read-ahead"});

}  // namespace ebbcache::trace
