// Another launcher runs `mpiexec --as-task=ARGUMENTS` for each rank, where ARGUMENTS is a quoted command
// line. That process selects the rank's program, applies its options and executes it, so the options mean the
// same under every launcher.
#pragma once

#include "tools/mpiexec/options.hpp"

namespace weft::mpiexec {

// Returns the command that every rank of the job runs. The tasks also apply `task_options`.
StringList build_task_command(const Options& options, StringList task_options);

// Implements --as-task.
[[noreturn]] void execute_task(const Options& options);

}  // namespace weft::mpiexec
