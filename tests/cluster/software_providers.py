#!/usr/bin/env python3
"""software_providers.py SOURCE.c...: runs MPI programs on each of libfabric's software providers.

TEST_OTHER_LIBFABRIC names the directory of a second libfabric, and TEST_PROVIDERS some of the providers.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from cluster import MPIEXEC, PREFIX, get_interface_variables, to_strings
from provider_matrix import build_jobs

PROVIDERS = os.environ.get("TEST_PROVIDERS", "net tcp tcp;ofi_rxm sockets shm").split()
JOB_TIMEOUT = int(os.environ.get("TEST_TIMEOUT", "300"))


def run_command(command, variables, work_directory):
    return subprocess.run(
        to_strings(["timeout", "-k", 5, JOB_TIMEOUT, *command]),
        env={**os.environ, **get_interface_variables("lo"), **variables},
        cwd=work_directory,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )


def find_providers(job, work_directory):
    """libfabric 1.17 has no `tcp` without ofi_rxm, and later versions have no `net`."""
    info = run_command([PREFIX / "bin/weft", "info"], job.variables, work_directory).stdout
    line = re.search(r"^Providers:.*", info, re.MULTILINE)[0]
    available = re.findall(r"(\S+) \(", line)
    if not available:
        sys.exit(f"software_providers.py: {job.name} cannot run. {line}")
    return [name for name in PROVIDERS if name in available]


def run_job(job, provider, work_directory):
    """Prints the result, and the output if it has failed. Returns whether it has passed."""
    variables = {**job.variables, "FI_PROVIDER": provider}
    result = run_command([MPIEXEC, "-n", job.size, job.program], variables, work_directory)
    print(f"{'FAIL' if result.returncode else 'PASS'}: {job.name} on {provider}", flush=True)
    if result.returncode:
        print(f"{result.stdout}Exit status: {result.returncode}", flush=True)
    return result.returncode == 0


def main():
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as directory:
        results = [
            run_job(job, provider, directory)
            for job in build_jobs(sys.argv[1:], Path(directory))
            for provider in find_providers(job, directory)
        ]
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    sys.exit(0 if results and all(results) else 1)


main()
