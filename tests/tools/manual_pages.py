#!/usr/bin/env python3
"""Checks the installed manual pages against the libraries and mpi.h, with man and groff."""

import re
import shutil
import unittest
from pathlib import Path

from harness import PREFIX, SOURCE, ToolTest

MANUAL = PREFIX / "share/man"
PAGES = sorted(path for path in MANUAL.glob("man3/*.3") if not path.read_text().startswith(".so "))


@unittest.skipUnless(shutil.which("man") and shutil.which("groff"), "man or groff is not installed")
class ManualPages(ToolTest):
    def render(self, *pages):
        return self.run_tool("groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rcR=1", *pages)

    def test_man_finds_the_page_of_every_exported_function(self):
        libraries = [PREFIX / "lib" / name for name in ("libmpi.so.12", "libmpi_abi.so.1", "libmpi.so.40")]
        symbols = self.run_tool("nm", "--dynamic", "--defined-only", *filter(Path.exists, libraries))
        unsupported_names = (SOURCE / "src/abi/unsupported.txt").read_text().split()
        names = sorted(set(re.findall(r" T P(MPIX?_\w*[a-z]\w*)", symbols)) - set(unsupported_names))
        self.assertGreater(len(names), 650)
        paths = self.run_tool("man", "-M", MANUAL, "--where", "3", *names).splitlines()
        for name, path in zip(names, paths, strict=True):
            self.assertRegex(Path(path).read_text(), rf"\.SH NAME\n.*\b{name}\b")

    def test_groff_has_no_warning_and_lines_fit_the_terminal(self):
        text = self.render(*PAGES)
        self.assertEqual(self.errors, "")
        self.assertEqual([line for line in text.splitlines() if len(line) > 80 or "`" in line], [])
        for title in ("NAME", "SYNOPSIS", "DESCRIPTION", "ERRORS", "SEE ALSO"):
            self.assertEqual(text.count(f"\n{title}\n"), len(PAGES))

    def test_every_name_in_a_page_is_declared(self):
        headers = list(PREFIX.glob("include/**/mpi.h"))
        if len(headers) < 3:
            self.skipTest("Weft was built with one ABI")
        declared = set(re.findall(r"MPIX?_\w+", "".join(path.read_text() for path in headers)))
        bold_names = {
            name for page in PAGES for name in re.findall(r"(?:\\fB|\.B )(MPIX?_\w+)", page.read_text())
        }
        # A name that ends in an underscore is a prefix, and only the module mpi_f08 declares MPI_VAL.
        self.assertEqual({name for name in bold_names - declared if not name.endswith("_")}, {"MPI_VAL"})

    def test_a_page_has_each_language_and_section(self):
        text = " ".join(self.run_tool("man", "-M", MANUAL, "MPI_Irecv_c").split())
        for expected in (
            "MPI_Recv_init_c - receive a message",
            "int MPI_Irecv_c(void *buf, MPI_Count count, MPI_Datatype datatype, int source,",
            "type(MPI_Request), intent(out) :: request",
            "status(MPI_STATUS_SIZE)",
            "count The capacity of buf, in elements.",
            "invokes the error handler of comm.",
            "MPI_ERR_RANK source is out of range.",
            "MPI_ERR_TRUNCATE The message is longer than the buffer.",
            "MPI_Get_count(3)",
        ):
            self.assertIn(expected, text)


unittest.main()
