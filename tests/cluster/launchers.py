#!/usr/bin/env python3
"""Jobs under Slurm, Hydra and Open MPI's mpiexec, each in a private network namespace."""

import shutil
import subprocess

from cluster import (
    MPIEXEC,
    PREFIX,
    SCENARIOS,
    SOURCE_DIRECTORY,
    ClusterTest,
    Namespace,
    compile_program,
    get_exchange_output,
    get_hosts_output,
    main,
    to_strings,
)
from slurm import start_slurm

TWO_PROGRAMS_OUTPUT = ["0 of 3 in 0", "1 of 3 in 1", "2 of 3 in 1"]


class LauncherTest(ClusterTest):
    def launch(self, *arguments, **variables):
        # Hydra may die of SIGPIPE if its input ends when the ranks do.
        open_pipe = self.start("sleep", "infinity").stdout
        return self.start(*self.launcher, *arguments, stdin=open_pipe, **variables)

    def require_pmix(self):
        if not (PREFIX / "lib/weft/pmix.so").exists():
            self.skipTest("Weft was built without PMIx")

    def check_jobs(self, *options):
        job = self.launch(*options, "-n", 3, SCENARIOS)
        self.assertEqual(self.assert_succeeds(job), get_exchange_output(3))
        job = self.launch(*options, "-n", 2, SCENARIOS, "closed_descriptors", WEFT_TRANSPORT="fabric")
        self.assert_succeeds(job)
        self.assert_succeeds(self.launch(*options, "-n", 2, SCENARIOS, "thread_names"))
        for scenario in ("abort", "abort_in_handler"):
            # With one arena, the interrupted malloc blocks every thread of the process.
            job = self.launch(*options, "-n", 2, SCENARIOS, scenario, MALLOC_ARENA_MAX="1")
            output = self.assert_fails(job, "rank 1 called MPI_Abort with error code 7")
            self.assertEqual(output.count("unflushed output"), 1, scenario)
            self.assertEqual((self.directory / "log").read_text(), "unflushed log")
            (self.directory / "log").unlink()

    def check_two_programs(self):
        job = self.launch("-n", 1, SCENARIOS, ":", "-n", 2, SCENARIOS)
        self.assertEqual(self.assert_succeeds(job), TWO_PROGRAMS_OUTPUT)

    def check_hosts(self, hosts, *arguments):
        job = self.launch(*arguments, SCENARIOS, "hosts")
        self.assertEqual(self.assert_succeeds(job), get_hosts_output(hosts))


class Weft(LauncherTest):
    def test_jobs(self):
        self.launcher = [MPIEXEC]
        self.check_jobs()

    def test_singleton_with_closed_descriptors(self):
        self.assert_succeeds(self.start(SCENARIOS, "closed_descriptors"))


class Hydra(LauncherTest):
    def setUp(self):
        super().setUp()
        self.require_programs("mpiexec.hydra")
        hydra = ["mpiexec.hydra", "-launcher", "fork", "-localhost", "127.0.0.1"]
        self.launcher = [*Namespace(self).command_prefix, *hydra]

    def check_wrapped_rank(self, hosts, *wrapper):
        """Runs three ranks on one host, the last of them under `wrapper`."""
        self.check_hosts(hosts, "-hosts", "127.0.0.1", "-n", 2, SCENARIOS, "hosts", ":", "-n", 1, *wrapper)

    def test_jobs(self):
        self.launcher += ["-hosts", "127.0.0.1"]
        self.check_jobs()
        self.check_two_programs()

    def test_uneven_hosts(self):
        self.check_hosts([0, 1, 1, 0], "-hosts", "127.0.0.2:1,127.0.0.3:2", "-n", 4)

    def test_other_pid_namespace_uses_libfabric(self):
        self.check_wrapped_rank([0, 0, 1], "unshare", "--pid", "--fork", "--mount-proc")

    def test_other_mount_and_ipc_namespaces_share_memory(self):
        self.check_wrapped_rank([0, 0, 0], "unshare", "--mount", "--ipc", "--uts")

    def test_other_user_uses_libfabric(self):
        self.require_programs("setpriv")
        wrapper = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
        SCENARIOS.parent.chmod(0o755)
        self.directory.chmod(0o755)
        if subprocess.run(to_strings([*wrapper, "test", "-r", PREFIX / "lib/libmpi.so.12"])).returncode != 0:
            self.skipTest(f"user 65534 cannot read {PREFIX}")
        self.check_wrapped_rank([0, 0, 1], *wrapper)

    def test_port_mode_is_rejected(self):
        job = self.launch("-hosts", "127.0.0.1", "-pmi-port", "-n", 2, SCENARIOS)
        self.assert_fails(job, "without -pmi-port")


class OpenMpi(LauncherTest):
    def setUp(self):
        super().setUp()
        self.require_programs("mpiexec.openmpi")
        self.require_pmix()
        self.launcher = [*Namespace(self).command_prefix, "mpiexec.openmpi", "--allow-run-as-root"]
        self.launcher += ["--oversubscribe", "--mca", "odls_base_sigkill_timeout", "0"]

    def test_jobs(self):
        self.check_jobs()
        self.check_two_programs()

    def create_agent(self):
        """Replaces ssh: starts Open MPI's daemon here, under the host name that it is given."""
        agent = self.directory / "agent"
        agent.write_text('#!/bin/sh\nhost=$1\nshift\nexec unshare --uts sh -c "hostname $host; $*"\n')
        agent.chmod(0o755)
        return agent

    def test_delegation_without_hydra(self):
        programs = self.directory / "bin"
        programs.mkdir()
        for name in ("mpiexec.openmpi", "orted", "unshare", "sh", "hostname"):
            (programs / name).symlink_to(shutil.which(name))
        self.launcher = [*Namespace(self).command_prefix, "env", f"PATH={programs}", "A=a", MPIEXEC]
        self.launcher += ["-launcher-exec", self.create_agent(), "-iface", "lo", "-hosts", "n1,n2"]
        self.check_hosts([0, 1, 0, 0], "-rankmap", "0,1,0,0", "-n", 4)
        self.check_two_programs()
        report = 'echo "$PMI_RANK $(hostname) $MPI_LOCALRANKID $A"'
        (self.directory / "out").write_text("old\n")
        self.assert_succeeds(self.launch("-n", 3, "-bynode", "-outfile-pattern", "out", "sh", "-c", report))
        lines = sorted((self.directory / "out").read_text().splitlines())
        self.assertEqual(lines, ["0 n1 0 a", "1 n2 0 a", "2 n1 1 a"])

    def test_two_hosts(self):
        options = [
            "--mca",
            "plm_rsh_agent",
            self.create_agent(),
            "--mca",
            "oob_tcp_if_include",
            "lo",
            "--host",
            "n1:2,n2:2",
        ]
        self.check_hosts([0, 1, 0, 1], *options, "--map-by", "node", "--bind-to", "none", "-n", 4)


class Slurm(LauncherTest):
    def check_two_nodes(self, mpi_option):
        job = self.launch(mpi_option, "-N", 2, "-n", 4, self.directory / "halo")
        self.assertIn("every cell is correct", self.assert_succeeds(job))
        self.check_hosts([0, 0, 1, 1], mpi_option, "-N", 2, "-n", 4, "--ntasks-per-node=2")
        self.check_hosts([0, 1, 0], mpi_option, "-N", 2, "-n", 3, "--distribution=cyclic")
        self.check_jobs(mpi_option, "-N", 2)

    def test_jobs(self):
        self.launcher = [*start_slurm(self), "srun"]
        compile_program(SOURCE_DIRECTORY / "examples/halo.c", self.directory / "halo")
        self.check_two_nodes("--mpi=pmi2")
        self.assert_fails(self.launch("--mpi=none", "-n", 2, SCENARIOS), "2 ranks.*srun --mpi=pmi2")
        job = self.launch("--mpi=none", "-n", 1, SCENARIOS)
        self.assertEqual(self.assert_succeeds(job), get_exchange_output(1))
        self.require_pmix()
        self.check_two_nodes("--mpi=pmix")
        self.check_hosts([0, 0], "--mpi=pmix", "-N", 1, "-n", 2)


class UnsupportedLauncher(ClusterTest):
    def test_size_variables(self):
        for variable in ("SLURM_STEP_NUM_TASKS", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE"):
            self.assert_fails(self.start(SCENARIOS, **{variable: "4"}), f"4 ranks.*{variable}")
            job = self.start(SCENARIOS, **{variable: "1"})
            self.assertEqual(self.assert_succeeds(job), get_exchange_output(1))

    def test_batch_script_may_run_a_singleton(self):
        job = self.start(SCENARIOS, SLURM_NTASKS="4", SLURM_PROCID="0")
        self.assertEqual(self.assert_succeeds(job), get_exchange_output(1))

    def test_missing_pmix_module(self):
        shutil.copy(PREFIX / "lib/libmpi.so.12", self.directory)
        variables = {"LD_LIBRARY_PATH": str(self.directory), "PMIX_NAMESPACE": "job", "PMIX_RANK": "0"}
        self.assert_fails(self.start(SCENARIOS, **variables), "pmix module.*srun --mpi=pmi2")


main()
