#!/usr/bin/env python3
"""examples/resilient_jacobi.c gives the serial answer when ranks are killed at random moments.

KILL_RUN_COUNT is the number of seeded runs in each layout, and KILL_FIRST_SEED the seed of the first.
"""

import contextlib
import os
import random
import re
import signal
import time
import unittest

from harness import MPIEXEC, PREFIX, SOURCE, TIMEOUT, ToolTest

RUN_COUNT = int(os.environ.get("KILL_RUN_COUNT", "5"))
FIRST_SEED = int(os.environ.get("KILL_FIRST_SEED", "0"))
RESULT = re.compile(r"(\d+) ranks finished, and (\d+) cells differ from the serial result")


class RandomKills(ToolTest):
    def setUp(self):
        super().setUp()
        self.environment |= {f"FI_{provider}_IFACE": "lo" for provider in ("TCP", "NET", "SOCKETS")}
        flags = os.environ.get("TEST_CFLAGS", "").split()
        self.run_tool(
            PREFIX / "bin/mpicc", *flags, "-O2", SOURCE / "examples/resilient_jacobi.c", "-o", "solver"
        )

    def start_solver(self, rank_count, checkpoint_count):
        """Returns the launcher and each rank's process id, once all have initialized."""
        script = f"echo $PMI_RANK $$; exec ./solver {checkpoint_count}"
        job = self.start(MPIEXEC, "--with-ft", "ulfm", "-n", rank_count, "sh", "-c", script)
        pids, self.early_output = {}, ""
        while self.early_output.count("started") < rank_count:
            line = job.stdout.readline()
            self.assertTrue(line, "the job ended before its ranks started")
            self.early_output += line
            if match := re.fullmatch(r"(\d+) (\d+)\n", line):
                pids[int(match[1])] = int(match[2])
        return job, pids

    def finish(self, job):
        job.wait(TIMEOUT)
        return self.early_output + job.stdout.read(), job.stderr.read()

    # Half of the later kills follow closely enough to hit the recovery from the one before.
    def kill_randomly(self, pids, generator, duration):
        victims = generator.sample(sorted(pids), generator.randint(1, 3))
        with contextlib.ExitStack() as stack:
            stack.enter_context(contextlib.suppress(ProcessLookupError))
            handles = [os.pidfd_open(pids[rank]) for rank in victims]
            for handle in handles:
                stack.callback(os.close, handle)
            for index, handle in enumerate(handles):
                is_close = index > 0 and generator.random() < 0.5
                time.sleep(generator.uniform(0, 0.002 if is_close else duration / len(victims)))
                signal.pidfd_send_signal(handle, signal.SIGKILL)
        return victims

    def check_layout(self, checkpoint_count, **settings):
        self.environment |= settings
        job, _ = self.start_solver(4, checkpoint_count)
        start_time = time.monotonic()
        self.finish(job)
        duration = time.monotonic() - start_time
        shrunken_count = 0
        for seed in range(FIRST_SEED, FIRST_SEED + RUN_COUNT):
            with self.subTest(seed=seed):
                generator = random.Random(seed)
                job, pids = self.start_solver(generator.randint(4, 7), checkpoint_count)
                with job:
                    try:
                        victims = self.kill_randomly(pids, generator, duration)
                        output, errors = self.finish(job)
                    finally:
                        job.kill()
                results = [(int(size), int(count)) for size, count in RESULT.findall(output)]
                self.assertGreaterEqual(len(results), len(pids) - len(victims), errors)
                self.assertEqual(set(results), {(results[0][0], 0)})
                named_ranks = [int(rank) for rank in re.findall(r"rank (\d+) was killed", errors)]
                self.assertLessEqual(set(named_ranks), set(victims))
                self.assertGreaterEqual(len(named_ranks), len(pids) - results[0][0])
                self.assertEqual(job.returncode, 0, errors)
                self.wait_until_exited(pids.values())
                self.assertEqual([path.name for path in self.scratch.iterdir()], ["solver"])
                shrunken_count += results[0][0] < len(pids)
        print(f"{self.id()}: {shrunken_count} of {RUN_COUNT} runs shrank")

    def test_on_one_node(self):
        self.check_layout(60)

    def test_over_libfabric(self):
        self.check_layout(12, WEFT_TRANSPORT="fabric")

    def test_on_both(self):
        self.check_layout(12, WEFT_IMITATE_NODES="2")

    def test_without_the_option_a_death_ends_the_job(self):
        job = self.start(MPIEXEC, "-n", 3, "sh", "-c", "echo $$; exec ./solver 1000000")
        lines = [job.stdout.readline() for _ in range(6)]
        os.kill(next(int(line) for line in lines if line.strip().isdigit()), signal.SIGKILL)
        self.assertEqual(job.wait(TIMEOUT), 128 + signal.SIGKILL)

    def test_a_job_that_loses_every_rank_fails(self):
        job, pids = self.start_solver(2, 1000000)
        for pid in pids.values():
            os.kill(pid, signal.SIGKILL)
        self.assertEqual(job.wait(TIMEOUT), 128 + signal.SIGKILL)


unittest.main()
