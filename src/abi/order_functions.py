#!/usr/bin/env python3
"""order_functions.py PREFIX: prints function_order.ld for the Weft in PREFIX, from short jobs in Valgrind."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

# With an argument, it also makes the calls with which most programs begin.
PROGRAM = """
#include <mpi.h>
int main(int argc, char** argv) {
  int rank, size, provided, sent[16] = {0}, received[16];
  MPI_Comm world = MPI_COMM_WORLD;
  if (argc > 1) MPI_Init(&argc, &argv);
  else MPI_Init_thread(&argc, &argv, MPI_THREAD_SINGLE, &provided);
  MPI_Comm_rank(world, &rank);
  MPI_Comm_size(world, &size);
  if (argc > 1) {
    double time = MPI_Wtime();
    MPI_Bcast(sent, 1, MPI_INT, 0, world);
    MPI_Barrier(world);
    MPI_Allreduce(MPI_IN_PLACE, &time, 1, MPI_DOUBLE, MPI_SUM, world);
    MPI_Allgather(sent, 1, MPI_INT, received, 1, MPI_INT, world);
    MPI_Alltoall(sent, 1, MPI_INT, received, 1, MPI_INT, world);
  }
  return MPI_Finalize();
}
"""
HEADER = """\
/* The functions that nearly every job runs, in adjacent pages. The kernel maps 64 KiB of a library for each
   page fault, so a process would otherwise map most of it. `make function-order` writes this file. An
   outdated list loses only some of that benefit. */
SECTIONS { .text : {
  *crtbegin*.o(.text) *(.text.startup .text.startup.*)"""
# The rest follows in the same output section, since Valgrind rejects a second one.
FOOTER = """\
  *(.text.unlikely .text.unlikely.*) *(.text .text.*)
} } INSERT BEFORE .fini;"""


def trace_functions(prefix: Path, directory: Path, rank_count: int, *arguments: str) -> set[str]:
    """Returns the symbols of the functions in libmpi that any rank ran."""
    valgrind = ["valgrind", "-q", "--tool=callgrind", "--demangle=no", "--compress-strings=no"]
    launcher = [str(prefix / "bin/mpiexec"), "-n", str(rank_count)]
    subprocess.run([*launcher, *valgrind, "./program", *arguments], cwd=directory, check=True)
    symbols = set()
    for profile in directory.glob("callgrind.out.*"):
        is_in_library = False
        for line in profile.read_text().splitlines():
            if line.startswith("ob="):
                is_in_library = "/libmpi.so" in line
            elif is_in_library and (match := re.match(r"fn=([A-Za-z_][\w.]*)", line)):
                symbols.add(match[1])
        profile.unlink()
    return symbols


def find_sections(prefix: Path, symbols: set[str]) -> list[str]:
    """The static library still has the sections, which may be named after an alias of the symbol."""
    table = subprocess.check_output(["objdump", "-t", prefix / "lib/libmpi.a"], text=True)
    entries = re.findall(r" F (\.text\.(?!startup)\S+)\t.* (\S+)$", table, re.MULTILINE)
    return sorted({section for section, symbol in entries if symbol in symbols})


def main() -> None:
    prefix = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        (directory / "program.c").write_text(PROGRAM)
        subprocess.run([prefix / "bin/mpicc", "program.c", "-o", "program"], cwd=directory, check=True)
        required = trace_functions(prefix, directory, 2)
        common = trace_functions(prefix, directory, 2, "calls") | trace_functions(
            prefix, directory, 16, "calls"
        )
    if not required:
        sys.exit(f"Valgrind found no symbols in {prefix}/lib/libmpi.so")
    print(HEADER)
    for section in find_sections(prefix, required) + find_sections(prefix, common - required):
        print(f"  *({section})")
    print(FOOTER)


if __name__ == "__main__":
    main()
