#!/usr/bin/env python3
"""soft_roce.py SOURCE.c...: runs MPI programs over libfabric's verbs provider on Soft-RoCE, in QEMU.

The guest has no link to the outside, and mounts this machine's root read-only. The first run downloads
Debian's kernel. TEST_OTHER_LIBFABRIC names the directory of a second libfabric.
"""

import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from cluster import MPIEXEC, SOURCE_DIRECTORY, compile_program, to_strings
from provider_matrix import build_jobs

PACKAGES = ["qemu-system-x86", "busybox-static", "cpio", "kmod", "iproute2", "ibverbs-providers"]
MODULES = ["virtio_pci", "9pnet_virtio", "9p", "dummy", "crc32_generic", "rdma_rxe", "rdma_ucm"]
KERNEL_DIRECTORY = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "weft/soft-roce-kernel"
JOB_TIMEOUT = int(os.environ.get("TEST_TIMEOUT", "600"))
BOOT_TIMEOUT = 300

# Process 1 of the guest. /mnt is the work directory, which this script shares with it.
INIT_SCRIPT = """#!/busybox sh
for module in {modules}; do /busybox insmod "/$module"; done
mount() {{ /busybox mkdir -p "/root$3" && /busybox mount -t "$1" -o "${{4:-rw}}" "$2" "/root$3"; }}
mount 9p root "" ro,trans=virtio,cache=loose,msize=262144
mount 9p work /mnt trans=virtio
mount proc proc /proc
mount sysfs sysfs /sys
mount devtmpfs devtmpfs /dev
mount tmpfs tmpfs /dev/shm
/busybox chroot /root /bin/sh /mnt/jobs.sh
/busybox poweroff -f
"""

# Emulation is slow, so the model tests are shortened. The MTU saves three packets in four, and verbs would
# search all of the kernel's symbols at each start.
JOBS_PROLOGUE = """set -e
export TEST_BATCHES=10 TEST_EPOCHS=1 TEST_MAX_LENGTH=400 TEST_ROUNDS=2
export PATH=/usr/sbin:/usr/bin:/sbin:/bin TMPDIR=/dev/shm
export FI_PROVIDER='verbs;ofi_rxm' FI_VERBS_IFACE=dummy0
ulimit -l unlimited
mount --bind /dev/null /proc/kallsyms
ip link set lo up
ip address add 192.0.2.1/24 dev dummy0
ip link set dummy0 mtu 9000 up
rdma link add rxe0 type rxe netdev dummy0
cd /mnt
set +e
"""


def run_command(*command, **options):
    return subprocess.run(to_strings(command), check=True, stdout=subprocess.PIPE, **options).stdout


def check_prerequisites():
    if platform.machine() != "x86_64" or not shutil.which("dpkg-query"):
        sys.exit("soft_roce.py: this test needs Debian on x86-64")
    query = ["dpkg-query", "--show", "--showformat=${db:Status-Status}"]
    missing = [p for p in PACKAGES if subprocess.run([*query, p], capture_output=True).stdout != b"installed"]
    if missing:
        sys.exit(f"soft_roce.py: packages are missing; run: apt-get install {' '.join(missing)}")


def download_kernel():
    """Unpacks Debian's kernel package in KERNEL_DIRECTORY, which exists only once that is complete."""
    dependencies = subprocess.run(
        ["apt-cache", "depends", "linux-image-amd64"], capture_output=True, text=True
    )
    package = re.search(r"linux-image-\d\S+", dependencies.stdout)
    if not package:
        sys.exit("soft_roce.py: apt does not list linux-image-amd64; run: apt-get update")
    print(f"Downloading {package[0]} to {KERNEL_DIRECTORY}", flush=True)
    KERNEL_DIRECTORY.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=KERNEL_DIRECTORY.parent) as directory:
        root = Path(directory) / "root"
        run_command("apt-get", "download", "-qq", package[0], cwd=directory)
        run_command("dpkg-deb", "--extract", *Path(directory).glob("*.deb"), root)
        run_command("depmod", "--basedir", root, package[0].removeprefix("linux-image-"))
        root.rename(KERNEL_DIRECTORY)


def build_initramfs(kernel_version, work_directory):
    root = work_directory / "initramfs"
    root.mkdir()
    options = ["--dirname", KERNEL_DIRECTORY, "--set-version", kernel_version, "--show-depends", "--all"]
    commands = run_command("modprobe", *options, *MODULES, text=True)
    modules = [Path(path) for path in dict.fromkeys(re.findall(r"^insmod (\S+)", commands, re.MULTILINE))]
    for path in [*modules, "/bin/busybox"]:
        shutil.copy(path, root)
    (root / "init").write_text(INIT_SCRIPT.format(modules=" ".join(module.name for module in modules)))
    (root / "init").chmod(0o755)
    names = "\n".join(path.name for path in root.iterdir()).encode()
    archive = work_directory / "initramfs.cpio"
    archive.write_bytes(run_command("cpio", "--create", "--quiet", "--format=newc", input=names, cwd=root))
    return archive


def write_jobs(jobs, work_directory):
    """Writes jobs.sh, and returns the names of its jobs. The last checks the report of a fallback to TCP."""
    launcher = ["timeout", "-k", 5, JOB_TIMEOUT, MPIEXEC]
    commands = {}
    for job in jobs:
        assignments = [f"{name}={value}" for name, value in job.variables.items()]
        commands[job.name] = shlex.join(
            to_strings(["env", *assignments, *launcher, "-n", job.size, job.program])
        )
    compile_program(SOURCE_DIRECTORY / "examples/halo.c", work_directory / "fallback", "-lm")
    command = ["env", "WEFT_TRANSPORT=fabric", "FI_PROVIDER=^verbs", *launcher, "-n", 2, "./fallback"]
    commands["fallback"] = (
        f"test $({shlex.join(to_strings(command))} 2>&1 | grep -c 'rxe0 port 1 is active') = 1"
    )
    lines = [f"{command} >{name}.log 2>&1; echo $? >{name}.status\n" for name, command in commands.items()]
    (work_directory / "jobs.sh").write_text(JOBS_PROLOGUE + "".join(lines))
    return list(commands)


def run_guest(work_directory, timeout):
    """Returns the output of the guest's console."""
    (kernel,) = KERNEL_DIRECTORY.glob("boot/vmlinuz-*")
    initramfs = build_initramfs(kernel.name.removeprefix("vmlinuz-"), work_directory)
    command = ["timeout", timeout, "qemu-system-x86_64", "-cpu", "max", "-smp", 2, "-m", "3G", "-nic", "none"]
    command += ["-nographic", "-no-reboot", "-kernel", kernel, "-initrd", initramfs]
    command += ["-append", "console=ttyS0 quiet panic=-1 mitigations=off"]
    command += ["-virtfs", "local,mount_tag=root,path=/,readonly=on,multidevs=remap,security_model=none"]
    command += ["-virtfs", f"local,mount_tag=work,path={work_directory},security_model=none"]
    result = subprocess.run(to_strings(command), stdin=subprocess.DEVNULL, capture_output=True)
    return (result.stdout + result.stderr).decode(errors="replace")


def report_job(name, work_directory):
    """Prints the result of a job, and its output if it failed. Returns whether it passed."""
    log, status = work_directory / f"{name}.log", work_directory / f"{name}.status"
    exit_status = status.read_text().strip() if status.exists() else "none"
    print(f"PASS: {name}" if exit_status == "0" else f"FAIL: {name} (exit status: {exit_status})")
    if exit_status != "0" and log.exists():
        print(log.read_text(errors="replace"))
    return exit_status == "0"


def main():
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    os.environ["PATH"] += ":/usr/sbin:/sbin"  # for depmod and modprobe
    check_prerequisites()
    if not KERNEL_DIRECTORY.exists():
        download_kernel()
    with tempfile.TemporaryDirectory() as directory:
        work_directory = Path(directory)
        names = write_jobs(build_jobs(sys.argv[1:], work_directory), work_directory)
        console_output = run_guest(work_directory, BOOT_TIMEOUT + JOB_TIMEOUT * len(names))
        results = [report_job(name, work_directory) for name in names]
        if not all(results):
            sys.exit(f"The guest's console:\n{console_output}")


main()
