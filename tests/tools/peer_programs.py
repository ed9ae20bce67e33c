#!/usr/bin/env python3
"""Programs that are built for a peer, and use what Weft's own header does not declare."""

import os
import shlex
import sys
import unittest
from pathlib import Path

from harness import PEERS, PREFIX, SANITIZED, SOURCE, SYSTEM, TIMEOUT, ToolTest

# The include directory, the C library and the C++ library of each peer
MPICH = (
    Path("/usr/include") / SYSTEM.name / "mpich",
    SYSTEM / "libmpich.so.12",
    SYSTEM / "libmpichcxx.so.12",
)
OPEN_MPI = (SYSTEM / "openmpi/include", SYSTEM / "libmpi.so.40", SYSTEM / "libmpi_cxx.so.40")
OTHER_PEERS = [(peer / "include", peer / "lib/libmpi.so.12", peer / "lib/libmpicxx.so.12") for peer in PEERS]

# Prints the function in each slot of a library's virtual tables.
VIRTUAL_TABLES = """
import ctypes, subprocess, sys
library, find_symbol = ctypes.CDLL(sys.argv[1]), ctypes.CDLL(None).dladdr
for line in subprocess.check_output(["nm", "-DP", "--defined-only", sys.argv[1]], text=True).splitlines():
    if line.startswith("_ZTVN3MPI"):
        name, _, _, size = line.split()
        for address in (ctypes.c_void_p * (int(size, 16) // 8)).in_dll(library, name)[2:]:
            info = (ctypes.c_char_p * 4)()
            find_symbol(ctypes.c_void_p(address), info)
            print(name, (info[2] or b"none").decode())
"""

EXTENSION_USER = r"""
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
int MPIX_Threadcomm_start(MPI_Comm comm);
void mpix_threadcomm_start_(int* comm, int* ierror);
int main(int argc, char** argv) {
  int error_class = 0;
  MPI_Init(NULL, NULL);
  if (argv[1][0] == 'f') mpix_threadcomm_start_(NULL, NULL);
  if (argv[1][0] == 'r') MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  if (argv[1][0] != 'n') MPI_Error_class(MPIX_Threadcomm_start(MPI_COMM_WORLD), &error_class);
  void* probed = dlsym(RTLD_DEFAULT, "MPIX_Threadcomm_start");
  printf("%d %d\n", error_class == MPI_ERR_UNSUPPORTED_OPERATION, probed != NULL);
  return MPI_Finalize();
}
"""


@unittest.skipIf(SANITIZED, "the library needs its sanitizer's flags")
class PeerPrograms(ToolTest):
    def select_installed(self, *peers):
        installed = [
            peer
            for peer in peers
            if all(path.exists() for path in (peer[0] / "mpi.h", *peer[1:], PREFIX / "lib" / peer[2].name))
        ]
        if not installed:
            self.skipTest("no peer with a C++ library is installed")
        return installed

    def test_cxx_classes(self):
        # Open MPI's header gives a program its own virtual tables, which replace the library's.
        hide_tables = "-Wl,--version-script=" + str(self.write("tables.map", "{ local: _ZTV*; };"))
        cmocka = shlex.split(os.environ.get("TEST_LIBS", "-lcmocka"))
        for peer in self.select_installed(MPICH, OPEN_MPI, *OTHER_PEERS):
            include, *libraries = peer
            self.run_tool("g++", "-w", "-c", f"-I{include}", SOURCE / "tests/tools/mpi2_classes.cc")
            link = [
                "-Wl,--allow-shlib-undefined",
                f"-Wl,-z,now,--disable-new-dtags,-rpath,{libraries[0].parent}",
            ]
            for flags in ([], [hide_tables]) if peer is OPEN_MPI else ([],):
                with self.subTest(peer=str(include), flags=flags):
                    self.run_tool("g++", "mpi2_classes.o", *link, *flags, *libraries, *cmocka)
                    self.mpiexec("-n", 2, "./a.out", error_pattern=r"PASSED +\] 10 test")

    def get_virtual_tables(self, library):
        text = self.run_tool("c++filt", stdin=self.run_tool(sys.executable, "-c", VIRTUAL_TABLES, library))
        # None of these changes how an argument is passed.
        text = text.replace(" const", "").replace("&", "*").replace("long long", "long")
        text = text.replace("MPI::Datatype,", "MPI::Datatype*,")
        return sorted(text.splitlines(), key=lambda line: line.split()[2])

    def test_virtual_tables_have_the_peers_order_and_signatures(self):
        for _, _, library in self.select_installed(MPICH, OPEN_MPI):
            expected = self.get_virtual_tables(library)
            self.assertGreater(len(expected), 400)
            self.assertEqual(self.get_virtual_tables(PREFIX / "lib" / library.name), expected)

    def test_an_unsupported_extension_fails_only_when_it_is_called(self):
        definitions = "int MPIX_Threadcomm_start() { return 0; } void mpix_threadcomm_start_() {}"
        empty_library = ["cc", "-shared", "-fPIC", "-o", "libextension.so"]
        message = "Weft: .*MPIX_Threadcomm_start.*Weft does not have this extension"
        for include, library, _ in self.select_installed(MPICH):
            # Debian's MPICH lacks the extension too, so a library defines it at link time only.
            self.run_tool(*empty_library, self.write("extension.c", definitions))
            link = ["./libextension.so", library, "-Wl,-z,now"]
            self.run_tool("cc", "-D_GNU_SOURCE", f"-I{include}", self.write("user.c", EXTENSION_USER), *link)
            self.run_tool(*empty_library, self.write("extension.c", ""))
            self.assertEqual(self.mpiexec("./a.out", "never"), "0 0\n")
            self.assertEqual(self.mpiexec("./a.out", "return"), "1 0\n")
            for mode in ("abort", "fortran"):
                process = self.start(PREFIX / "bin/mpiexec", "./a.out", mode)
                self.assertRegex(process.communicate(timeout=TIMEOUT)[1], message)
                self.assertNotEqual(process.returncode, 0)

    def test_the_linker_does_not_find_an_unsupported_extension(self):
        source = self.write(
            "probe.c", "int MPIX_Threadcomm_start(); int main(void) { return MPIX_Threadcomm_start(); }"
        )
        self.run_tool(
            PREFIX / "bin/mpicc", source, status=1, error_pattern="undefined.*MPIX_Threadcomm_start"
        )


unittest.main()
