#include "cli/flags_help.h"

#include <fmt/format.h>

#include <sstream>

namespace ebbcache::cli {
namespace {

constexpr std::string_view kTagline = "a read cache for S3 that keeps the bill low";

// `text` in lines that end by column 100, all but the first indented by `indent`.
std::string Wrapped(const std::string& text, std::size_t indent) {
  std::string out;
  std::size_t column = indent;
  std::istringstream words(text);
  for (std::string word; words >> word; column += word.size() + 1) {
    if (column > indent && column + word.size() > 100) {
      out += '\n' + std::string(indent, ' ');
      column = indent;
    }
    out += column > indent ? ' ' + word : word;
  }
  return out + '\n';
}

std::string Spelling(const Flag& flag) {
  if (flag.positional()) return flag.name + (flag.repeatable ? "..." : "");
  return flag.is_switch() ? flag.name : flag.name + ' ' + flag.value;
}

std::string Synopsis(const Command& command) {
  std::string line = "ebbcache " + command.name;
  for (const Flag& flag : command.flags) {
    if (flag.required || flag.positional()) line += ' ' + Spelling(flag);
  }
  return line + " [FLAGS]";
}

std::string Explanation(const Flag& flag) {
  std::string text = flag.help;
  if (!flag.choices.empty()) text += fmt::format(": {}", fmt::join(flag.choices, ", "));
  if (!flag.fallback.empty()) text += fmt::format(" (default {})", flag.fallback);
  if (flag.repeatable && !flag.positional()) text += " (repeatable)";
  return text;
}

}  // namespace

std::string ProgramHelp(std::span<const Command> commands) {
  std::string out = fmt::format("ebbcache: {}.\n\nUsage: ebbcache COMMAND [FLAGS]\n\n", kTagline);
  for (const Command& command : commands) {
    out += fmt::format("  {:<10} {}\n", command.name, command.summary);
  }
  out += "\nExamples:\n";
  for (const Command& command : commands) {
    if (!command.examples.empty()) out += fmt::format("  {}\n", command.examples[0].command);
  }
  return out + "\nSee ebbcache COMMAND --help for its flags, and ebbcache --version.\n";
}

std::string CommandHelp(const Command& command) {
  std::string out = fmt::format("{}.\n\nUsage: {}\n\n", command.summary, Synopsis(command));
  std::istringstream paragraphs(command.details);
  for (std::string paragraph; std::getline(paragraphs, paragraph);) {
    if (!paragraph.empty()) out += Wrapped(paragraph, 0) + '\n';
  }
  for (const Flag& flag : command.flags) {
    out += fmt::format("  {:<26} {}", Spelling(flag), Wrapped(Explanation(flag), 29));
  }
  if (!command.examples.empty()) out += "\nExamples:\n";
  for (const Example& example : command.examples) {
    out += fmt::format("  # {}\n  {}\n", example.purpose, example.command);
  }
  return out;
}

}  // namespace ebbcache::cli
