// Runs a job on this machine, and decides how it ends.
//
// A program that was started without a launcher, and wants to spawn, makes a socket pair and runs
//
//     mpiexec --serve-parent DESCRIPTOR
//
// with one end left open. It is then rank 0 of a one-rank job, and speaks PMI on the other end. The launcher
// lives until that end is closed or shut down and the spawned ranks have ended, so a parent that needs their
// output delivered before it exits closes the socket and waits for the launcher. If the parent exits between
// `init` and `finalize`, the spawned ranks are terminated. If one of them fails in that time, so is the
// parent.
#pragma once

#include "tools/mpiexec/options.hpp"
#include "tools/mpiexec/watchdog.hpp"

namespace weft::mpiexec {

// Returns the launcher's exit status.
int supervise(const Options& options, const WatchdogChannel& watchdog, ProcessTable& table);

}  // namespace weft::mpiexec
