#!/usr/bin/env python3
"""The launcher's PMI server, with shell scripts for ranks."""

import socket
import unittest

from harness import TIMEOUT, MPIEXEC, PMI, SANITIZED, ToolTest, shell_rank


def parse_fields(line):
    return dict(field.split("=", 1) for field in line.split())


def make_spawn_block(program, ranks=1, index=1, total=1, arguments=(), extra=()):
    return [
        "mcmd=spawn",
        f"nprocs={ranks}",
        f"execname={program}",
        f"totspawns={total}",
        f"spawnssofar={index}",
        *(f"arg{number}={word}" for number, word in enumerate(arguments, 1)),
        f"argcnt={len(arguments)}",
        *extra,
        "endcmd",
    ]


class Requests(ToolTest):
    def send_requests(self, *requests, options=()):
        script = 'init; for request; do pmi_print "$request"; done; finalize'
        return [
            parse_fields(line)
            for line in self.mpiexec(*options, *shell_rank(script), "rank", *requests).splitlines()
        ]

    def test_job_queries(self):
        maxes, universe, number, mapping, absent = self.send_requests(
            "cmd=get_maxes",
            "cmd=get_universe_size",
            "cmd=get_appnum",
            "key=PMI_process_mapping  cmd=get",
            "cmd=get key=absent",
            options=["-usize", 9],
        )
        self.assertEqual((maxes["vallen_max"], universe["size"], number["appnum"]), ("1024", "9", "0"))
        self.assertEqual((mapping["value"], absent["rc"]), ("(vector,(0,1,1))", "-1"))

    def test_values_cross_a_barrier_in_each_of_two_sessions(self):
        script = """for round in a b; do
          init; pmi_request "cmd=put kvsname=x key=$round$PMI_RANK value=$round=$PMI_RANK"; barrier
          pmi_request "cmd=get kvsname=x key=$round$(((PMI_RANK + 1) % 3))"
          echo $PMI_RANK ${reply#*value=}; finalize
        done"""
        self.assertEqual(
            self.lines("-n", 3, *shell_rank(script)), ["0 a=1", "0 b=1", "1 a=2", "1 b=2", "2 a=0", "2 b=0"]
        )

    def test_names(self):
        publish, lookup, unpublish = (
            f"cmd={verb}_name service=s port=p" for verb in ("publish", "lookup", "unpublish")
        )
        replies = self.send_requests(lookup, publish, publish, lookup, unpublish, unpublish, lookup)
        self.assertEqual([reply["rc"] for reply in replies], ["-1", "0", "-1", "0", "0", "-1", "-1"])
        self.assertEqual(replies[3]["port"], "p")

    def test_replies_wait_for_a_rank_that_reads_late(self):
        script = "yes cmd=get_maxes | head -20000 >&$PMI_FD; head -20000 <&$PMI_FD | uniq -c"
        self.assertEqual(self.mpiexec(*shell_rank(script)).split()[:2], ["20000", "cmd=maxes"])

    def test_bad_requests_end_the_job(self):
        self.mpiexec(
            *shell_rank("pmi_request cmd=dance"), status=1, error_pattern="rank 0 .*unknown command 'dance'"
        )
        self.mpiexec(*shell_rank("cat /dev/zero >&$PMI_FD"), status=1, error_pattern="rank 0 .*longer than")


class Universe(ToolTest):
    def test_size_is_unknown_by_default(self):
        self.assertIn("size=-1", self.mpiexec(*shell_rank("pmi_print cmd=get_universe_size")))

    def test_an_option_or_an_allocation_gives_the_size(self):
        request = shell_rank("pmi_print cmd=get_universe_size")
        self.assertIn("size=5", self.mpiexec("-hosts", "localhost:5", "-usize", "SYSTEM", "-n", 1, *request))
        self.environment["LSB_MCPU_HOSTS"] = "localhost 3 other 4"
        self.assertIn("size=7", self.mpiexec("-n", 1, *request))
        self.assertIn("size=-1", self.mpiexec("-usize", "INFINITE", "-n", 1, *request))


class Spawn(ToolTest):
    def setUp(self):
        super().setUp()
        self.write(
            "bin/child",
            "#!/bin/bash"
            + PMI
            + """init; barrier; pmi_request cmd=get\\ key=port
            echo "$PMI_SPAWNED $PMI_RANK/$PMI_SIZE $WEFT_APPNUM ${reply#*value=} ${PWD##*/} <$1>"
            finalize""",
            0o755,
        )

    def test_two_programs(self):
        request = make_spawn_block(
            "child",
            2,
            1,
            2,
            ["a b=c"],
            [
                "preput_num=1",
                "preput_key_0=port",
                "preput_val_0=p",
                "info_num=2",
                "info_key_0=wdir",
                "info_val_0=/usr",
                "info_key_1=path",
                "info_val_1=bin",
            ],
        ) + make_spawn_block("bin/child", 1, 2, 2)
        output = self.lines(
            *shell_rank('init; pmi_print "$@"; pmi_print cmd=get\\ key=port; finalize'), "rank", *request
        )
        self.assertEqual(
            output[:3],
            ["1 0/3 0 p usr <a b=c>", "1 1/3 0 p usr <a b=c>", f"1 2/3 1 p {self.scratch.name} <>"],
        )
        self.assertEqual(
            [(parse_fields(line)["cmd"], parse_fields(line)["rc"]) for line in output[3:]],
            [("get_result", "-1"), ("spawn_result", "0")],
        )

    def test_a_failed_spawn_leaves_the_parent_running(self):
        request = make_spawn_block("sleep", 1, 1, 2, ["100"]) + make_spawn_block("./absent", 1, 2, 2)
        self.assertRegex(
            self.mpiexec(*shell_rank('init; pmi_print "$@"; finalize'), "rank", *request), "rc=-1 .*absent"
        )

    def test_a_failed_child_ends_the_job(self):
        self.mpiexec(
            *shell_rank('init; pmi_request "$@"; exec sleep 100'),
            "rank",
            *make_spawn_block("false"),
            status=1,
            error_pattern="rank 0 of spawned job 1 exited with status 1",
        )

    @unittest.skipIf(SANITIZED, "a sanitizer holds on to freed memory")
    def test_memory_of_finished_spawned_jobs_is_freed(self):
        script = """
        init
        for round in 1 2; do
          for i in {1..200}; do pmi_request "$@"; done
          awk '/^RssAnon/ { print $2 }' /proc/$PPID/status
        done
        finalize"""
        block = make_spawn_block("true")
        before, after = map(int, self.mpiexec(*shell_rank(script), "rank", *block).split())
        self.assertLess(after - before, 64)  # KiB

    def test_the_files_of_spawned_jobs_that_have_ended_are_closed(self):
        script = """
        init
        for i in {1..20}; do pmi_request "$@"; done
        while ls -l /proc/$PPID/fd | grep -q '/out[.][1-9]'; do sleep 0.01; done
        finalize"""
        block = make_spawn_block("printf", arguments=["no newline"])
        self.mpiexec(
            "-outfile-pattern", "out.%r", "-errfile-pattern", "all", *shell_rank(script), "rank", *block
        )
        written = [(self.scratch / f"out.{job}.0").read_text() for job in range(1, 21)]
        self.assertEqual(written, ["no newline"] * 20)

    def serve_parent(self, *requests):
        local_end, remote_end = socket.socketpair()
        with local_end, remote_end, local_end.makefile() as replies:
            launcher = self.start(
                MPIEXEC, "--serve-parent", remote_end.fileno(), pass_fds=[remote_end.fileno()]
            )
            local_end.settimeout(TIMEOUT)
            for request in requests:
                local_end.sendall("\n".join([*request, ""]).encode())
                self.assertNotIn("rc=-1", replies.readline())
        return (*launcher.communicate(timeout=TIMEOUT), launcher.returncode)

    def test_children_may_outlive_a_singleton_parent(self):
        spawn = make_spawn_block("sh", 2, arguments=["-c", "sleep 0.1; echo $PMI_SIZE"])
        self.assertEqual(self.serve_parent(["cmd=init"], spawn, ["cmd=finalize"]), ("2\n2\n", "", 0))

    def test_children_end_when_a_singleton_parent_fails(self):
        _, errors, status = self.serve_parent(["cmd=init"], make_spawn_block("sleep", arguments=["100"]))
        self.assertEqual((errors, status), ("mpiexec: rank 0 exited without calling MPI_Finalize\n", 1))


unittest.main()
