#!/usr/bin/env python3
"""mpiexec in an allocation of a private two-node Slurm cluster."""

import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "cluster"))

from cluster import MPIEXEC, SCENARIOS, TIMEOUT, ClusterTest, get_exchange_output, main
from slurm import start_slurm


class SlurmDelegation(ClusterTest):
    def start_step(self, *arguments, **variables):
        return self.start(*self.prefix, MPIEXEC, *arguments, **variables)

    def run_script(self, options, script):
        return self.assert_succeeds(self.start_step(*options, "sh", "-c", script))

    def allocate(self, *options):
        """Holds an allocation until the test ends, and adopts its environment."""
        script = "env | grep ^SLURM_; echo; exec cat"
        salloc = self.start(*self.prefix, "salloc", *options, "sh", "-c", script, stdin=subprocess.PIPE)
        self.addCleanup(salloc.communicate, timeout=TIMEOUT)  # closes the input of cat
        while line := salloc.stdout.readline().strip():
            name, _, value = line.partition("=")
            self.environment[name] = value

    def test_steps(self):
        self.require_programs("salloc", "scontrol")
        self.prefix = start_slurm(self)
        self.allocate("--nodes=2", "--ntasks=4", "--cpus-per-task=2")

        with self.subTest("hosts are filled in order"):
            output = self.run_script(["-hosts", "n2:2,n1:1,n2:1"], "echo $PMI_RANK $SLURMD_NODENAME")
            self.assertEqual(output, ["0 n2", "1 n2", "2 n1", "3 n2"])

        with self.subTest("ranks are mapped by node, and know their local rank"):
            script = "echo $PMI_RANK $SLURMD_NODENAME $MPI_LOCALRANKID/$OMPI_COMM_WORLD_LOCAL_SIZE"
            self.assertEqual(
                self.run_script(["--map-by", "node"], script),
                ["0 n1 0/2", "1 n2 0/2", "2 n1 1/2", "3 n2 1/2"],
            )
            self.assertEqual(
                self.run_script(["--map-by", "core"], script),
                ["0 n1 0/2", "1 n1 1/2", "2 n2 0/2", "3 n2 1/2"],
            )

        with self.subTest("steps run concurrently"):
            script = 'touch "$0"; until [ -e "$1" ]; do sleep 0.05; done'
            for step in [self.start_step("sh", "-c", script, *names) for names in ("ab", "ba")]:
                self.assert_succeeds(step)

        with self.subTest("ranks get the CPUs per task that fit"):
            script = "scontrol show step $SLURM_JOB_ID.$SLURM_STEP_ID | grep -o ' CPUs=[0-9]*'"
            self.assertEqual(self.run_script(["-n", 2], script), [" CPUs=4"] * 2)
            self.assertEqual(self.run_script(["-n", 8], script), [" CPUs=8"] * 8)

        with self.subTest("a job starts with -genvnone"):
            step = self.start_step(
                "-genvnone",
                "-x",
                "FI_TCP_IFACE",
                "-x",
                "FI_NET_IFACE",
                "-x",
                "FI_SOCKETS_IFACE",
                "-x",
                "LSAN_OPTIONS",
                "-n",
                4,
                SCENARIOS,
            )
            self.assertEqual(self.assert_succeeds(step), get_exchange_output(4))


main()
