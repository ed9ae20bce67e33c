#!/usr/bin/env python3
"""Calls every function of mpi.h with one bad argument at a time, and plausible values for the others.

A bad handle must give an error of its kind's class. No argument may crash the call or corrupt the library."""

import os
import re
import shlex
import unittest

from harness import PREFIX, ToolTest

# A handle's type: a valid one, and the class of the error for one that is not
HANDLES = {
    "MPI_Comm": ("comm", "COMM"),
    "MPI_Datatype": ("type", "TYPE"),
    "MPI_Group": ("group", "GROUP"),
    "MPI_Op": ("MPI_SUM", "OP"),
    "MPI_Info": ("info", "INFO"),
    "MPI_Win": ("win", "WIN"),
    "MPI_File": ("file", "FILE"),
    "MPI_Session": ("session", "SESSION"),
    "MPI_Request": ("request", "REQUEST"),
    "MPI_Errhandler": ("MPI_ERRORS_RETURN", "ERRHANDLER"),
}
NUMBERS = ("int", "MPI_Count", "MPI_Aint", "MPI_Offset")
POSITIVE = re.compile("count|blocklength|size|ndims|partitions|disp_unit")
NEVER_BLOCKS = {"source": "MPI_PROC_NULL", "dest": "MPI_PROC_NULL"}

# These end the process, wait for another, take any value, or report errors without a handler.
EXCLUDED = re.compile(
    "MPI_(Abort|Finalize$|Pcontrol|Free_mem|Comm_(spawn|accept|connect|join)|T_)|_call_errhandler|_enqueue|_Stream_"
    "|_(c2f|f2c|toint|fromint)$"
)

PROGRAM = r"""
#include <limits.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static MPI_Comm comm;
static MPI_Datatype type = MPI_INT;
static MPI_Group group;
static MPI_Info info;
static MPI_Win win;
static MPI_File file;
static MPI_Session session;
static MPI_Request request;
static long zeros[40][1200];

static int callback(void) { return MPI_SUCCESS; }

static int call(int number, int* expected, const char** text);

// Each call is made by a child, so that none changes the state for the next one.
int main(void) {
  int next = 0, expected, actual;
  const char* text;
  MPI_Init(NULL, NULL);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  MPI_Cart_create(MPI_COMM_WORLD, 1, (int[]){1}, (int[]){0}, 0, &comm);
  MPI_Comm_group(comm, &group);
  MPI_Info_create(&info);
  MPI_Win_create(zeros[39], 800, 1, info, comm, &win);
  MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
  MPI_Win_fence(0, win);
  MPI_File_open(comm, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, info, &file);
  MPI_Session_init(info, MPI_ERRORS_RETURN, &session);
  MPI_Psend_init(zeros[39], 1, 1, MPI_INT, MPI_PROC_NULL, 0, comm, info, &request);
  for (; next < CALLS; ++next) {
    if (fork() == 0) {
      alarm(10);
      MPI_Error_class(call(next, &expected, &text), &actual);
      if (expected != MPI_SUCCESS && actual != expected)
        printf("%s gave class %d\n", text, actual), fflush(stdout);
      _exit(MPI_Comm_size(MPI_COMM_WORLD, &actual) != MPI_SUCCESS || actual != 1);
    }
    wait(&actual);
    if (actual != 0) printf("call %d ended with status %d\n", next, actual), fflush(stdout);
  }
  _exit(0);
}
"""


def get_valid_value(c_type, name, position):
    if c_type in HANDLES:
        return HANDLES[c_type][0]
    if c_type in NUMBERS:
        return NEVER_BLOCKS.get(name, "1" if POSITIVE.search(name) else "0")
    if "_function" in c_type:
        return "(void*)callback"
    return '"native"' if c_type == "const char*" else f"(void*)zeros[{position}]"


def get_invalid_values(c_type, name):
    """Returns each with the expected error class, or SUCCESS if any outcome but a crash is acceptable."""
    if c_type in HANDLES:
        other_kind = "group" if c_type != "MPI_Group" else "comm"
        return [(f"({c_type})(long)(unsigned){other_kind}", f"ERR_{HANDLES[c_type][1]}")]
    if c_type in NUMBERS:
        return [("-7", "SUCCESS")]
    return [("NULL", "SUCCESS")] if name != "extra_state" else []


def generate_calls():
    header = (PREFIX / "include/mpi.h").read_text()
    for function, text in re.findall(r"^int (MPIX?_\w+)\((.+)\);", header, re.MULTILINE):
        if EXCLUDED.search(function) or text == "void" or function.endswith("_c"):
            continue
        parameters = []
        for parameter in text.split(", "):
            c_type, name, array = re.fullmatch(r"(.*?) ?(\w+)((?:\[\d*\])*)", parameter).groups()
            parameters.append((c_type.replace(" *", "*") + ("*" if array else ""), name))
        valid = [get_valid_value(*parameter, position) for position, parameter in enumerate(parameters)]
        for position, parameter in enumerate(parameters):
            for value, error_class in get_invalid_values(*parameter):
                yield (
                    f"{function}({', '.join([*valid[:position], value, *valid[position + 1 :]])})",
                    error_class,
                )


class BadArguments(ToolTest):
    maxDiff = None

    def test_every_function(self):
        cases = list(generate_calls())
        self.assertGreater(len(cases), 1500)
        body = "".join(
            f"case {number}: *expected = MPI_{error_class}; *text = S({call}); return {call};\n"
            for number, (call, error_class) in enumerate(cases)
        )
        source = f"#define S(...) #__VA_ARGS__\n#define CALLS {len(cases)}\n{PROGRAM}\n"
        source += f"int call(int number, int* expected, const char** text) {{ switch (number) {{\n{body}}} }}"
        flags = [flag for flag in shlex.split(os.environ.get("TEST_CFLAGS", "")) if "sanitize" in flag]
        self.run_tool(PREFIX / "bin/mpicc", "-w", *flags, self.write("calls.c", source))
        output = self.run_tool("./a.out")
        self.assertEqual(
            re.sub(r"call (\d+)", lambda number: cases[int(number[1])][0], output).splitlines(), []
        )


unittest.main()
