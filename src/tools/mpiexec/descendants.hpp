// The processes that ranks leave behind, which become children of the launcher because it is a subreaper.
#pragma once

#include <sys/types.h>

#include "base/function_ref.hpp"

namespace weft::mpiexec {

using ProcessFilter = FunctionRef<bool(pid_t pid)>;

// True if the process has left the groups that ranks start in, `rank_group` and this process's, as a daemon
// does, or if it runs under nohup and the launcher does not.
bool is_detached(pid_t pid, pid_t rank_group);

bool has_child(ProcessFilter filter);

// Kills and reaps the children that pass `filter`, and then those of their children that do.
// Returns false if there was none.
bool kill_descendants(ProcessFilter filter);
void kill_descendants();

}  // namespace weft::mpiexec
