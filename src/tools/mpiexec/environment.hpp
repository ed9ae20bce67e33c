// The environment and the executable path of a program.
#pragma once

#include "tools/mpiexec/options.hpp"

namespace weft::mpiexec {

struct RankPosition {
  int rank;
  int size;
  int local_rank;  // among the job's ranks on its host
  int local_size;
};

// Returns the NAME=VALUE by which Hydra and Open MPI's launcher tell a rank its position.
StringList get_rank_variables(const RankPosition& position, int universe_size);

// Adds a NAME=VALUE, and removes any other value of that name.
void set_variable(StringList& environment, std::string assignment);

Inheritance get_inheritance(const Program& program, const Options& options);

// Applies the environment options to this process's environment. The caller sets the job's variables.
StringList build_environment(const Program& program, const Options& options);

// True if a NAME=VALUE identifies a launcher's job, and so must not be inherited by a nested job.
bool is_job_variable(const std::string& variable);

// Searches the program's -path, then PATH, then its working directory.
// Returns an empty string if the program is not found.
std::string resolve_program_path(const Program& program, const StringList& environment);

// Substitutes `rank` for each %r in `pattern`, and `percent` for each other % or %%.
std::string expand_rank(std::string_view pattern, std::string_view rank, std::string_view percent = "%");

}  // namespace weft::mpiexec
