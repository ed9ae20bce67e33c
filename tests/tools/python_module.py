#!/usr/bin/env python3
"""Runs python_ranks.py in each interpreter that has mpi4py: the system's, and those in WEFT_TEST_PYTHONS."""

import os
import subprocess
import sys
import unittest

from harness import PREFIX, SANITIZED, SOURCE, ToolTest

FIND_MPI4PY = "import importlib.util as u, sys; sys.exit(not u.find_spec('mpi4py'))"


def find_interpreters():
    paths = ["/usr/bin/python3", *os.environ.get("WEFT_TEST_PYTHONS", "").split(":")]
    return [
        path
        for path in filter(os.path.exists, paths)
        if subprocess.run([path, "-c", FIND_MPI4PY], check=False).returncode == 0
    ]


@unittest.skipIf(SANITIZED, "the library needs its sanitizer's flags")
@unittest.skipUnless(
    (PREFIX / "lib/libmpi.so.40").exists(), "mpi4py may be built for another ABI than MPICH's"
)
class PythonModule(ToolTest):
    def test_datatypes_cross_in_each_interpreter(self):
        interpreters = find_interpreters()
        if not interpreters:
            self.skipTest("mpi4py is not installed")
        self.environment["PYTHONPATH"] = str(PREFIX / "share/weft/python")
        for interpreter in interpreters:
            with self.subTest(interpreter=interpreter):
                script = SOURCE / "tests/tools/python_ranks.py"
                self.mpiexec("-n", 2, interpreter, "-B", script, error_pattern=r"Ran \d+ tests")

    def test_import_fails_clearly_without_weft(self):
        # The stub stands for an mpi4py whose extension module is linked to another MPI.
        self.write("mpi4py/__init__.py", "import _ctypes as MPI; MPI.__file__ = 'libm.so.6'")
        self.environment["PYTHONPATH"] = str(PREFIX / "share/weft/python")
        command = [sys.executable, "-B", "-c", "import weft_mpi4py"]
        self.run_tool(*command, status=1, error_pattern="ImportError: mpi4py is not running on Weft")


unittest.main()
