// From words on a command line to flags that are set. The only file that includes CLI11.
#include <fmt/format.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>

#include "cli/flags.h"
#include "cli/flags_sources.h"

namespace ebbcache::cli {
namespace {

Error Misuse(std::string message) { return {ErrorCode::kInvalidArgument, std::move(message)}; }

Result<Given> ReadWords(const Command& command, std::span<const std::string> words) {
  CLI::App app;
  app.set_help_flag();
  app.allow_extras();
  for (const Flag& flag : command.flags) {
    CLI::Option* option = flag.is_switch() ? app.add_flag(flag.name) : app.add_option(flag.name);
    option->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    if (flag.positional() && flag.repeatable) option->expected(-1)->allow_extra_args();
  }
  try {
    app.parse(std::vector(words.rbegin(), words.rend()));
  } catch (const CLI::ArgumentMismatch&) {
    return Misuse(Quoted(words.back()) + " needs a value");
  } catch (const CLI::Error& error) {
    return Misuse(error.what());
  }
  for (const std::string& extra : app.remaining()) {
    if (extra == "--") continue;
    const bool flag = extra.starts_with('-');
    return Misuse(
        fmt::format("{} {}; see ebbcache {} --help", flag ? "unknown flag" : "unexpected argument",
                    Quoted(flag ? extra.substr(0, extra.find('=')) : extra), command.name));
  }
  Given given;
  for (const Flag& flag : command.flags) {
    const auto& results = app.get_option(flag.name)->results();
    for (const std::string& result : results) {
      if (!flag.positional() && result.starts_with("--")) {
        return Misuse(Quoted(flag.name) + " needs a value");
      }
    }
    if (!results.empty()) given[flag.name] = {flag.name, results};
  }
  return given;
}

Result<void> SetFlag(const Flag& flag, const std::vector<std::string>& values) {
  if (values.size() > 1 && !flag.repeatable) return Misuse("given more than once");
  for (const std::string& value : values) {
    if (!flag.choices.empty() && std::ranges::count(flag.choices, value) == 0) {
      return Misuse(
          fmt::format("{} is not one of {}", Quoted(value), fmt::join(flag.choices, ", ")));
    }
    EBB_TRY(flag.set(value));
  }
  return {};
}

}  // namespace

Result<void> ParseFlags(const Command& command, std::span<const std::string> words) {
  auto given = ReadWords(command, words);
  EBB_TRY(given);
  EBB_TRY(AddOtherSources(command, *given));
  for (const Flag& flag : command.flags) {
    auto& [source, values] = given->try_emplace(flag.name, Values{flag.name}).first->second;
    if (values.empty() && !flag.fallback.empty()) values = {flag.fallback};
    if (values.empty() && (flag.required || flag.positional())) {
      return Misuse(fmt::format("{} is required; see ebbcache {} --help", flag.name, command.name));
    }
    if (const auto set = SetFlag(flag, values); !set) return set.error().In(source);
  }
  return {};
}

}  // namespace ebbcache::cli
