#!/usr/bin/env python3
"""Jobs for other hosts, given to mocks for srun and Hydra, and to the real Hydra on loopback."""

import os
import shutil
import unittest

from harness import PREFIX, ToolTest

# Prints its arguments, with the entries of the host file in place of its path.
RECORDER = """#!/bin/sh
for word; do
  case $word in
    /proc/*) paste -sd, "$word" ;;
    --nodelist=/*) echo "--nodelist=$(paste -sd, "${word#*=}")" ;;
    *) printf '%s\\n' "$word" ;;
  esac
done
"""
SRUN = """#!/bin/sh
while [ "${1#--}" != "$1" ]; do case $1 in --ntasks=*) tasks=${1#*=};; esac; shift; done
for word; do [ "$word" != : ] || exit; done
export SLURM_NODEID=1 SLURM_STEP_TASKS_PER_NODE=5,$tasks
for task in $(seq 0 $((tasks - 1))); do SLURM_LOCALID=$task PMI_RANK=$task "$@" || exit; done
"""
REPORT = ["sh", "-c", 'echo "$PMI_RANK ${A-} ${PWD##*/} ${LD_AUDIT##*/}"']


class Delegation(ToolTest):
    def install_mock(self, name, script=RECORDER):
        self.write(f"bin/{name}", script, 0o755)
        self.environment["PATH"] = f"{self.scratch}/bin:{self.environment['PATH']}"

    def get_hydra_hosts(self, *arguments):
        self.install_mock("mpiexec.hydra")
        words = self.mpiexec(*arguments).splitlines()
        return words[words.index("-f") + 1]

    def test_placement(self):
        for arguments, hosts in (
            (["-hosts", "a,b,c", "-n", 7, "x"], "a:3,b:2,c:2"),
            (["-H", "a:2,b", "x"], "a:2,b:1"),
            (["-H", "a:2,b:1", "-n", 5, "x"], "a:2,b:1"),
            (["-hosts", "a,b", "-n", 9, "--map-by", "node", "x"], "a:1,b:1"),
            (["-hosts", "a,me@b", "-n", 4, "-rankmap", "0,1,0,0", "x"], "a:1,b:1 user=me,a:2"),
            (["-hosts", "a,b", "-ppn", 3, "x"], "a:3,b:3"),
            (["-hosts", "a,b", "--map-by", "ppr:2:node", "x"], "a:2,b:2"),
            (["-host", "a", "-n", 2, "x", ":", "-host", "b", "y"], "a:2,b:1"),
        ):
            self.assertEqual(self.get_hydra_hosts(*arguments), hosts)

    def test_host_file_formatting_variants(self):
        for content in (
            "a:2\nb:3\nc\n",
            "\ufeff# nodes\r\n\r\n a slots = 2 max_slots=8 \r\nb : 3 # big\r\n\tc",
        ):
            self.assertEqual(self.get_hydra_hosts("-f", self.write("hosts", content), "x"), "a:2,b:3,c:1")
        for content, cause in (
            ("a\nb:0", "hosts:2: .*slots"),
            ("a;b", "not a host"),
            ("-oX", "not a host"),
            ("#", "no host"),
        ):
            self.mpiexec("-f", self.write("hosts", content), "x", status=1, error_pattern=cause)

    def test_this_machine_needs_no_other_launcher(self):
        self.install_mock("mpiexec.hydra")
        self.assertEqual(self.mpiexec("-f", self.write("hosts", "localhost slots=2"), "echo", "x"), "x\nx\n")

    def test_a_missing_launcher_names_its_package(self):
        self.environment["PATH"] = str(self.scratch)
        self.mpiexec("-H", "a", "x", status=1, error_pattern="mpiexec.hydra: install the package mpich")
        self.environment["SLURM_JOB_ID"] = "1"
        self.mpiexec("x", status=1, error_pattern="srun: install the package slurm-client")

    def test_options_for_srun(self):
        self.install_mock("srun")
        self.environment["SLURM_JOB_ID"] = "1"
        words = self.mpiexec(
            "-H", "a:2,b", "-l", "-outfile-pattern", "5%.%r", "--bind-to", "core", "x"
        ).splitlines()
        self.assertLessEqual(
            {
                "--mpi=pmi2",
                "--ntasks=3",
                "--nodelist=a*2,b*1",
                "--overlap",
                "--label",
                "--output=5%%.%t",
                "--cpu-bind=cores",
                str(PREFIX / "bin/mpiexec"),
            },
            set(words),
        )
        self.assertNotIn("--ntasks", self.mpiexec("x"))
        self.assertEqual(self.mpiexec("-launcher", "fork", "echo", "here"), "here\n")
        self.environment["SLURM_STEP_ID"] = "0"
        self.assertEqual(self.mpiexec("echo", "here"), "here\n")

    def get_srun_arguments(self, *arguments):
        self.install_mock("srun")
        self.environment["SLURM_JOB_ID"] = "1"
        return self.mpiexec(*arguments).splitlines()

    def test_long_host_lists(self):
        names = [f"compute-node-{index:05}" for index in range(16384)]
        host_file = self.write("hosts", "\n".join(names))
        self.assertEqual(self.get_hydra_hosts("-f", host_file, "x"), ",".join(f"{name}:1" for name in names))
        self.assertIn(
            "--nodelist=" + ",".join(f"{name}*1" for name in names),
            self.get_srun_arguments("-f", host_file, "x"),
        )
        self.assertIn(
            "--nodelist=" + ",".join(f"{name}*128" for name in names[:128]),
            self.get_srun_arguments("-hosts", ",".join(names[:128]), "-n", 16384, "x"),
        )

    def test_an_exclusive_step_does_not_overlap(self):
        self.environment["SLURM_EXCLUSIVE"] = ""
        self.assertNotIn("--overlap", self.get_srun_arguments("x"))

    def test_srun_inherits_the_cpus_per_task_that_fit(self):
        self.assertNotIn("--cpus-per-task", "".join(self.get_srun_arguments("x")))
        self.environment |= {"SLURM_CPUS_PER_TASK": "4", "SLURM_JOB_CPUS_PER_NODE": "8(x2),4"}
        for options, cpu_count in (
            ([], 4),
            (["-n", 5], 4),
            (["-n", 6], 2),
            (["-n", 30], 1),
            (["-ppn", 4], 2),
            (["-hosts", "a:2,b:1,a:2"], 2),
            (["-cpus-per-proc", 3], 3),
        ):
            self.assertIn(f"--cpus-per-task={cpu_count}", self.get_srun_arguments(*options, "x"))
        self.environment["SRUN_CPUS_PER_TASK"] = "1"
        self.assertNotIn("--cpus-per-task", "".join(self.get_srun_arguments("x")))

    def check_two_programs(self, *options):
        programs = ["-n", 2, "-env", "A", "a b", "-wdir", "/usr", *REPORT, ":", "-wdir", "/etc", *REPORT]
        # Hydra may die of SIGPIPE if its input ends as the ranks do.
        output = self.lines(*options, *programs, source=self.start("sleep", "infinity").stdout)
        self.assertEqual(output, ["0 a b usr redirect.so", "1 a b usr redirect.so", "2  etc redirect.so"])

    def test_srun_tasks_select_their_programs(self):
        self.install_mock("srun", SRUN)
        self.environment["SLURM_JOB_ID"] = "1"
        self.check_two_programs()
        self.check_environment_options()

    def test_long_argument_lists_reach_the_tasks(self):
        self.install_mock("srun", SRUN)
        self.environment["SLURM_JOB_ID"] = "1"
        arguments = [f"input file {index}" for index in range(20000)]
        self.assertEqual(self.mpiexec("-n", 1, "printf", "%s\\n", *arguments).splitlines(), arguments)

    def check_binding(self, *options, **expected):
        cpus = [max(os.sched_getaffinity(0)), min(os.sched_getaffinity(0))]
        report = ["sh", "-c", "echo $PMI_RANK $(grep Cpus_allowed_list /proc/self/status)"]
        output = self.lines(*options, "-n", 2, "-bind-to", f"user:{cpus[0]},{cpus[1]}", *report, **expected)
        self.assertEqual(output, [f"{rank} Cpus_allowed_list: {cpu}" for rank, cpu in enumerate(cpus)])

    def test_tasks_bind_themselves_where_srun_cannot(self):
        self.assertIn("--cpu-bind=none", self.get_srun_arguments("--map-by", "numa", "x"))
        self.install_mock("srun", SRUN)
        self.check_binding()

    def test_timeout(self):
        self.install_mock("mpiexec.hydra", "#!/bin/sh\nexec sleep 100")
        self.mpiexec("--timeout", "0.05", "-H", "a", "x", status=124)

    @unittest.skipUnless(shutil.which("mpiexec.hydra"), "Hydra is not installed")
    def test_real_hydra(self):
        options = ["-launcher", "fork", "-iface", "lo", "-hosts", "127.0.0.2,127.0.0.3"]
        self.check_two_programs(*options)
        self.check_environment_options(*options, source=self.start("sleep", "infinity").stdout)
        self.check_binding(*options, "-ppn", 2, source=self.start("sleep", "infinity").stdout)
        self.check_rank_variables(
            [0, 1, 0, 1, 0], *options, "--map-by", "node", source=self.start("sleep", "infinity").stdout
        )


unittest.main()
