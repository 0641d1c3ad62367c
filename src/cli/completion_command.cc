#include <fmt/core.h>

#include <memory>

#include "cli/commands.h"
#include "cli/flags_help.h"

namespace ebbcache::cli {

Command CompletionCommand() {
  auto shell = std::make_shared<std::string>();
  return {.name = "completion",
          .summary = "Print a script that completes commands and flags",
          .details = "Load it with: source <(ebbcache completion bash)",
          .flags = {{.name = "SHELL",
                     .help = "The shell",
                     .set = Into(*shell),
                     .choices = {"bash", "zsh"}}},
          .run = [shell] {
            fmt::print("{}", Completion(AllCommands(), *shell));
            return Result<void>();
          }};
}

}  // namespace ebbcache::cli
