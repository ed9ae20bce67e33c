"""Builds the benchmark's programs for an MPI library, and provides the command that launches them."""

import hashlib
import os
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from groups import Group

SOURCE_DIRECTORY = Path(__file__).resolve().parent
FORTRAN = ("mpif.h", "use_mpi", "use_mpi_f08")
LOOPBACK = {"FI_TCP_IFACE": "lo", "FI_NET_IFACE": "lo", "FI_SOCKETS_IFACE": "lo", "UCX_TLS": "self,sm"}


class BuildError(Exception):
    """A program cannot be built for a library."""


def run_command(command: list[str], directory: Path | None = None) -> str:
    try:
        done = subprocess.run(
            command, cwd=directory, capture_output=True, text=True, stdin=subprocess.DEVNULL
        )
    except OSError as error:
        raise BuildError(str(error)) from error
    if done.returncode:
        raise BuildError(done.stderr.strip()[:2000])
    return done.stdout


@dataclass(frozen=True)
class Library:
    name: str
    prefix: Path

    @property
    def family(self) -> str:
        if (self.prefix / "bin/weft").exists():
            return "weft"
        if (self.prefix / "bin/ompi_info").exists():
            return "openmpi"
        return "intel" if (self.prefix / "bin/impi_info").exists() else "mpich"

    def get_flags(self, wrapper: str) -> list[str]:
        """Without the wrapper's compiler, so that all get the same, and without its run-time paths."""
        words = shlex.split(run_command([str(self.prefix / "bin" / wrapper), "-show"]))
        return [word for word in words if word.startswith(("-I", "-L", "-l"))]

    def get_launch_command(self, group: Group) -> tuple[list[str], dict[str, str]]:
        """The command that starts a job, with the library's best-known settings, and its environment."""
        command = [str(self.prefix / "bin/mpiexec"), "-n", str(group.ranks)]
        command += ["--with-ft", "ulfm"] if group.fault_tolerant else []
        settings = LOOPBACK | {"LD_LIBRARY_PATH": str(self.prefix / "lib")}
        if self.family == "weft":
            if group.tcp:
                settings |= {"WEFT_TRANSPORT": "fabric", "FI_PROVIDER": "net,tcp"}
            if group.imitated_nodes > 1:
                settings |= {"WEFT_IMITATE_NODES": str(group.imitated_nodes), "FI_PROVIDER": "net,tcp"}
        elif self.family == "openmpi":
            command += ["--allow-run-as-root", "--oversubscribe", "--mca", "pml", "ob1"]
            command += ["--mca", "btl_tcp_if_include", "lo"]
            shared_memory = "smcuda" if group.program == "gpu" else "sm"
            command += ["--mca", "btl", "self,tcp" if group.tcp else f"self,{shared_memory}"]
            if group.program == "gpu":
                command += ["--mca", "opal_cuda_support", "1"]
            if group.tcp:  # or windows and collectives would still use shared memory
                command += ["--mca", "osc", "^sm,ucx", "--mca", "coll", "^sm,han"]
        elif self.family == "intel":
            settings |= {
                "I_MPI_ROOT": str(self.prefix),
                "I_MPI_FABRICS": "ofi" if group.tcp else "shm",
                "FI_PROVIDER": "tcp",
                "FI_PROVIDER_PATH": str(self.prefix / "lib"),
                "PATH": f"{self.prefix}/bin:{os.environ['PATH']}",
            }
            if group.tcp:  # or barriers, broadcasts and reductions would still use shared memory
                settings |= {"I_MPI_COLL_INTRANODE": "pt2pt"}
        else:
            if group.ranks <= (os.cpu_count() or 1):
                command += ["-bind-to", "core"]
            if group.tcp:
                settings |= {"MPIR_CVAR_CH4_NETMOD": "ofi", "FI_PROVIDER": "tcp", "MPIR_CVAR_NOLOCAL": "1"}
        return command, os.environ | settings


@dataclass(frozen=True)
class Builder:
    weft: Library
    directory: Path
    options: list[str]

    def build_program(self, name: str, library: Library, abi: str) -> Path:
        if not (library.prefix / "include/mpi.h").exists():  # a run-time package
            if not (library.prefix / "lib/libmpi.so.12").exists() or name in ("use_mpi", "use_mpi_f08"):
                raise BuildError("it has no headers or modules")
            library, abi = self.weft, "mpich"
        flags = self.get_c_flags(library, abi)
        cxx = [*shlex.split(os.environ.get("CXX", "g++")), "-std=c++20", "-pthread", *self.options]
        compile_cxx = [*cxx, "-DMPICH_SKIP_MPICXX", "-DOMPI_SKIP_MPICXX", "-c"]
        compile_cxx += [flag for flag in flags if flag.startswith("-I")]
        compile_cxx += ["-idirafter", str(self.weft.prefix / "include")]  # for the C++ interface
        inputs = sorted(SOURCE_DIRECTORY.glob("*.hpp")) + sorted(library.prefix.glob("include/mpi*.h"))
        objects = [self.make(library, compile_cxx, [SOURCE_DIRECTORY / "harness.cpp"], inputs)]
        if name in FORTRAN:
            flags = [*self.get_fortran_flags(library, abi), "-lgfortran"]
            compile_fortran = [*shlex.split(os.environ.get("FC") or "gfortran"), "-O2", "-cpp", "-c", *flags]
            compile_fortran += ["-fallow-argument-mismatch"] if name == "mpif.h" else [f"-D{name.upper()}"]
            objects.append(self.make(library, compile_fortran, [SOURCE_DIRECTORY / "calls.F90"], inputs))
            name = "fortran"
        if name == "gpu":
            nvcc = [*shlex.split(os.environ.get("NVCC") or "nvcc"), "-std=c++20", "-O2", "-arch=all-major"]
            compile_cuda = [*nvcc, "-c", *(flag for flag in compile_cxx if flag.startswith(("-I", "-D")))]
            objects.append(self.make(library, compile_cuda, [SOURCE_DIRECTORY / "gpu.cu"], inputs))
            return self.make(library, nvcc, objects, [], [*flags, "-Xlinker", "--allow-shlib-undefined"])
        if name == "cxx":
            inputs += sorted(self.weft.prefix.glob("include/weft/**/*.hpp"))
        objects.append(self.make(library, compile_cxx, [SOURCE_DIRECTORY / f"{name}.cpp"], inputs))
        return self.make(library, cxx, objects[::-1], [], [*flags, "-Wl,--allow-shlib-undefined"])

    def get_c_flags(self, library: Library, abi: str) -> list[str]:
        if library.family != "weft" or abi == "mpich":
            return library.get_flags("mpicc")
        if abi == "standard":
            return library.get_flags("mpicc_abi")
        return [f"-I{library.prefix}/include/weft/openmpi", f"-L{library.prefix}/lib", "-l:libmpi.so.40"]

    def get_fortran_flags(self, library: Library, abi: str) -> list[str]:
        if library.family != "weft" or abi == "mpich":
            return library.get_flags("mpifort")
        if abi == "standard":
            return library.get_flags("mpifort_abi")
        # Weft has no Fortran headers in this ABI.
        includes = shlex.split(run_command(["mpifort.openmpi", "--showme:compile"]))
        return [*includes, f"-L{library.prefix}/lib", "-l:libmpi_mpifh.so.40", "-l:libmpi.so.40"]

    def make(
        self,
        library: Library,
        command: list[str],
        sources: list[Path],
        headers: list[Path],
        links: list[str] | None = None,
    ) -> Path:
        """Runs a compiler, unless it has already been run on the same inputs."""
        command = [*command, *map(str, sources), *(links or [])]
        digest = hashlib.sha256(shlex.join(command).encode())
        for path in sources + headers:
            digest.update(path.read_bytes())
        stem = f"{sources[0].stem.split('-')[0]}-{digest.hexdigest()[:12]}"
        target = self.directory / (stem if links else f"{stem}.o")
        if not target.exists():
            if not links:
                print(f"compiling {sources[0].name} for {library.name}", file=sys.stderr)
            self.directory.mkdir(parents=True, exist_ok=True)
            run_command([*command, "-o", f"{target}.part"], self.directory)
            Path(f"{target}.part").rename(target)
        return target
