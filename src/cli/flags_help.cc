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

// `text` as lines of roff that hold no request.
std::string Roff(std::string_view text) {
  std::string out = "\\&";
  for (const char c : text) {
    switch (c) {
      case '\\':
        out += "\\e";
        break;
      case '-':
        out += "\\-";
        break;
      case '\'':
        out += "\\(aq";
        break;
      case '\n':
        out += "\n.PP\n\\&";
        break;
      default:
        out += c;
    }
  }
  return out;
}

// The arguments of bash's compgen that offer the flag's values.
std::string Offers(const Flag& flag) {
  if (!flag.choices.empty()) return fmt::format("-W '{}'", fmt::join(flag.choices, " "));
  if (flag.value.ends_with("DIR")) return "-d";
  if (flag.value.starts_with("FILE") || flag.positional()) return "-f";
  return "-W ''";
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

std::string ManPage(std::span<const Command> commands, std::string_view version) {
  std::string out = fmt::format(
      ".TH EBBCACHE 1 \"\" \"ebbcache {}\" \"User Commands\"\n.SH NAME\nebbcache \\- {}\n"
      ".SH SYNOPSIS\n.nf\n",
      version, kTagline);
  for (const Command& command : commands) out += Roff(Synopsis(command)) + '\n';
  out += ".fi\n.SH COMMANDS\n";
  for (const Command& command : commands) {
    out += fmt::format(".SS {}\n{}.\n", command.name, Roff(command.summary));
    if (!command.details.empty()) out += fmt::format(".PP\n{}\n", Roff(command.details));
    for (const Flag& flag : command.flags) {
      out += fmt::format(".TP\n\\fB{}\\fR\n{}\n", Roff(Spelling(flag)), Roff(Explanation(flag)));
    }
    for (const Example& example : command.examples) {
      out += fmt::format(".PP\n{}:\n.IP\n.EX\n{}\n.EE\n", Roff(example.purpose),
                         Roff(example.command));
    }
  }
  return out +
         ".SH \"EXIT STATUS\"\n0 on success, 2 for a wrong flag, and 1 for any other failure.\n";
}

std::string Completion(std::span<const Command> commands, std::string_view shell) {
  std::string names;
  std::string cases;
  for (const Command& command : commands) {
    names += command.name + ' ';
    std::string flags;
    std::string operands;
    for (const Flag& flag : command.flags) {
      if (flag.positional()) {
        operands = Offers(flag);
        continue;
      }
      flags += flag.name + ' ';
      if (flag.is_switch()) continue;
      cases += fmt::format("    {}:{}:*) offer=({}) ;;\n", command.name, flag.name, Offers(flag));
    }
    cases += fmt::format("    {}:*:{}*) offer=(-W '{}--help') ;;\n", command.name,
                         operands.empty() ? "" : "-", flags);
    if (!operands.empty())
      cases += fmt::format("    {}:*) offer=({}) ;;\n", command.name, operands);
  }
  return fmt::format(R"sh({}_ebbcache() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} offer IFS=$' \t\n'
  offer=(-W '{}--help --version')
  [[ $COMP_CWORD -gt 1 ]] && case "${{COMP_WORDS[1]}}:${{COMP_WORDS[COMP_CWORD-1]}}:$word" in
{}  esac
  local found
  found=$(compgen "${{offer[@]}}" -- "$word")
  IFS=$'\n'
  # shellcheck disable=SC2206
  COMPREPLY=($found)
}}
complete -o filenames -F _ebbcache ebbcache
)sh",
                     shell == "zsh" ? "autoload -U +X bashcompinit && bashcompinit\n" : "", names,
                     cases);
}

}  // namespace ebbcache::cli
