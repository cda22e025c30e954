#pragma once

#include "cli/commands.h"

namespace limno::cli {

// As those of commands.h.
void add_advise_command(CLI::App& app, const Options& options);

}  // namespace limno::cli
