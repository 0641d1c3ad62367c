// How a subcommand describes itself. Parsing, --help, the man page and completion all follow.
//
//   Command TrainCommand() {  // In train_command.cc, which includes "cli/commands.h".
//     auto args = std::make_shared<TrainArgs>();
//     return {.name = "train",
//             .summary = "Fit a rental policy to a trace",
//             .examples = {{"Fit a model", "ebbcache train reads.trace --capacity 1GiB"}},
//             .flags = {{.name = "TRACE", .help = "The trace", .set = Into(args->trace)},
//                       {.name = "--capacity", .value = "SIZE", .help = "The cache's size",
//                        .set = Into(args->capacity, ParseSize), .fallback = "64MiB"}},
//             .run = [args] { return Train(*args); }};
//   }
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/check.h"
#include "base/text.h"
#include "ebbcache/prices.h"
#include "ebbcache/result.h"

namespace ebbcache::cli {

// Takes one value of a flag. Its error is shown after the flag's name.
using Setter = std::function<Result<void>(std::string_view)>;

struct Flag {
  std::string name;  // "--ram", or a word in capitals for a positional argument.
  // What stands for the value in the help, such as SIZE. FILE and DIR complete as paths. Empty for
  // a switch, which is set to "true".
  std::string value{};
  std::string help;
  Setter set;
  std::string fallback{};              // If not empty, shown as the default and set when absent.
  std::vector<std::string> choices{};  // If not empty, nothing else is accepted.
  bool required = false;               // Positional arguments always are.
  bool repeatable = false;

  bool positional() const { return !name.starts_with('-'); }
  bool is_switch() const { return !positional() && value.empty(); }
};

struct Example {
  std::string purpose;
  std::string command;
};

struct Command {
  std::string name;
  std::string summary;    // One short line.
  std::string details{};  // Paragraphs, one to a line.
  std::vector<Example> examples{};
  std::vector<Flag> flags{};  // Set in this order, whatever order they were given in.
  // A failure is printed as one line, and the program exits with 1.
  std::function<Result<void>()> run;
};

// A command with this flag also takes its flags from EBBCACHE_* variables and from a TOML file.
Flag ConfigFlag();

// Sets the command's flags from `words`, which follow its name on the command line.
Result<void> ParseFlags(const Command& command, std::span<const std::string> words);

// Stores the text in a string or a path, or an optional one. `target` must outlive the setter.
template <typename T>
Setter Into(T& target) {
  return [&target](std::string_view text) -> Result<void> {
    target = std::string(text);
    return {};
  };
}

// Stores what `parse` makes of the text. `parse` returns a Result, as ParseSize does.
template <typename T, typename Parse>
Setter Into(T& target, Parse parse) {
  return [&target, parse = std::move(parse)](std::string_view text) -> Result<void> {
    auto parsed = parse(text);
    EBB_TRY(parsed);
    target = *std::move(parsed);
    return {};
  };
}

// The same for a repeatable flag.
template <typename T, typename Parse>
Setter Onto(std::vector<T>& target, Parse parse) {
  return [&target, parse = std::move(parse)](std::string_view text) {
    return Into(target.emplace_back(), parse)(text);
  };
}

Setter Into(bool& target);                          // For a switch.
Setter Onto(std::vector<std::string>& target);      // Appends each value whole.
Setter ListOnto(std::vector<std::string>& target);  // Appends the items of "A,B".

// Parsers, beside base/text.h's ParseSize, ParseDuration and ParseMoney.
Result<Rent> ParseRent(std::string_view text);
std::function<Result<std::uint64_t>(std::string_view)> Between(std::uint64_t least,
                                                               std::uint64_t most);

// Appends --prices, and a flag for each price that overrides it.
void AddPriceFlags(std::vector<Flag>& flags, Prices& prices);

}  // namespace ebbcache::cli
