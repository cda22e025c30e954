#pragma once

#include "cli/commands.h"

namespace limno::cli {

void add_convert_command(CLI::App& app, const Options& options);

}  // namespace limno::cli
