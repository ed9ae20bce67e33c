"""A private Slurm cluster for tests."""

import socket
import subprocess

from cluster import Namespace, to_strings

NODES = ("n1", "n2")


def start_slurm(test):
    """Starts a cluster whose NODES have four CPUs each, and stops it when the ClusterTest `test` ends.

    Returns the prefix that runs a command in the cluster's network namespace. Slurm's commands need it: even
    `srun --version` uses the network.
    """
    test.require_programs("mungekey", "munged", "slurmctld", "slurmd", "sinfo", "srun")
    network = Namespace(test)
    network.run_ip("address add 127.0.0.2/8 dev lo")  # or getaddrinfo treats IPv4 as unconfigured
    directory = test.directory
    directory.chmod(0o755)
    settings = {
        "ClusterName": "weft",
        "SlurmctldHost": f"{socket.gethostname().split('.')[0]}(127.0.0.1)",
        "AuthInfo": f"socket={directory}/munge",
        "StateSaveLocation": directory,
        "SlurmdSpoolDir": directory / "%n",
        "TmpFS": directory / "%n",
        "SlurmctldPidFile": directory / "controller.pid",
        "SlurmdPidFile": directory / "%n.pid",
        "ProctrackType": "proctrack/linuxproc",
        "SlurmdParameters": "config_overrides",
        "SelectType": "select/cons_tres",
    }
    lines = [f"{key}={value}" for key, value in settings.items()]
    lines += [
        f"NodeName={node} NodeAddr=127.0.0.1 Port={port} CPUs=4" for port, node in enumerate(NODES, 7001)
    ]
    lines += ["PartitionName=all Nodes=ALL Default=YES"]
    (directory / "slurm.conf").write_text("\n".join(lines) + "\n")
    test.environment["SLURM_CONF"] = str(directory / "slurm.conf")

    subprocess.run(to_strings(["mungekey", "--create", "--keyfile", directory / "key"]), check=True)
    files = [f"--{name}-file={directory}/{name}" for name in ("key", "pid", "seed")]
    test.start("munged", "--foreground", f"--socket={directory}/munge", *files, output=subprocess.DEVNULL)
    test.wait_until((directory / "munge").exists)

    prefix = network.command_prefix
    test.start(*prefix, "slurmctld", "-D", output=subprocess.DEVNULL)
    for node in NODES:
        (directory / node).mkdir()
        script = 'hostname "$0" && exec slurmd -D -N "$0"'
        test.start(*prefix, "unshare", "--uts", "sh", "-c", script, node, output=subprocess.DEVNULL)
    expected = f"{len(NODES)} idle\n"
    test.wait_until(lambda: test.start(*prefix, "sinfo", "-ho", "%D %t").communicate()[0] == expected)
    return prefix
