#!/usr/bin/env python3
"""How build systems, compilers and profilers see Weft."""

import re
import shutil
import unittest
from pathlib import Path

from harness import PREFIX, SANITIZED, ToolTest

PROGRAM = """
#include <mpi.h>
#include <stdio.h>
int main(int argc, char** argv) {
  int one = 1, ranks;
  MPI_Comm comm;
  MPI_Init(&argc, &argv);
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Allreduce(&one, &ranks, 1, MPI_INT, MPI_SUM, comm);
  MPI_Sendrecv_replace(&one, 1, MPI_INT, 0, 0, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
  MPI_Comm_free(&comm);
  printf("%d\\n", ranks);
  return MPI_Finalize();
}
"""
LIBRARIES = [
    path
    for name in ("libmpi.so.12", "libmpi_abi.so.1", "libmpi.so.40")
    if (path := PREFIX / "lib" / name).exists()
]


@unittest.skipIf(SANITIZED, "the library needs its sanitizer's flags")
class Relinking(ToolTest):
    def setUp(self):
        super().setUp()
        self.write("program.c", PROGRAM)
        self.environment["PATH"] = f"{PREFIX}/bin:{self.environment['PATH']}"
        self.environment["PKG_CONFIG_PATH"] = f"{PREFIX}/lib/pkgconfig"

    def assert_runs(self, program, needs):
        self.assertEqual(self.mpiexec("-n", 2, program), "2\n2\n")
        self.assertEqual(
            re.findall(r"NEEDED.*\[(libmpi.*)\]", self.run_tool("readelf", "-d", program)), needs
        )

    def test_pkg_config(self):
        self.run_tool("sh", "-c", "cc program.c $(pkg-config --cflags --libs weft) -o shared")
        self.assert_runs("./shared", ["libmpi.so.12"])
        self.run_tool(
            "sh", "-c", "cc -static program.c $(pkg-config --static --cflags --libs weft) -o static"
        )
        self.assert_runs("./static", [])

    @unittest.skipUnless(len(LIBRARIES) > 1, "Weft was built with one ABI")
    def test_pkg_config_for_the_standard_abi(self):
        self.write("program.cpp", PROGRAM + "#include <weft/mpi.hpp>\nstatic_assert(MPI_ABI_VERSION == 1);\n")
        self.run_tool("sh", "-c", "c++ -std=c++20 program.cpp $(pkg-config --cflags --libs weft-abi)")
        self.assert_runs("./a.out", ["libmpi_abi.so.1"])

    @unittest.skipUnless(shutil.which("meson"), "Meson is not installed")
    def test_meson(self):
        self.write("program.cpp", PROGRAM)
        targets = [
            f"executable('{language}', 'program.{language}', "
            f"dependencies: dependency('mpi', language: '{language}', method: 'config-tool'))\n"
            for language in ("c", "cpp")
        ]
        self.write("meson.build", "".join(["project('p', 'c', 'cpp')\n", *targets]))
        self.run_tool("meson", "setup", "directory")
        self.run_tool("meson", "compile", "-C", "directory")
        self.assert_runs("directory/c", ["libmpi.so.12"])
        self.assert_runs("directory/cpp", ["libmpi.so.12"])

    def test_the_wrapper_links_statically(self):
        self.run_tool("mpicc", "-static", "program.c")
        self.assert_runs("./a.out", [])

    @unittest.skipUnless(shutil.which("cmake"), "CMake is not installed")
    def test_cmake(self):
        self.write(
            "CMakeLists.txt",
            "cmake_minimum_required(VERSION 3.20)\nproject(p C)\n"
            "if(MPI_COMPILER_FLAGS)\nset(CMAKE_FIND_LIBRARY_SUFFIXES .a)\nendif()\n"
            "find_package(MPI REQUIRED)\n"
            "add_executable(program program.c)\ntarget_link_libraries(program MPI::MPI_C)\n",
        )
        static_options = ["-DMPI_COMPILER_FLAGS=-static", "-DCMAKE_EXE_LINKER_FLAGS=-static"]
        for directory, options, needs in (("shared", [], ["libmpi.so.12"]), ("static", static_options, [])):
            self.run_tool("cmake", "-B", directory, *options)
            self.run_tool("cmake", "--build", directory)
            self.assert_runs(f"{directory}/program", needs)

    @unittest.skipUnless(Path("/usr/share/aclocal/ax_mpi.m4").exists(), "autoconf-archive is not installed")
    def test_autoconf(self):
        self.write(
            "configure.ac",
            "AC_INIT([p], [1])\nAC_PROG_CC\nAX_MPI([], [AC_MSG_ERROR([no MPI])])\n"
            "$MPICC $LDFLAGS program.c $MPILIBS\nAC_OUTPUT\n",
        )
        self.run_tool("sh", "-c", "aclocal && autoconf")
        for flags, needs in (("", ["libmpi.so.12"]), ("-static", [])):
            self.run_tool("./configure", f"LDFLAGS={flags}")
            self.assert_runs("./a.out", needs)

    def test_headers_are_free_of_warnings(self):
        for header in PREFIX.glob("include/**/mpi.h"):
            for language, standard in (("c", "c99"), ("c", "c2x"), ("c++", "c++11"), ("c++", "c++20")):
                strict = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wundef", "-Werror", "-fsyntax-only"]
                self.run_tool(
                    "gcc", f"-std={standard}", *strict, f"-I{header.parent}", "-x", language, "program.c"
                )

    def test_only_mpi_names_are_exported_each_with_its_pmpi_name(self):
        for library in LIBRARIES:
            lines = self.run_tool("nm", "-D", "--defined-only", library).splitlines()
            # The linker cannot bind the stubs of unsupported extensions.
            symbols = [line.split()[1:] for line in lines if not line.endswith("WEFT_UNSUPPORTED")]
            self.assertEqual(
                [name for _, name in symbols if not re.match("P?MPI[XR]?_|OMPI_C_|ompi_|mpi_fortran_", name)],
                [],
            )
            weak = {name for kind, name in symbols if kind == "W"}
            self.assertEqual(
                {f"P{name}" for name in weak}, {name for _, name in symbols if name.startswith("P")}
            )
            self.assertEqual([name for kind, name in symbols if kind == "T" and name.startswith("MPI_")], [])

    def test_a_profiler_sees_each_call_once_and_none_of_wefts_own(self):
        wrappers = ["#include <mpi.h>\n#include <stdio.h>"]
        for name, parameters in re.findall(
            r"^int (MPI_\w+)\((.*)\);", (PREFIX / "include/mpi.h").read_text(), re.M
        ):
            arguments = ", ".join(re.findall(r"(\w+)(?:\[\d*\])*(?:,|$)", parameters.removeprefix("void")))
            wrappers.append(f'int {name}({parameters}) {{ puts("{name}"); return P{name}({arguments}); }}')
        self.assertGreater(len(wrappers), 600)
        self.write("profiler.c", "\n".join(wrappers))
        self.run_tool("mpicc", "-c", "profiler.c")
        expected = sorted(re.findall(r"(MPI_\w+)\(", PROGRAM) * 2 + ["2", "2"])
        for flags in ([], ["-static"]):
            self.run_tool("mpicc", *flags, "program.c", "profiler.o")
            self.assertEqual(self.lines("-n", 2, "./a.out"), expected)


unittest.main()
