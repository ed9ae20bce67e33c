#!/usr/bin/env python3
"""Job termination: the exit status, the reported cause, and the cleanup of processes."""

import os
import signal
import subprocess
import unittest

from harness import TIMEOUT, MPIEXEC, ToolTest, is_alive, shell_rank

WAIT = "exec sleep 100"
# Each rank prints its id and those of a child and of a daemon in a session of its own.
PROCESS_TREE = "sleep 100 & child=$!; echo $$ $child $(setsid sleep 100 >/dev/null 2>&1 & echo $!); "


class Failures(ToolTest):
    def run_with_failing_rank(self, script, others="init; barrier; " + WAIT, **expected):
        return self.mpiexec(
            *shell_rank(others), ":", *shell_rank(script), ":", *shell_rank(others), **expected
        )

    def test_crash(self):
        output = self.run_with_failing_rank(
            "init; barrier; printf 'last words'; kill -KILL $$",
            status=137,
            error_pattern=r"^mpiexec: rank 1 was killed by signal 9 \(Killed\)\n$",
        )
        self.assertEqual(output, "last words")

    def test_exit_without_finalize(self):
        self.run_with_failing_rank(
            "init; barrier", status=1, error_pattern="rank 1 exited without calling MPI_Finalize"
        )
        self.run_with_failing_rank(
            "pmi_send cmd=init; exit 3", status=3, error_pattern="rank 1 exited with status 3 without calling"
        )

    def test_abort(self):
        for code, status in ((42, 42), (256, 1), (0, 1), (-1, 255)):
            self.mpiexec(
                *shell_rank(f"init; pmi_send 'cmd=abort exitcode={code}'; exit 9"),
                status=status,
                error_pattern=f"^mpiexec: rank 0 aborted the job with code {code}\n$",
            )

    def test_exit_before_init(self):
        self.run_with_failing_rank(
            "exit 0", others="init; " + WAIT, status=1, error_pattern="rank 1 exited without calling MPI_Init"
        )
        self.run_with_failing_rank(
            "exit 4", others=WAIT, status=4, error_pattern="rank 1 exited with status 4"
        )

    def test_exit_while_others_are_in_a_barrier(self):
        self.run_with_failing_rank(
            "init; finalize", status=1, error_pattern="rank 1 exited while other ranks wait"
        )

    def test_a_status_after_finalize_lets_the_others_finish(self):
        output = self.run_with_failing_rank(
            "init; finalize; exit 5", others="init; finalize; sleep 0.3; echo saved", status=5
        )
        self.assertEqual(output, "saved\n" * 2)

    def test_ranks_that_ignore_sigterm_are_killed_with_their_descendants(self):
        output = self.run_with_failing_rank(
            "barrier; exit 2", others="trap '' TERM; " + PROCESS_TREE + "barrier; wait", status=2
        )
        self.assertEqual([is_alive(pid) for pid in output.split()], [False] * 6)

    def test_programs_that_cannot_start(self):
        self.assertEqual(
            self.mpiexec("echo", "ran", ":", "absent", status=127, error_pattern="cannot run absent"), ""
        )
        self.mpiexec(
            "-n",
            3,
            self.write("data", ""),
            status=126,
            error_pattern="^mpiexec: cannot run .*Permission denied\n$",
        )
        self.mpiexec("-wdir", "absent", "true", status=127, error_pattern="cannot enter the directory absent")

    def test_timeout(self):
        self.mpiexec("--timeout", "0.05", "-n", 2, "sleep", 100, status=124, error_pattern="timed out")
        self.environment["MPIEXEC_TIMEOUT"] = "0.05"
        self.mpiexec("sleep", 100, status=124, error_pattern="timed out")


class RemainingProcesses(ToolTest):
    def start_children(self, *prefixes, status=0):
        """Returns whether each child of a rank has outlived the job."""
        script = "".join(f"{prefix} sleep 100 >/dev/null 2>&1 & echo $!; " for prefix in prefixes)
        script += f"sleep 0.2; exit {status}"
        pids = self.mpiexec("sh", "-c", script, status=status).split()
        survivors = list(filter(is_alive, pids))
        for pid in survivors:
            os.kill(int(pid), signal.SIGKILL)
        return [pid in survivors for pid in pids]

    def test_only_detached_children_outlive_a_successful_job(self):
        self.assertEqual(self.start_children("setsid", ""), [True, False])

    @unittest.skipIf(signal.getsignal(signal.SIGHUP) == signal.SIG_IGN, "the test itself runs under nohup")
    def test_nohup_detaches(self):
        self.assertEqual(self.start_children("nohup"), [True])

    def test_no_child_outlives_a_failed_job(self):
        self.assertEqual(self.start_children("setsid", "nohup", status=3), [False, False])


class Signals(ToolTest):
    def start_and_wait_for_ranks(self, script, *options, **popen_options):
        job = self.start(MPIEXEC, *options, "-n", 2, *shell_rank(script), **popen_options)
        return job, (job.stdout.readline() + job.stdout.readline()).split()

    def test_signals_are_forwarded(self):
        job, _ = self.start_and_wait_for_ranks(
            "trap 'echo usr2' USR2; trap 'echo saved; exit 7' TERM; echo; "
            "while :; do read -t 0.02 <&$PMI_FD; done"
        )
        job.send_signal(signal.SIGUSR2)
        self.assertEqual([job.stdout.readline() for _ in range(2)], ["usr2\n"] * 2)
        job.terminate()
        self.assertEqual((job.stdout.read(), job.wait(TIMEOUT)), ("saved\n" * 2, 7))

    def test_interrupt(self):
        job, _ = self.start_and_wait_for_ranks("echo; " + WAIT)
        job.send_signal(signal.SIGINT)
        self.assertEqual(job.wait(TIMEOUT), 130)

    def test_ranks_that_ignore_the_signal_are_killed(self):
        job, _ = self.start_and_wait_for_ranks("trap '' TERM; echo; " + WAIT, "--grace", "0.05")
        job.terminate()
        self.assertEqual(job.wait(TIMEOUT), 137)

    def test_nohup_is_respected(self):
        job = self.start("nohup", MPIEXEC, "--grace", 0, *shell_rank("echo; sleep 0.2; echo survived"))
        job.stdout.readline()
        job.send_signal(signal.SIGHUP)
        self.assertEqual((job.stdout.read(), job.wait(TIMEOUT)), ("survived\n", 0))

    def test_nothing_outlives_a_killed_launcher(self):
        for kill in (os.kill, os.killpg):
            job, pids = self.start_and_wait_for_ranks(PROCESS_TREE + "wait", start_new_session=True)
            self.assertEqual([is_alive(pid) for pid in pids], [True] * 6)
            kill(job.pid, signal.SIGKILL)
            self.wait_until_exited(pids)

    def test_nothing_outlives_a_killed_supervisor(self):
        job, pids = self.start_and_wait_for_ranks("printf '%s ' $PPID; " + PROCESS_TREE + "wait")
        os.kill(int(pids[0]), signal.SIGKILL)
        self.assertEqual(job.wait(TIMEOUT), 1)
        self.wait_until_exited(pids)

    def test_a_stalled_reader_does_not_keep_a_job_alive(self):
        job, pids = self.start_and_wait_for_ranks("echo $$ $PPID; barrier; sleep 0.05; exec yes")
        with self.assertRaises(subprocess.TimeoutExpired):
            job.wait(0.2)
        job.kill()
        self.wait_until_exited(pids)


unittest.main()
