"""The base class of the tool tests. They run the installation in WEFT_PREFIX, or else the staged one."""

import os
import signal
import subprocess
import sysconfig
import tempfile
import time
import unittest
from pathlib import Path

PREFIX = Path(os.environ.get("WEFT_PREFIX", "stage/weft")).resolve()
MPIEXEC = PREFIX / "bin/mpiexec"
SOURCE = Path(__file__).resolve().parents[2]
SYSTEM = Path("/usr/lib") / sysconfig.get_config_var("MULTIARCH")  # where Debian installs its MPIs
PEERS = [Path(prefix) for prefix in os.environ.get("WEFT_PEERS", "").split(":") if prefix]
SONAMES = [
    "libmpi.so.12",
    "libmpicxx.so.12",
    "libmpifort.so.12",
    "libmpi_abi.so.1",
    "libmpi.so.40",
    "libmpi_cxx.so.40",
    "libmpi_mpifh.so.40",
    "libmpi_usempi_ignore_tkr.so.40",
    "libmpi_usempif08.so.40",
]
SANITIZED = "-fsanitize" in os.environ.get("TEST_CFLAGS", "")
TIMEOUT = 200 if SANITIZED else 30  # seconds; reached only by a hang
LAUNCHER_VARIABLES = ("SLURM_", "MPIEXEC_", "PBS_", "LSB_", "PE_HOSTFILE", "HYDRA_", "OMPI_MCA_", "PRTE_MCA_")

# A shell starts background jobs with these ignored, which the launcher would inherit and respect.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGQUIT, signal.SIG_DFL)

# Lets a shell script be a rank. `pmi_request` leaves the launcher's reply in $reply.
PMI = """
pmi_send() { printf '%s\\n' "$@" >&$PMI_FD; }
pmi_request() { pmi_send "$@"; read -r reply <&$PMI_FD; }
pmi_print() { pmi_request "$@"; echo "$reply"; }
init() { pmi_request 'cmd=init pmi_version=1 pmi_subversion=1'; }
barrier() { pmi_request cmd=barrier_in; }
finalize() { pmi_request cmd=finalize; }
"""


def shell_rank(script):
    return ["bash", "-c", PMI + script]


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0] != "Z"
    except OSError:
        return False


class ToolTest(unittest.TestCase):
    def setUp(self):
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith(LAUNCHER_VARIABLES)}

    def write(self, name, content, mode=0o644):
        path = self.scratch / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode())
        path.chmod(mode)
        return path

    def start(self, *command, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = self.enterContext(
            subprocess.Popen(
                [str(word) for word in command],
                text=True,
                cwd=self.scratch,
                env=self.environment,
                **(pipes | options),
            )
        )
        self.addCleanup(process.kill)
        return process

    def run_tool(self, *command, status=0, error_pattern="", stdin=None, source=subprocess.PIPE):
        """The command's output, after checking its status and a pattern in its errors."""
        process = self.start(*command, stdin=source)
        output, self.errors = process.communicate(stdin, timeout=TIMEOUT)
        self.assertEqual(process.returncode, status, self.errors)
        if error_pattern:
            self.assertRegex(self.errors, error_pattern)
        return output

    def mpiexec(self, *arguments, **expected):
        return self.run_tool(MPIEXEC, *arguments, **expected)

    def lines(self, *arguments, **expected):
        return sorted(self.mpiexec(*arguments, **expected).splitlines())

    def check_environment_options(self, *launch_options, **expected):
        """Runs a job with a program for each environment option, under any launcher."""
        self.environment |= {"B": "b", "C": "c", "SLINGSHOT_VNIS": "7"}
        report = ["bash", "-c", 'echo "$PMI_RANK $WEFT_APPNUM|${A-}|${B-}|${C-}|${G-}|$SLINGSHOT_VNIS"']
        options_and_values = [
            (["-genvlist", "C", "-x", "G=g"], "||c|g"),
            (["-x", "A=1", "-x", "G=own"], "1||c|own"),
            (["-x", "A=2", "-x", "B"], "2|b|c|g"),
            (["-env", "A", "'a' : \"$b\" #=\\"], "'a' : \"$b\" #=\\||c|g"),
            (["-envnone"], "|||g"),
            (["-envlist", "B"], "|b||g"),
            (["-envall"], "|b|c|g"),
            ([], "||c|g"),
        ]
        arguments = [word for options, _ in options_and_values for word in (":", *options, *report)]
        self.assertEqual(
            self.lines(*launch_options, *arguments[1:], **expected),
            [f"{index} {index}|{values}|7" for index, (_, values) in enumerate(options_and_values)],
        )

    def check_rank_variables(self, hosts, *launch_options, **expected):
        """Checks the variables of Hydra and Open MPI in a job whose rank i is on hosts[i]."""
        script = "echo $PMI_RANK $PMI_SIZE $MPI_LOCALRANKID $MPI_LOCALNRANKS" + "".join(
            f" $OMPI_COMM_WORLD_{name}" for name in ("RANK", "SIZE", "LOCAL_RANK", "LOCAL_SIZE")
        )
        positions = [
            (rank, len(hosts), hosts[:rank].count(host), hosts.count(host)) for rank, host in enumerate(hosts)
        ]
        self.assertEqual(
            self.lines(*launch_options, "-n", len(hosts), "sh", "-c", script, **expected),
            [" ".join(map(str, position * 2)) for position in positions],
        )

    def wait_until_exited(self, pids):
        deadline = time.monotonic() + TIMEOUT
        while any(map(is_alive, pids)):
            self.assertLess(time.monotonic(), deadline, "a process outlived the job")
            time.sleep(0.01)
