// What the commands' definitions say, for people and for shells.
#pragma once

#include <span>
#include <string>

#include "cli/flags.h"

namespace ebbcache::cli {

std::string ProgramHelp(std::span<const Command> commands);
std::string CommandHelp(const Command& command);

}  // namespace ebbcache::cli
