// The MPIR process acquisition interface, through which a parallel debugger finds the ranks. The debugger
// reads the process that the user started, which is the watchdog, so the supervisor fills the table in
// shared memory.
#pragma once

#include "tools/mpiexec/job.hpp"

namespace weft::mpiexec {

class ProcessTable {
 public:
  // Must be called before the supervisor is forked. The table stays mapped until the process exits.
  explicit ProcessTable(const Options& options);

  // True if a debugger has started the launcher. The ranks must then wait in MPI_Init until announce() has
  // returned true.
  bool holds_ranks() const { return holds_ranks_; }

  // For the supervisor, once all ranks run. Sends SIGCHLD to the watchdog, at which no debugger stops.
  void fill(const Job& job);

  // For the watchdog. The first call after fill() shows the table to the debugger, and returns true when that
  // has resumed this process.
  bool announce();

 private:
  struct Shared;

  Shared* shared_;
  bool holds_ranks_;
};

}  // namespace weft::mpiexec
