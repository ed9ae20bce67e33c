"""Fixtures for the tests of launchers, providers and nodes."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

PREFIX = Path(os.environ.get("WEFT_PREFIX", "stage/weft")).resolve()
SOURCE_DIRECTORY = Path(__file__).resolve().parents[2]
MPIEXEC = PREFIX / "bin/mpiexec"
TIMEOUT = 60  # seconds; reached only by a hang
BUILD_DIRECTORY = tempfile.TemporaryDirectory()
SCENARIOS = Path(BUILD_DIRECTORY.name) / "scenarios"


def to_strings(command):
    return [str(argument) for argument in command]


def get_interface_variables(name):
    return {f"FI_{provider}_IFACE": name for provider in ("TCP", "NET", "SOCKETS", "UDP")}


def get_exchange_output(size):
    """Returns the lines that the scenario `exchange` prints."""
    return [f"{rank} of {size} in 0" for rank in range(size)]


def get_hosts_output(hosts):
    """Returns the lines that the scenario `hosts` prints if rank i is on hosts[i]."""
    return [f"{rank} shares memory with {hosts.index(host)}" for rank, host in enumerate(hosts)]


def compile_program(source, executable, *libraries):
    flags = shlex.split(os.environ.get("TEST_CFLAGS", ""))
    command = [PREFIX / "bin/mpicc", *flags, "-D_GNU_SOURCE", "-pthread", source, "-o", executable]
    subprocess.run(to_strings([*command, *libraries]), check=True)


class Namespace:
    """A network namespace with only loopback. `command_prefix` runs a command in it."""

    def __init__(self, test):
        if subprocess.run(["unshare", "--net", "true"], stderr=subprocess.DEVNULL).returncode != 0:
            test.skipTest("creating a network namespace needs root")
        test.require_programs("ip")
        holder = test.start("unshare", "--net", "sh", "-c", "echo; exec cat", stdin=subprocess.PIPE)
        holder.stdout.readline()
        self.pid = holder.pid
        self.command_prefix = ["nsenter", f"--net=/proc/{self.pid}/ns/net"]
        self.run_ip("link set lo up")

    def run_ip(self, arguments):
        return subprocess.check_output([*self.command_prefix, "ip", *arguments.split()], text=True)

    def get_sent_bytes(self, interface):
        for line in Path(f"/proc/{self.pid}/net/dev").read_text().splitlines():
            name, _, counters = line.partition(":")
            if name.strip() == interface:
                return int(counters.split()[8])
        raise LookupError(interface)


class ClusterTest(unittest.TestCase):
    def setUp(self):
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.directory = Path(directory.name)
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("SLURM_", "PMI", "FI_"))}
        self.environment = inherited | get_interface_variables("lo")

    def require_programs(self, *programs):
        for program in programs:
            if not shutil.which(program):
                self.skipTest(f"{program} is not installed")

    def start(self, *command, stdin=subprocess.DEVNULL, output=subprocess.PIPE, **variables):
        process = subprocess.Popen(
            to_strings(command),
            text=True,
            cwd=self.directory,
            env=self.environment | variables,
            stdin=stdin,
            stdout=output,
            stderr=output,
        )
        self.addCleanup(process.communicate, timeout=TIMEOUT)
        self.addCleanup(process.terminate)
        return process

    def assert_succeeds(self, process):
        output, errors = process.communicate(timeout=TIMEOUT)
        self.assertEqual(process.returncode, 0, errors)
        return sorted(output.splitlines())

    def assert_fails(self, process, pattern):
        output, errors = process.communicate(timeout=TIMEOUT)
        self.assertNotEqual(process.returncode, 0, output)
        self.assertRegex(errors, pattern)
        return output

    def wait_until(self, condition):
        deadline = time.monotonic() + TIMEOUT
        while not condition():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.05)


def main():
    """Exits with 77, which Automake reports as a skip, if no test failed but one was skipped."""
    compile_program(Path(__file__).with_name("scenarios.c"), SCENARIOS)
    result = unittest.main(exit=False, verbosity=2).result
    BUILD_DIRECTORY.cleanup()
    sys.exit(1 if not result.wasSuccessful() else 77 if result.skipped else 0)
