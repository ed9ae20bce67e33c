// The subcommands of `weft`. Each has a file of its own and a row in the table in main.cpp.
// It receives the arguments after its name, and returns the exit status or throws.
#pragma once

#include "tools/command.hpp"

namespace weft::subcommands {

int run_info_command(const StringList& arguments);
int run_program(const StringList& arguments);
int run_type_command(const StringList& arguments);

}  // namespace weft::subcommands
