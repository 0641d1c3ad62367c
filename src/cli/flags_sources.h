// Flags that come from the environment or from a file.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "cli/flags.h"

namespace ebbcache::cli {

struct Values {
  std::string source;  // Where they came from, to lead an error.
  std::vector<std::string> values{};
};
using Given = std::map<std::string, Values>;  // By the flag's name.

// If `command` has the ConfigFlag, fills in what `given` lacks: first from EBBCACHE_* variables,
// then from the file.
Result<void> AddOtherSources(const Command& command, Given& given);

}  // namespace ebbcache::cli
