#include "cli/flags_sources.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <iterator>
#include <set>
#include <sstream>

#include "base/whole_file.h"
#include "server/toml_file.h"

namespace ebbcache::cli {
namespace {

constexpr const char* kConfig = "--config";

void AddVariable(const Flag& flag, Given& given) {
  std::string name = "EBBCACHE";
  for (const unsigned char c : flag.name.substr(1)) name += c == '-' ? '_' : std::toupper(c);
  const char* value = std::getenv(name.c_str());
  if (value == nullptr || *value == '\0') return;
  Values found{name, {value}};
  if (flag.repeatable) {
    std::istringstream words(value);
    found.values.assign(std::istream_iterator<std::string>(words), {});
  }
  given.try_emplace(flag.name, std::move(found));
}

Result<void> AddFile(const Command& command, std::string_view text, const std::string& file,
                     Given& given) {
  const auto tables = server::ParseToml(text);
  EBB_TRY(tables);
  std::set<std::string> seen;
  for (const server::TomlTable& table : *tables) {
    if (!table.name.empty() && table.name != command.name) {
      return server::AtLine(table.line, fmt::format("unknown table {}; settings go at the top, or "
                                                    "under [{}]",
                                                    Quoted(table.name), command.name));
    }
    for (const server::TomlSetting& setting : table.settings) {
      const std::string name = "--" + setting.name;
      if (name == kConfig || std::ranges::count(command.flags, name, &Flag::name) == 0) {
        return server::AtLine(setting.line,
                              fmt::format("unknown setting {}; see ebbcache {} --help",
                                          Quoted(setting.name), command.name));
      }
      if (!seen.insert(name).second) {
        return server::AtLine(setting.line, Quoted(setting.name) + " is set twice");
      }
      given.try_emplace(
          name,
          Values{fmt::format("{}: line {}: {}", file, setting.line, setting.name), setting.values});
    }
  }
  return {};
}

}  // namespace

Flag ConfigFlag() {
  return {.name = kConfig,
          .value = "FILE",
          .help =
              "A TOML file of these flags, as in ram = \"4GiB\". Variables such as EBBCACHE_RAM "
              "override it, and the command line overrides both",
          .set = [](std::string_view) { return Result<void>(); }};
}

Result<void> AddOtherSources(const Command& command, Given& given) {
  if (std::ranges::count(command.flags, kConfig, &Flag::name) == 0) return {};
  for (const Flag& flag : command.flags) AddVariable(flag, given);
  const auto config = given.find(kConfig);
  if (config == given.end()) return {};
  const std::string& path = config->second.values.front();
  const auto text = ReadWholeFile(path, server::kMaxSettingsBytes);
  if (!text) return text.error().In(config->second.source);
  if (const auto added = AddFile(command, *text, Quoted(path), given); !added) {
    return added.error().In(Quoted(path));
  }
  return {};
}

}  // namespace ebbcache::cli
