#!/usr/bin/env python3
"""What mpiexec does with the ranks' input and output."""

import itertools
import os
import pty
import subprocess
import unittest
from collections import Counter

from harness import TIMEOUT, MPIEXEC, ToolTest, shell_rank


class Output(ToolTest):
    def test_lines_stay_whole_and_in_order(self):
        # seq's buffer ends in the middle of lines.
        output = self.mpiexec("-n", 4, *shell_rank('exec seq -f "$PMI_RANK:%g" 40000')).splitlines()
        for number in range(4):
            self.assertEqual(
                [line for line in output if line.startswith(f"{number}:")],
                [f"{number}:{index}" for index in range(1, 40001)],
            )
        self.assertEqual(len(output), 160000)

    def test_very_long_lines_stay_whole(self):
        output = self.lines("-n", 3, *shell_rank('head -c 3000000 /dev/zero | tr "\\0" $PMI_RANK; echo'))
        self.assertEqual([Counter(line) for line in output], [{digit: 3000000} for digit in "012"])

    def test_other_lines_wait_for_a_slow_one(self):
        script = "printf 'slow '; sleep 0.1; barrier; barrier; sleep 0.1; echo line"
        self.assertEqual(
            self.lines(*shell_rank(script), ":", *shell_rank("barrier; echo quick; barrier")),
            ["quick", "slow line"],
        )

    def test_partial_last_lines(self):
        self.assertEqual(self.mpiexec("printf", "a"), "a")
        self.assertEqual(self.mpiexec("-n", 2, "printf", "a"), "a\na")

    def test_binary_data_passes_through(self):
        (self.scratch / "in").write_bytes(data := os.urandom(1 << 20))
        self.run_tool("sh", "-c", '"$0" -n 3 cat <in | cat >out', MPIEXEC)
        self.assertEqual((self.scratch / "out").read_bytes(), data)

    def test_a_prompt_is_shown_before_its_answer(self):
        job = self.start(MPIEXEC, *shell_rank("printf 'size? '; read n; echo got $n"), stdin=subprocess.PIPE)
        self.assertEqual(job.stdout.read(6), "size? ")
        self.assertEqual(job.communicate("5\n", timeout=TIMEOUT)[0], "got 5\n")

    def test_input_goes_to_one_rank(self):
        for options, expected in (([], "[0] x\n"), (["--stdin", 1], "[1] x\n"), (["--stdin", "none"], "")):
            self.assertEqual(self.mpiexec("-l", *options, "-n", 2, "cat", stdin="x\n"), expected)

    def test_stderr_is_separate_unless_merged(self):
        both = shell_rank("echo out; echo err >&2; echo out")
        self.assertEqual(
            self.mpiexec("-prepend-pattern", "%r%%: ", *both, error_pattern="^0%: err\n$"), "0%: out\n" * 2
        )
        self.assertEqual(self.mpiexec("--merge-stderr-to-stdout", *both), "out\nerr\nout\n")

    def test_files_for_each_rank(self):
        both = shell_rank("echo out $PMI_RANK; echo err $PMI_RANK >&2")
        self.assertEqual(self.mpiexec("--output-filename", "a/b", "-n", 2, *both), "")
        self.assertEqual((self.scratch / "a/b/rank.1/stderr").read_text(), "err 1\n")
        self.mpiexec("-outfile-pattern", "o.%r", "-errfile-pattern", "all", "-n", 2, *both)
        self.assertEqual((self.scratch / "o.0").read_text(), "out 0\n")
        self.assertEqual(sorted((self.scratch / "all").read_text().splitlines()), ["err 0", "err 1"])

    def test_a_full_disk_is_an_error(self):
        self.mpiexec("-outfile-pattern", "/dev/full", "echo", "x", status=1, error_pattern="No space left")

    def test_a_closed_reader_ends_the_job(self):
        self.assertEqual(self.run_tool("sh", "-c", '"$0" -n 2 yes | head -1', MPIEXEC), "y\n")

    def test_a_filter_may_outlive_its_rank(self):
        self.assertEqual(self.mpiexec(*shell_rank("echo late | (sleep 0.1; cat) &")), "late\n")

    def test_each_combination_of_closed_descriptors(self):
        script = "init; cat; echo out; echo err >&2; barrier; finalize; [[ $PMI_FD -gt 2 ]]"
        for stdin, stdout, stderr in itertools.product(("", "<&-"), ("", ">&-"), ("", "2>&-")):
            command = ["sh", "-c", f'exec "$@" {stdin} {stdout} {stderr}', "sh", MPIEXEC, "-n", 2]
            output = self.run_tool(*command, *shell_rank(script))
            self.assertEqual(
                (output, self.errors), ("" if stdout else "out\n" * 2, "" if stderr else "err\n" * 2)
            )
            self.run_tool(*command, "sh", "-c", "exit 3", status=3)

    def test_ranks_see_a_terminal_if_the_launcher_does(self):
        master, slave = pty.openpty()
        job = self.start(MPIEXEC, *shell_rank("test -t 1 && echo terminal"), stdout=slave)
        self.assertEqual(job.wait(TIMEOUT), 0)
        self.assertEqual(os.read(master, 100), b"terminal\r\n")
        os.close(master)
        os.close(slave)


unittest.main()
