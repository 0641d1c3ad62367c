// The little of TOML's structure that settings need. Its source alone includes toml++.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "ebbcache/result.h"
#include "ebbcache/units.h"

namespace ebbcache::server {

struct TomlSetting {
  std::string name;  // In lower case, with '-' for '_'.
  std::size_t line = 0;
  std::vector<std::string> values{};  // One, or an array's. Numbers and booleans are spelled out.
  bool quoted = true;                 // Every value is a string.
};

struct TomlTable {
  std::string name;  // Spelled as a setting's is. Empty for the top level.
  std::size_t line = 0;
  std::vector<TomlSetting> settings{};
};

// The top level, then each [table] and [[table]]. Errors name a line, and never repeat a value.
Result<std::vector<TomlTable>> ParseToml(std::string_view text);

// An error that begins with its line.
Error AtLine(std::size_t line, std::string_view message);

inline constexpr std::size_t kMaxSettingsBytes = 1_MiB;

}  // namespace ebbcache::server
