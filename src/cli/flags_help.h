// What the commands' definitions say, for people and for shells.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "cli/flags.h"

namespace ebbcache::cli {

std::string ProgramHelp(std::span<const Command> commands);
std::string CommandHelp(const Command& command);
std::string ManPage(std::span<const Command> commands, std::string_view version);  // ebbcache(1).
// A script for bash, or for zsh through its bashcompinit.
std::string Completion(std::span<const Command> commands, std::string_view shell);

}  // namespace ebbcache::cli
