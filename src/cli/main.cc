#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <exception>
#include <string>
#include <vector>

#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/flags_help.h"

namespace ebbcache::cli {
namespace {

constexpr int kFailed = 1;
constexpr int kMisused = 2;

int Exit(int status, const char* message) {
  std::fprintf(stderr, "ebbcache: %s\n", message);
  return status;
}

int Finish() {
  if (std::fflush(stdout) == 0) return 0;
  return Exit(kFailed, SystemError("cannot write the output", errno).message.c_str());
}

int Show(const std::string& text) {
  std::fputs(text.c_str(), stdout);
  return Finish();
}

int RunProgram(std::vector<std::string> words) {
  const std::vector<Command> commands = AllCommands();
  const bool help = std::erase_if(words, [](auto& w) { return w == "--help" || w == "-h"; }) > 0;
  if (words.empty()) return Show(ProgramHelp(commands)) + (help ? 0 : kMisused);
  if (words[0] == "help") {
    words[0] = "--help";
    return RunProgram(std::move(words));
  }
  if (words[0] == "--version") return Show("ebbcache " EBBCACHE_VERSION "\n");

  const auto command = std::ranges::find(commands, words[0], &Command::name);
  if (command == commands.end()) {
    return Exit(kMisused,
                ("unknown command " + Quoted(words[0]) + "; see ebbcache --help").c_str());
  }
  if (help) return Show(CommandHelp(*command));
  if (const auto parsed = ParseFlags(*command, std::span(words).subspan(1)); !parsed) {
    return Exit(kMisused, parsed.error().message.c_str());
  }
  if (const auto ran = command->run(); !ran) return Exit(kFailed, ran.error().message.c_str());
  return Finish();
}

}  // namespace
}  // namespace ebbcache::cli

int main(int argc, char** argv) {
  try {
    return ebbcache::cli::RunProgram({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    return ebbcache::cli::Exit(ebbcache::cli::kFailed, error.what());
  }
}
