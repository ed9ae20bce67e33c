#!/usr/bin/env python3
"""Lines that ranks print without flushing reach a redirected output, however the job ends."""

import os
import shlex
import shutil
import unittest

from harness import PREFIX, SANITIZED, ToolTest

# Every rank prints a line, and then the last rank fails in the way that argv[1] names.
C_PROGRAM = r"""
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
int main(int argc, char** argv) {
  static char buffer[4096];
  int rank, size;
  if (strcmp(argv[1], "own-buffer") == 0) setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
  puts("before MPI_Init");
  if (strcmp(argv[1], "early") == 0) raise(SIGKILL);
  if (strcmp(argv[1], "flushed") == 0) fflush(stdout);
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  puts(isatty(STDOUT_FILENO) ? "terminal" : "line");
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank < size - 1) pause();
  if (strcmp(argv[1], "abort") == 0) MPI_Abort(MPI_COMM_WORLD, 3);
  if (strcmp(argv[1], "error") == 0) MPI_Send(&rank, -1, MPI_INT, 0, 0, MPI_COMM_WORLD);
  if (strcmp(argv[1], "exit") == 0) _exit(4);
  return raise(SIGKILL);
}
"""

FORTRAN_PROGRAM = """
use mpi
integer :: rank, error
call MPI_Init(error)
call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
print '(a)', 'line'
call MPI_Barrier(MPI_COMM_WORLD, error)
if (rank == 1) call MPI_Abort(MPI_COMM_WORLD, 3, error)
call MPI_Barrier(MPI_COMM_WORLD, error)
end
"""
OUTPUT = "before MPI_Init\nline\n"


class CrashOutput(ToolTest):
    def build(self, wrapper, name, source, flags=()):
        self.run_tool(PREFIX / "bin" / wrapper, *flags, self.write(name, source), "-o", "program")

    def test_c(self):
        self.build("mpicc", "program.c", C_PROGRAM, shlex.split(os.environ.get("TEST_CFLAGS", "")))
        expected = sorted(OUTPUT.splitlines() * 3)
        for failure, status in (("abort", 3), ("error", 2), ("exit", 4), ("kill", 137)):
            with self.subTest(failure=failure):
                self.assertEqual(self.lines("-n", 3, "./program", failure, status=status), expected)
        with self.subTest("a file for each rank"):
            self.mpiexec("-outfile-pattern", "out.%r", "-n", 2, "./program", "kill", status=137)
            self.assertEqual((self.scratch / "out.0").read_text(), OUTPUT)
        with self.subTest("before MPI_Init"):
            self.assertEqual(self.mpiexec("./program", "early", status=137), "before MPI_Init\n")
        with self.subTest("no launcher"):
            for failure in ("kill", "flushed"):
                self.assertEqual(self.run_tool("./program", failure, status=-9), OUTPUT)
        with self.subTest("the program's own buffering is kept"):
            self.assertEqual(self.mpiexec("./program", "own-buffer", status=137), "")
        if shutil.which("mpiexec.hydra"):
            with self.subTest("Hydra"):
                options = ["-launcher", "fork", "-iface", "lo", "-hosts", "127.0.0.2", "-n", 3]
                stdin = self.start("sleep", "infinity").stdout
                lines = self.lines(*options, "./program", "abort", status=3, source=stdin)
                # Hydra adds a banner if it sees a rank killed before it has handled the abort.
                self.assertEqual([line for line in lines if line and not line.startswith("=")], expected)

    @unittest.skipIf(SANITIZED, "the library needs its sanitizer's flags")
    @unittest.skipUnless((PREFIX / "bin/mpifort").exists(), "Weft was built without Fortran")
    def test_fortran(self):
        self.build("mpifort", "program.f90", FORTRAN_PROGRAM)
        self.mpiexec("-outfile-pattern", "out", "-n", 2, "./program", status=3)
        self.assertEqual((self.scratch / "out").read_text(), "line\n" * 2)


unittest.main()
