// Open MPI's MCA parameters and Hydra's environment variables, where they are equivalent to an option.
#pragma once

#include "tools/mpiexec/option_table.hpp"

namespace weft::mpiexec {

// Implements -mca. Parameters that tune Open MPI's own components have no effect.
void apply_mca_parameter(ParseState& state, const ParsedOption& parsed);

// Applies the variables of both launchers, as defaults for the command line.
void apply_launcher_variables(ParseState& state);

// True if apply_launcher_variables() consumes this NAME=VALUE, so that no other launcher must apply it again.
bool is_launcher_variable(const std::string& variable);

}  // namespace weft::mpiexec
