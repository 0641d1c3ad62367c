#include <fmt/core.h>

#include "cli/commands.h"
#include "cli/flags_help.h"

namespace ebbcache::cli {

Command ManCommand() {
  return {.name = "man", .summary = "Print the manual page, for man -l -", .run = [] {
            fmt::print("{}", ManPage(AllCommands(), EBBCACHE_VERSION));
            return Result<void>();
          }};
}

}  // namespace ebbcache::cli
