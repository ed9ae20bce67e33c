#!/usr/bin/env python3
"""mpiexec's command line, environment and binding."""

import os
import unittest

from harness import MPIEXEC, PREFIX, ToolTest


def shell_command(script):
    return ["sh", "-c", script]


class Programs(ToolTest):
    def test_spellings_of_the_count(self):
        for spelling in (
            ["-n", 2],
            ["-np", 2],
            ["--np=2"],
            ["-c", " 2 "],
            ["-ppn", 2],
            ["-H", "localhost:2"],
            ["--allow-run-as-root", "--oversubscribe", "--mca", "btl", "self", "-n", 2, "--"],
        ):
            self.assertEqual(
                self.lines(*spelling, *shell_command("echo $PMI_RANK/$PMI_SIZE")), ["0/2", "1/2"]
            )
        self.assertEqual(self.run_tool(PREFIX / "bin/mpirun", *shell_command("echo $PMI_SIZE")), "1\n")

    def test_arguments_are_not_split(self):
        words = ["a b", "", "-n", "$HOME", "'", "x:y"]
        self.assertEqual(self.mpiexec("printf", "<%s>", *words), "".join(f"<{word}>" for word in words))

    def test_colon_separated_programs(self):
        report = shell_command("echo $PMI_RANK $WEFT_APPNUM ${A-} $G")
        self.assertEqual(
            self.lines("-genv", "G", "g", "-n", 2, "-env", "A=a", *report, ":", *report),
            ["0 0 a g", "1 0 a g", "2 1 g"],
        )

    def test_config_file_formatting_variants(self):
        clean = "-n 2 printf '<%s>\\n' 'a b'\n-n 1 echo c\n"
        untidy = "\ufeff# job\r\n\r\n  -n\t2 \\\r\n printf '<%s>\\n' \"a b\"  # two\r\n\r\n-n 1 echo c"
        for content in (clean, untidy):
            self.assertEqual(self.lines("-configfile", self.write("job", content)), ["<a b>", "<a b>", "c"])
        self.mpiexec(
            "-configfile",
            self.write("job", "true\necho 'a"),
            status=1,
            error_pattern="job:2: unterminated quote",
        )
        self.mpiexec(
            "-configfile", self.write("job", "-configfile job"), status=1, error_pattern="another config file"
        )

    def test_soft_counts(self):
        self.assertEqual(
            self.lines("-n", 6, "-soft", "1,9:3:-2,8", *shell_command("echo $PMI_SIZE")), ["5"] * 5
        )

    def test_directory_and_search_path(self):
        self.write("tools/where", "#!/bin/sh\npwd -P", 0o755)
        (self.scratch / "a b").mkdir()
        for program in (["-path", "tools", "where"], ["tools/where"], ["../tools/where"]):
            self.assertEqual(self.mpiexec("-wdir", "a b", *program), f"{self.scratch}/a b\n")
        self.write("here", "echo found", 0o755)
        self.assertEqual(self.mpiexec("here"), "found\n")

    def test_bad_command_lines_name_the_cause(self):
        for arguments, cause in (
            (["-n", 0, "true"], "-n is '0'"),
            (["-n", "2x", "true"], "-n is '2x'"),
            (["-n"], "followed by COUNT"),
            ([], "no program"),
            (["-z", "true"], "option -z"),
            (["true", ":", "-n", 2], "no program follows"),
            (["-l=1", "true"], "no value"),
            (["-n", 70000, "true"], "at most 65536"),
            (["--timeout", "-1", "true"], "seconds"),
            (["--bind-to", "moon", "true"], "'moon'"),
            (["-arch", "vax", "true"], "'vax'"),
            (["-f", "absent", "true"], "read absent"),
            (["--stdin", 1, "true"], "1 ranks"),
            (["-soft", "1:2:0", "true"], "-soft"),
            (["-env", "", "x", "true"], "variable"),
        ):
            self.mpiexec(*arguments, status=1, error_pattern=cause)

    def test_output_directives_and_pid_file(self):
        self.mpiexec(
            "--output", "tag,merge,file=log:nocopy", "--report-pid", "pid", *shell_command("echo a >&2")
        )
        self.assertEqual((self.scratch / "log.0").read_text(), "[0] a\n")
        self.assertRegex((self.scratch / "pid").read_text(), r"^\d+\n$")

    def test_help_and_version(self):
        self.assertIn("-configfile", self.mpiexec("--help"))
        self.assertRegex(self.mpiexec("--version"), r"Weft\) \d+\.\d+")


class Environment(ToolTest):
    def get_rank_environment(self, *options):
        return dict(entry.split("=", 1) for entry in self.mpiexec(*options, "env", "-0").split("\0")[:-1])

    def test_selection(self):
        self.environment |= {"A": "a", "B": "b", "C": "c"}
        environment = self.get_rank_environment(
            "-genvlist", "A", "-x", "B", "-x", "D=x=y", "-genv", "E", "1", "-env", "E", "2"
        )
        self.assertEqual([environment.get(name) for name in "ABCDE"], ["a", "b", None, "x=y", "2"])
        self.assertNotIn("A", self.get_rank_environment("-envnone"))

    def test_each_program_has_its_own_environment_options(self):
        self.check_environment_options()

    def test_each_line_of_a_config_file_has_its_own_environment_options(self):
        self.environment["B"] = "b"
        report = """sh -c 'echo "$PMI_RANK ${A-} ${B-} ${C-}"'"""
        config = self.write("job", f"-x A=1 {report}\n-envnone -x C=3 {report}\n{report}\n")
        self.assertEqual(self.lines("-x", "C=c", "-configfile", config), ["0 1 b c", "1   3", "2  b c"])

    def test_rank_variables(self):
        self.environment |= {"MPI_LOCALRANKID": "7", "OMPI_COMM_WORLD_LOCAL_RANK": "7"}
        self.check_rank_variables([0, 0, 0])

    def test_variables_of_an_enclosing_job_are_removed(self):
        self.environment |= {"PMI_SPAWNED": "1", "PMI_RANK": "7", "PMIX_RANK": "7", "WEFT_JOB": "5"}
        environment = self.get_rank_environment(MPIEXEC)
        self.assertEqual(
            (environment["PMI_RANK"], environment.get("PMI_SPAWNED"), environment.get("PMIX_RANK")),
            ("0", None, None),
        )
        self.assertTrue(5 < int(environment["WEFT_JOB"]) < 2**63)
        self.assertEqual(environment["LD_AUDIT"], f"{PREFIX}/lib/weft/redirect.so")

    def test_ranks_share_one_empty_memory_file(self):
        first, second = self.lines("-n", 2, *shell_command("stat -L -c '%i %s' /proc/$$/fd/$WEFT_NODE_FD"))
        self.assertEqual(first, second)
        self.assertEqual(first.split()[1], "0")

    def test_ranks_inherit_no_other_descriptor(self):
        for line in self.lines("-n", 3, "ls", "-m", "/proc/self/fd"):
            self.assertEqual(len(line.split(",")), 6)  # three standard, two of the job, and the directory

    def test_many_ranks_under_a_low_descriptor_limit(self):
        output = self.run_tool(
            "sh", "-c", 'ulimit -Sn 64; exec "$@"', "sh", MPIEXEC, "-n", 300, "printenv", "PMI_RANK"
        )
        self.assertEqual(sorted(map(int, output.split())), list(range(300)))

    @unittest.skipIf("-fsanitize" in os.environ.get("TEST_CFLAGS", ""), "sanitizers need spare descriptors")
    def test_running_out_of_descriptors_is_an_error(self):
        self.run_tool(
            "sh",
            "-c",
            'ulimit -n 40; exec "$@"',
            "sh",
            MPIEXEC,
            "-n",
            30,
            "sleep",
            100,
            status=1,
            error_pattern="Too many open files",
        )


@unittest.skipIf(len(os.sched_getaffinity(0)) < 2, "binding needs two CPUs")
class Binding(ToolTest):
    def get_affinities(self, *options):
        self.cpus = sorted(os.sched_getaffinity(0))[:2]
        output = self.run_tool(
            "taskset",
            "-c",
            ",".join(map(str, self.cpus)),
            MPIEXEC,
            "-l",
            *options,
            "grep",
            "Cpus_allowed:",
            "/proc/self/status",
        )
        masks = [int(line.split()[-1].replace(",", ""), 16) for line in sorted(output.splitlines())]
        return [[cpu for cpu in range(mask.bit_length()) if mask >> cpu & 1] for mask in masks]

    def test_default_binds_unless_oversubscribed(self):
        self.assertEqual(sorted(self.get_affinities("-n", 2)), [[cpu] for cpu in self.cpus])
        for options in (["-n", 1], ["-n", 3], ["-n", 2, "--bind-to", "none"]):
            self.assertEqual(self.get_affinities(*options), [self.cpus] * options[1])

    def test_binding_on_request(self):
        first, second, third = self.get_affinities("-n", 3, "--bind-to", "hwthread")
        self.assertEqual((sorted(first + second), third), (self.cpus, first))
        self.assertEqual(self.get_affinities("--bind-to", "hwthread:2"), [self.cpus])

    @unittest.skipUnless({0, 1} <= os.sched_getaffinity(0), "needs CPUs 0 and 1")
    def test_levels_follow_the_topology(self):
        for topology, options, expected in (
            ("package:1 core:1 pu:2", ["--bind-to", "core"], [[0, 1], [0, 1]]),
            ("package:1 core:2 pu:1", ["--bind-to", "socket"], [[0, 1], [0, 1]]),
            ("package:1 core:2 pu:1", ["--map-by", "core"], [[0], [1]]),
            ("package:2 core:1 pu:1", ["--map-by", "package"], [[0], [1]]),
            ("package:1 numa:2 core:2 pu:1(indexes=0,2,1,3)", ["--bind-to", "numa"], [[0], [1]]),
            ("package:1 core:2 pu:1", ["--bind-to", "l3cache"], [[0, 1], [0, 1]]),
            ("package:1 l2:2 core:1 pu:1", ["--map-by", "l2cache", "--bind-to", "package"], [[0, 1], [0, 1]]),
            ("package:1 core:2 pu:1", ["--map-by", "slot:PE=2"], [[0, 1], [0, 1]]),
        ):
            self.environment["HWLOC_SYNTHETIC"] = topology
            self.assertEqual(self.get_affinities("-n", 2, *options), expected)


unittest.main()
