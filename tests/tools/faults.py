#!/usr/bin/env python3
"""Erroneous jobs abort with a diagnosis; jobs that are only slow run to completion. KILLS sets how many
jobs lose a rank at a random moment."""

import os
import random
import shlex
import signal
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

from harness import TIMEOUT, MPIEXEC, PREFIX, SANITIZED, SOURCE, ToolTest

BUILD_DIRECTORY = tempfile.TemporaryDirectory()
SCENARIOS = Path(BUILD_DIRECTORY.name) / "scenarios"
SECOND_THREAD = Path(BUILD_DIRECTORY.name) / "second_thread"
THREAD_LEVELS = range(5)  # see second_thread.c
TRANSPORTS = ("auto", "fabric")


def setUpModule():
    flags = [*shlex.split(os.environ.get("TEST_CFLAGS", "")), "-D_GNU_SOURCE", "-pthread", "-lm"]
    for program in SCENARIOS, SECOND_THREAD:
        source = SOURCE / f"tests/faults/{program.name}.c"
        subprocess.run([PREFIX / "bin/mpicc", source, "-o", program, *flags], check=True)
    unittest.addModuleCleanup(BUILD_DIRECTORY.cleanup)


class ScenarioTest(ToolTest):
    def setUp(self):
        super().setUp()
        self.environment |= {f"FI_{provider}_IFACE": "lo" for provider in ("TCP", "NET", "SOCKETS")}

    def run_scenario(self, ranks, *scenario, **expected):
        return self.mpiexec("-n", ranks, SCENARIOS, *scenario, **expected)

    def run_concurrently(self, *jobs, program=SCENARIOS):
        """Returns the exit status and stderr of each job, a tuple (transport, ranks, *arguments)."""
        running = [
            self.start(MPIEXEC, "-genv", "WEFT_TRANSPORT", transport, "-n", ranks, program, *arguments)
            for transport, ranks, *arguments in jobs
        ]
        errors = [job.communicate(timeout=TIMEOUT)[1] for job in running]
        return [(job.returncode, text) for job, text in zip(running, errors, strict=True)]


class Deadlock(ScenarioTest):
    def test_a_report_says_what_each_group_of_ranks_waits_for(self):
        world = "on MPI_COMM_WORLD"
        reports = {
            ("auto", 1, "ring_deadlock"): [f"rank 0: MPI_Recv: receiving from rank 0 with tag 77 {world}"],
            ("auto", 9, "ring_deadlock"): [
                f"ranks 0-8: MPI_Recv: receiving from rank r+1 with tag 77 {world}"
            ],
            ("fabric", 2, "ring_deadlock"): [f"rank 1: MPI_Recv: receiving from rank 0 with tag 77 {world}"],
            ("auto", 2, "threads_deadlock"): [f"{world}; and in another thread MPI_Recv"],
            ("auto", 2, "threads_in_contexts_deadlock"): ["77 on first", "77 on second", "77 on third"],
            ("auto", 5, "mixed_deadlock"): [
                "rank 0: MPI_Ssend: sending to rank 1 with tag 5 on grid",
                f"ranks 1-2: MPI_Probe: receiving from any rank with tag 6 {world}",
                "rank 3: MPI_Waitall: receiving from rank 0 with any tag on grid; receiving from rank 1",
                "rank 4: MPI_Finalize",
            ],
        }
        for (status, errors), lines in zip(self.run_concurrently(*reports), reports.values(), strict=True):
            self.assertEqual(status, 1, errors)
            for line in ("Weft: deadlock", *lines):
                self.assertIn(line, errors)

    def test_a_slow_job_is_not_reported(self):
        jobs = [
            (transport, 2, scenario)
            for transport in TRANSPORTS
            for scenario in ("slow_rank", "threads_slow", "threads_in_contexts_slow", "stopped_rank")
        ]
        self.assertEqual(self.run_concurrently(*jobs), [(0, "")] * len(jobs))

    def test_a_timeout_prints_the_report(self):
        self.environment["WEFT_DEADLOCK"] = "wait"
        self.mpiexec(
            "--timeout",
            2,
            "-n",
            2,
            SCENARIOS,
            "ring_deadlock",
            status=124,
            error_pattern="timed out.*\n  rank 0: MPI_Recv",
        )

    def test_a_signal_prints_the_report_and_the_job_continues(self):
        errors = self.write("errors", "")
        job = self.start(
            MPIEXEC, "-n", 2, SCENARIOS, "wait_for_file", stderr=self.enterContext(errors.open("w"))
        )
        job.stdout.readline()
        deadline = time.monotonic() + TIMEOUT
        while (
            "rank 0: not blocked in MPI\n  rank 1: MPI_Recv: receiving from rank 0" not in errors.read_text()
        ):
            self.assertLess(time.monotonic(), deadline)
            job.send_signal(signal.SIGQUIT)
            time.sleep(0.2)
        self.write("resume", "")
        self.assertEqual(job.wait(timeout=TIMEOUT), 0)


@unittest.skipIf("-fsanitize=thread" in os.environ.get("TEST_CFLAGS", ""), "TSan runs a thread of its own")
class DeadlockWithSecondThread(ScenarioTest):
    def run_activities(self, *activities):
        """Runs each activity at every thread level, and at one level through libfabric."""
        jobs = [("auto", 2, level, activity) for activity in activities for level in THREAD_LEVELS]
        jobs += [("fabric", 2, index % len(THREAD_LEVELS), name) for index, name in enumerate(activities)]
        return dict(zip(jobs, self.run_concurrently(*jobs, program=SECOND_THREAD), strict=True))

    def test_a_thread_that_will_continue_prevents_the_report(self):
        results = self.run_activities(
            "sleep_outside_mpi",
            "compute",
            "wait_in_read",
            "wait_in_poll",
            "wait_on_condition_with_timeout",
            "wait_on_shared_semaphore",
            "wait_for_signal_handler",
            "join_sleeping_thread",
        )
        self.assertEqual({job: result for job, result in results.items() if result != (0, "")}, {})

    def test_an_idle_thread_does_not_prevent_the_report(self):
        for job, (status, errors) in self.run_activities("wait_on_condition", "join_idle_thread").items():
            self.assertEqual(status, 1, (job, errors))
            self.assertRegex(errors, "Weft: deadlock.*\n  rank 0: MPI_Recv: receiving from rank 1")

    def test_a_thread_that_inherits_a_name_like_those_of_weft_prevents_the_report(self):
        program = self.scratch / "weft-solver"
        program.symlink_to(SECOND_THREAD)
        self.mpiexec("-n", 2, program, 0, "sleep_outside_mpi", error_pattern="^$")


class Checks(ScenarioTest):
    def setUp(self):
        super().setUp()
        self.environment["WEFT_CHECK"] = "1"

    def test_signatures(self):
        for self.environment["WEFT_TRANSPORT"] in TRANSPORTS:
            message = self.run_scenario(2, "mismatched_signatures", error_pattern="^$")
            self.assertIn(
                "rank 0 sent 2 MPI_INT, 1 MPI_DOUBLE with tag 3, which this rank receives as 4 MPI_INT",
                message,
            )

    def test_collectives(self):
        for kind, descriptions in {
            "root": ("MPI_Bcast, root 0", "MPI_Bcast, root 1"),
            "size": ("MPI_Allgather, 4 bytes (1 MPI_INT)", "MPI_Allgather, 8 bytes (2 MPI_INT)"),
            "call": ("MPI_Bcast", "MPI_Barrier"),
            "operation": ("MPI_Iallreduce, MPI_SUM", "MPI_Iallreduce, MPI_MAX"),
        }.items():
            self.run_scenario(
                2, "mismatched_collective", kind, status=1, error_pattern="on MPI_COMM_WORLD does not match"
            )
            for rank, description in enumerate(descriptions):
                self.assertIn(f"rank {rank} calls {description}", self.errors)

    def test_leaked_handles(self):
        self.run_scenario(
            1,
            "leak_handles",
            error_pattern='rank 0 leaked these handles:\n  1 communicator: "leaked"\n  5 datatypes: 0x',
        )
        self.run_scenario(3, "all_to_all", 5, error_pattern="^$")


class Resources(ScenarioTest):
    @unittest.skipIf(SANITIZED, "sanitizers install signal handlers")
    def test_process_state_is_preserved(self):
        self.assertEqual(
            self.run_concurrently(*[(transport, 2, "preserve_process_state") for transport in TRANSPORTS]),
            [(0, "")] * 2,
        )

    @unittest.skipIf(SANITIZED, "sanitizers need memory and descriptors of their own")
    def test_resource_exhaustion_is_an_error(self):
        self.run_scenario(2, "out_of_memory", error_pattern="^$")
        self.run_scenario(
            2,
            "out_of_memory_midway",
            status=1,
            error_pattern="cannot continue in MPI_Allreduce: out of memory",
        )
        self.assertEqual(self.run_scenario(2, "out_of_descriptors").count("Too many open files"), 2)

    @unittest.skipIf(SANITIZED, "sanitizers quarantine freed memory")
    def test_flow_control_bounds_the_unexpected_queue(self):
        self.run_scenario(2, "flood", error_pattern="^$")

    @unittest.skipIf(SANITIZED, "too slow under a sanitizer")
    def test_many_more_ranks_than_cores(self):
        self.run_scenario(256, "all_to_all", 1, error_pattern="^$")

    def test_a_node_needs_no_network_host_name_or_dev_shm(self):
        unshare = ["unshare", "--net", "--mount", "--uts"]
        if subprocess.run([*unshare, "true"], capture_output=True).returncode != 0:
            self.skipTest("creating namespaces needs root")
        script = 'mount -t tmpfs -o ro none /dev/shm && echo >/proc/sys/kernel/hostname; exec "$@"'
        self.run_tool(*unshare, "sh", "-c", script, "sh", MPIEXEC, "-n", 4, SCENARIOS, "all_to_all", 100000)


class Termination(ScenarioTest):
    def test_a_killed_rank_is_reported_and_leaves_no_process_or_file(self):
        for seed in range(int(os.environ.get("KILLS", 6))):
            generator = random.Random(seed)
            ranks = generator.randint(2, 4)
            victim = generator.randrange(ranks)
            self.environment["WEFT_TRANSPORT"] = TRANSPORTS[seed % 2]
            with self.subTest(seed=seed):
                argument = f"{victim} {int(10 ** generator.uniform(0, 4.7))}"
                pids = self.run_scenario(
                    ranks,
                    "random_kill",
                    argument,
                    status=137,
                    error_pattern=f"mpiexec: rank {victim} was killed",
                )
                self.wait_until_exited(pids.split())
                self.assertEqual(list(self.scratch.iterdir()), [])


unittest.main()
