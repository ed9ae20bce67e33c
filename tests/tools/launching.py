#!/usr/bin/env python3
"""MPI programs behind wrappers, under a debugger, spawned with info keys, and on other launchers' hosts."""

import os
import re
import shutil
import sys
import unittest
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "cluster"))

from cluster import BUILD_DIRECTORY, compile_program, get_interface_variables
from harness import MPIEXEC, SOURCE, TIMEOUT, ToolTest, is_alive

PROBE = Path(BUILD_DIRECTORY.name) / "launch_probe"
CLOSING_WRAPPER = [sys.executable, "-c", "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:]))"]
HYDRA = ["-launcher", "fork", "-iface", "lo"]


def setUpModule():
    compile_program(SOURCE / "tests/tools/launch_probe.c", PROBE)


def get_positions(*local_sizes):
    return [f"{rank} of {len(local_sizes)} with {size}" for rank, size in enumerate(local_sizes)]


class Wrappers(ToolTest):
    def test_closed_descriptors(self):
        self.assertEqual(
            self.lines("-n", 3, *CLOSING_WRAPPER, *CLOSING_WRAPPER, PROBE), get_positions(3, 3, 3)
        )
        self.assertEqual(self.lines(PROBE, ":", *CLOSING_WRAPPER, PROBE), get_positions(2, 2))

    def test_reused_descriptor_numbers(self):
        script = 'eval "exec $PMI_FD>first $WEFT_NODE_FD>second"; exec "$0"'
        self.assertEqual(self.lines("-n", 2, "bash", "-c", script, PROBE), get_positions(2, 2))
        self.assertEqual([(self.scratch / name).read_text() for name in ("first", "second")], ["", ""])

    def test_a_child_cannot_replace_an_initialized_rank(self):
        output = self.lines(PROBE, "run", PROBE, error_pattern="another process has initialized it")
        self.assertEqual(output, ["0 of 1 with 1", "failed"])

    def test_a_child_without_the_pmi_variables_is_a_separate_job(self):
        output = self.lines("-n", 2, PROBE, "run", f"env -u PMI_FD -u PMI_RANK -u PMI_SIZE {PROBE}")
        self.assertEqual(output, ["0 of 1 with 1"] * 2 + get_positions(2, 2) + ["succeeded"] * 2)


class Spawn(ToolTest):
    def spawn(self, command, *info):
        self.environment["SPAWN_COMMAND"] = command
        return self.lines("-n", 2, PROBE, "spawn", *info)

    def test_environment_and_hosts(self):
        output = self.spawn(
            'echo "$A|$B"; exec "$0"', "env", "A=1 2\nB=x=y", "host", "localhost", "unknown", "1"
        )
        self.assertEqual(output, ["1 2|x=y"] * 2 + ["spawned"] * 2)

    def test_binding(self):
        cpu = min(os.sched_getaffinity(0))
        output = self.spawn('grep Cpus_allowed_list /proc/self/status; exec "$0"', "bind_to", f"user:{cpu}")
        self.assertEqual(output, [f"Cpus_allowed_list:\t{cpu}"] * 2 + ["spawned"] * 2)

    def test_programs_without_mpi(self):
        self.assertEqual(
            self.spawn("echo child", "ompi_non_mpi", "true"), ["child"] * 2 + ["no intercommunicator"] * 2
        )

    def test_keys_that_cannot_be_honored(self):
        for key, value, cause in (("hosts", "elsewhere", "the host elsewhere"), ("map_by", "moon", "map_by")):
            self.assertIn(cause, " ".join(self.spawn("echo child", key, value)))


@unittest.skipUnless(shutil.which("gdb"), "gdb is not installed")
class Debugger(ToolTest):
    # Uses only the addresses of symbols, since the debugging information may lack their types.
    PRINT_TABLE = (
        r'printf "state %d, size %d\n", *(int*)&MPIR_debug_state, *(int*)&MPIR_proctable_size',
        "set $table = *(char***)&MPIR_proctable",
        *(
            rf'printf "entry %s %s %d\n", $table[{at}], $table[{at + 1}], *(int*)($table + {at + 2})'
            for at in (0, 3)
        ),
    )

    def run_gdb(self, commands, *arguments):
        options = [word for command in commands for word in ("-ex", command)]
        gdb = self.start("gdb", "-batch", "-nx", "-iex", "set debuginfod enabled off", *options, *arguments)
        output, errors = gdb.communicate(timeout=TIMEOUT)
        if "Operation not permitted" in errors:
            self.skipTest("ptrace is forbidden")
        self.assertIn("state 1, size 2\n", output, errors)
        return output, re.findall(r"^entry (\S+) (\S+) (\d+)$", output, re.MULTILINE)

    def test_launch(self):
        self.environment["ASAN_OPTIONS"] = "detect_leaks=0"  # the leak checker cannot run under ptrace
        commands = [
            "break main",
            "run",
            "set var *(int*)&MPIR_being_debugged = 1",
            "break MPIR_Breakpoint",
            "continue",
        ]
        commands += [*self.PRINT_TABLE, "shell sleep 0.3; ls; touch released", "continue"]
        output, entries = self.run_gdb(commands, "--args", MPIEXEC, "-n", 2, PROBE, "run", "test -e released")
        self.assertEqual([entry[:2] for entry in entries], [(os.uname().nodename, str(PROBE))] * 2)
        self.assertEqual(output.count("succeeded\n"), 2, "a rank left MPI_Init before the debugger continued")

    def test_attach(self):
        job = self.start(MPIEXEC, "-n", 2, "/bin/sh", "-c", "echo $PMI_RANK $$; exec sleep 100")
        pids = [line.split()[1] for line in sorted(job.stdout.readline() for _ in range(2))]
        _, entries = self.run_gdb(self.PRINT_TABLE, "-p", job.pid)
        self.assertEqual(entries, [(os.uname().nodename, "/bin/sh", pid) for pid in pids])
        self.assertTrue(all(map(is_alive, pids)))


@unittest.skipUnless(shutil.which("mpiexec.hydra"), "Hydra is not installed")
class Hydra(ToolTest):
    def run_job(self, *arguments):
        self.environment |= get_interface_variables("lo")
        # Hydra may die of SIGPIPE if its input ends as the ranks do.
        return self.lines(*HYDRA, *arguments, source=self.start("sleep", "infinity").stdout)

    def test_ranks_of_a_repeated_host_share_memory(self):
        hosts = ["-hosts", "127.0.0.2,127.0.0.3"]
        self.assertEqual(
            self.run_job(*hosts, "-n", 4, "-rankmap", "0,1,0,0", PROBE), get_positions(3, 1, 3, 3)
        )

    @unittest.skipUnless(os.geteuid() == 0, "copying a descriptor may need the permission to trace")
    def test_closed_descriptors(self):
        self.assertEqual(self.run_job("-hosts", "127.0.0.2:2", *CLOSING_WRAPPER, PROBE), get_positions(2, 2))


unittest.main()
