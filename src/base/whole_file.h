// Small files, read or written in one call.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "ebbcache/result.h"

namespace ebbcache {

// Writes all of `text` at the file's position.
Result<void> WriteFully(int file, std::string_view text);

// These name the file in their errors.
Result<std::string> ReadWholeFile(const std::string& path, std::size_t most_bytes);
Result<void> WriteWholeFile(const std::string& path, std::string_view text);

}  // namespace ebbcache
