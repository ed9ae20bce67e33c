// Weft has no daemon and no remote shell: a job that reaches other machines is started by srun, by Hydra or
// by Open MPI's launcher. Each of them runs the command of task.hpp for every rank.
#pragma once

#include "tools/mpiexec/options.hpp"

namespace weft::mpiexec {

// Replaces this process with the other launcher.
[[noreturn]] void delegate_launch(const Options& options);

}  // namespace weft::mpiexec
