// The time from a rank's death until the survivors have used a shrunken communicator. A job gives one sample.
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "harness.hpp"

// It needs mpi.h.
#include <mpi-ext.h>

namespace bench {

void run(const std::string& /*suite*/) {
  const std::string name = "kill-to-shrink/" + std::to_string(ranks);
  if (!begin_case(name)) return;
  MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
  int flag = 1, survivor_count = 1;
  for (int round = 0; round < 20; ++round) MPI_Barrier(world);

  // The ranks of one host have the same clock.
  double kill_time = get_time_ns() + 2e7;
  MPI_Bcast(&kill_time, 1, MPI_DOUBLE, 0, world);
  if (rank == ranks / 2) {
    while (get_time_ns() < kill_time - 1e6) usleep(200);
    while (get_time_ns() < kill_time) continue;
    raise(SIGKILL);
  }
  require(MPI_Barrier(world) != MPI_SUCCESS);
  MPI_Comm survivors;
  MPIX_Comm_revoke(world);
  MPIX_Comm_shrink(world, &survivors);
  MPI_Allreduce(MPI_IN_PLACE, &survivor_count, 1, MPI_INT, MPI_SUM, survivors);
  double time = get_time_ns() - kill_time;
  MPI_Allreduce(MPI_IN_PLACE, &time, 1, MPI_DOUBLE, MPI_MAX, survivors);
  require(survivor_count == ranks - 1);
  report_figure(name, time);

  // The harness would end with a barrier of all ranks.
  if (rank == 0) std::puts("end");
  MPIX_Comm_agree(survivors, &flag);
  std::exit(MPI_Finalize());
}

}  // namespace bench
