#!/usr/bin/env python3
"""The tools together with the library."""

import os
import shlex
import unittest

from harness import PREFIX, ToolTest

PROGRAM = """
#include <mpi.h>
#include <signal.h>
#include <string.h>
int main(int argc, char** argv) {
  int rank, size, token = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (rank == 1) {
    if (strcmp(argv[1], "abort") == 0) MPI_Abort(MPI_COMM_WORLD, 7);
    if (strcmp(argv[1], "kill") == 0) raise(SIGKILL);
    if (strcmp(argv[1], "leave") == 0) return 0;
    if (strcmp(argv[1], "err") == 0) MPI_Send(&token, -1, MPI_INT, 0, 0, MPI_COMM_WORLD);
  }
  if (rank > 0) MPI_Recv(&token, 1, MPI_INT, rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  ++token;
  if (rank + 1 < size) MPI_Send(&token, 1, MPI_INT, rank + 1, 0, MPI_COMM_WORLD);
  MPI_Finalize();
  return token != rank + 1;
}
"""


class Jobs(ToolTest):
    def test_exit_statuses(self):
        flags = shlex.split(os.environ.get("TEST_CFLAGS", ""))
        self.run_tool(PREFIX / "bin/mpicc", *flags, self.write("chain.c", PROGRAM), "-o", "chain")
        self.environment["ASAN_OPTIONS"] = "detect_leaks=0"
        self.run_tool("env", "-i", "./chain")
        self.mpiexec("-n", 5, "./chain", "pass", error_pattern="^$")
        self.mpiexec("-n", 3, "./chain", "abort", status=7, error_pattern="rank 1 aborted")
        self.mpiexec("-n", 3, "./chain", "kill", status=137, error_pattern="rank 1 was killed")
        self.mpiexec(
            "-n", 3, "./chain", "leave", status=1, error_pattern="rank 1 exited without calling MPI_Finalize"
        )
        self.mpiexec(
            "true", ":", "./chain", "pass", status=1, error_pattern="rank 0 exited without calling MPI_Init"
        )
        self.mpiexec("-n", 3, "./chain", "err", status=2, error_pattern="MPI_Send")
        self.mpiexec("-n", 3, "-initial-errhandler", "MPI_ERRORS_RETURN", "./chain", "err")


unittest.main()
