#include "server/toml_file.h"

#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "s3/http.h"

namespace ebbcache::server {
namespace {

std::string PlainName(std::string_view name) {
  std::string plain = s3::Lowered(name);
  std::ranges::replace(plain, '_', '-');
  return plain;
}

Result<void> AddValue(const toml::node& node, TomlSetting& setting) {
  setting.quoted = setting.quoted && node.is_string();
  if (node.is_string()) {
    setting.values.push_back(node.as_string()->get());
  } else if (node.is_integer()) {
    setting.values.push_back(fmt::to_string(node.as_integer()->get()));
  } else if (node.is_floating_point()) {
    setting.values.push_back(fmt::to_string(node.as_floating_point()->get()));
  } else if (node.is_boolean()) {
    setting.values.push_back(fmt::to_string(node.as_boolean()->get()));
  } else {
    return AtLine(setting.line, Quoted(setting.name) + " must be text, a number, true or false");
  }
  return {};
}

Result<void> AddSetting(std::string_view name, const toml::node& node, TomlTable& table) {
  TomlSetting setting{PlainName(name), node.source().begin.line};
  if (std::ranges::count(table.settings, setting.name, &TomlSetting::name) > 0) {
    return AtLine(setting.line, Quoted(setting.name) + " is set twice");
  }
  if (node.is_array()) {
    for (const toml::node& item : *node.as_array()) EBB_TRY(AddValue(item, setting));
  } else {
    EBB_TRY(AddValue(node, setting));
  }
  constexpr std::size_t kMaxSettings = 256;
  if (table.settings.size() == kMaxSettings) return AtLine(setting.line, "too many settings");
  table.settings.push_back(std::move(setting));
  return {};
}

Result<void> AddTable(std::string_view name, const toml::node& node, std::vector<TomlTable>& out) {
  TomlTable& table = out.emplace_back(TomlTable{PlainName(name), node.source().begin.line});
  for (const auto& [key, value] : *node.as_table()) EBB_TRY(AddSetting(key, value, table));
  return {};
}

}  // namespace

Error AtLine(std::size_t line, std::string_view message) {
  return {ErrorCode::kInvalidArgument, fmt::format("line {}: {}", line, message)};
}

Result<std::vector<TomlTable>> ParseToml(std::string_view text) {
  toml::table root;
  try {
    root = toml::parse(text);
  } catch (const toml::parse_error& error) {
    // The library's own words may quote the text, which may be a secret.
    return AtLine(error.source().begin.line,
                  fmt::format("not valid TOML at column {}; write UTF-8 lines such as "
                              "name = \"value\", with text in quotes and each name once",
                              error.source().begin.column));
  }
  std::vector<TomlTable> tables(1);
  for (const auto& [key, node] : root) {
    if (node.is_table()) {
      EBB_TRY(AddTable(key, node, tables));
    } else if (node.is_array_of_tables()) {
      for (const toml::node& item : *node.as_array()) EBB_TRY(AddTable(key, item, tables));
    } else {
      EBB_TRY(AddSetting(key, node, tables[0]));
    }
  }
  return tables;
}

}  // namespace ebbcache::server
