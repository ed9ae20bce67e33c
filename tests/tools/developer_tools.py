#!/usr/bin/env python3
"""Valgrind, heaptrack and gdb, on a program that finds another MPI by DT_RPATH and is redirected to Weft."""

import shutil
import unittest

from harness import PREFIX, SANITIZED, ToolTest

PROGRAM = r"""
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
int main(int argc, char** argv) {
  int size = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  printf("size %d\n", size);
  fflush(stdout);
  if (argc > 1) free(argv);
  return MPI_Finalize();
}
"""
OTHER_MPI = "int MPI_Init() { return 1; } int MPI_Comm_size() { return 1; } int MPI_Finalize() { return 1; }"
STATIC_TLS = "__thread char block[9000]; char* get_block(void) { return block; }"
VALGRIND = ["valgrind", "-q", "--leak-check=full", "--error-exitcode=9"]


def requires(tool):
    return unittest.skipUnless(shutil.which(tool), f"{tool} is not installed")


@unittest.skipIf(SANITIZED, "the library needs its sanitizer's flags")
class DeveloperTools(ToolTest):
    def build_library(self, name, source):
        source_path = self.write("library.c", source)
        self.run_tool("cc", "-shared", "-fPIC", "-ftls-model=initial-exec", source_path, "-o", name)
        return f"-l:{name}"

    def build_program(self, *libraries):
        flags = [
            "-w",
            f"-I{PREFIX}/include",
            "-L.",
            f"-Wl,--no-as-needed,--disable-new-dtags,-rpath,{self.scratch}",
        ]
        other_mpi = self.build_library("libmpi.so.12", OTHER_MPI)
        self.run_tool("cc", *flags, self.write("program.c", PROGRAM), other_mpi, *libraries, "-o", "program")
        return "./program"

    @requires("valgrind")
    def test_valgrind_reports_nothing_in_a_correct_program(self):
        self.assertEqual(
            (self.mpiexec("-n", 1, *VALGRIND, self.build_program()), self.errors), ("size 1\n", "")
        )

    @requires("valgrind")
    def test_valgrind_finds_an_error_in_a_program_that_is_restarted(self):
        program = self.build_program(self.build_library("libtls.so", STATIC_TLS))
        self.assertEqual(self.mpiexec("-n", 1, *VALGRIND, program, "free", status=9), "size 1\n")
        self.assertEqual(self.errors.count("Invalid free"), 1, self.errors)

    @requires("heaptrack")
    def test_heaptrack(self):
        output = self.mpiexec(
            "-n", 1, "heaptrack", self.build_program(), error_pattern=r"allocations:\s+[1-9]"
        )
        self.assertIn("size 1\n", output)

    @requires("gdb")
    def test_gdb_stops_in_weft(self):
        commands = ["set breakpoint pending on", "break PMPI_Comm_size", "run", "info symbol $pc", "continue"]
        options = [word for command in commands for word in ("-ex", command)]
        output = self.mpiexec("-n", 1, "gdb", "-nx", "-batch", *options, self.build_program())
        self.assertRegex(output, f"(?s)Comm_size.* of {PREFIX}/lib/libmpi.so.12.*size 1\n.*exited normally")


unittest.main()
