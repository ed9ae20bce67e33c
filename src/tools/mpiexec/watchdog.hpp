// Ensures that no process of a failed job outlives the launcher, even after SIGKILL.
// The launcher is two processes. The one that the user started is the watchdog: it relays signals to its
// child, the supervisor, which runs the job. Both are subreapers, and when either dies, the other kills all
// remaining descendants.
#pragma once

#include <csignal>

#include "base/function_ref.hpp"
#include "base/unique_fd.hpp"
#include "tools/mpiexec/debugger.hpp"

namespace weft::mpiexec {

struct RelayedSignal {
  static constexpr int release_ranks = 0;  // no signal: the debugger has read the process table

  int number;
  pid_t signaled_group;  // the process group that already received it from the terminal, or -1
};

struct WatchdogChannel {
  UniqueFd signals;  // a pipe of RelayedSignals; reaches end of file when the watchdog dies
  sigset_t original_mask;
};

// Runs `supervise` in a child process, with all signals blocked, and returns its exit status.
int run_with_watchdog(ProcessTable& table, FunctionRef<int(const WatchdogChannel&)> supervise);

}  // namespace weft::mpiexec
