"""How the Fortran bindings of the three ABIs differ. The peers' values come from probing their binaries."""

import re
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Abi:
    """A pattern is matched against the whole name of a C function."""

    name: str
    # Whether Weft has headers and modules for it. If so, mpi_f08 has large counts and passes descriptors.
    has_modules: bool = True
    # Whether C's handles, other than files, are the integers that Fortran has.
    has_integer_handles: bool = False
    # Whether Fortran's MPI_ procedures call C's PMPI_ functions, so that a profiler in C does not see them.
    bypasses_c_profiling: bool = False
    # The MPIX_ functions that have a binding.
    extensions: str = (
        "MPIX_(Type_(serialize|deserialize|fingerprint)|GPU_query_support|Query_.*_support|Comm_.*)"
    )
    # The functions whose input strings lose their leading blanks as well as their trailing ones.
    strips_leading_blanks: str = "MPI_(Info_|Comm_spawn).*"
    # The functions whose callbacks get the caller's extra_state variable, and not a copy.
    shares_extra_state: str = ""
    # The info parameters that mpi_f08 lacks.
    omits_f08_info: str = ""
    # Other names that a release's mpi_f08 gives to procedures.
    f08_synonyms: dict[str, str] = field(default_factory=dict)


def matches(pattern: str, name: str) -> bool:
    return re.fullmatch(pattern, name) is not None


STANDARD = Abi("standard")

MPICH = Abi(
    "mpich",
    has_integer_handles=True,
    extensions=f"{STANDARD.extensions}|MPIX_.*_enqueue",
    strips_leading_blanks="MPI_(Info_|Comm_spawn|File_open|File_delete).*",
    shares_extra_state=".*",
    f08_synonyms={f"MPI_Remove_error_{x}": f"MPI_Delete_error_{x}" for x in ("class", "code", "string")},
)

OPENMPI = Abi(
    "openmpi",
    has_modules=False,
    bypasses_c_profiling=True,
    extensions="MPIX_Comm_.*",
    strips_leading_blanks=".*",
    shares_extra_state="MPI_Grequest_start",
    omits_f08_info="MPI_P(send|recv)_init",
    f08_synonyms={"MPI_Ineighbor_alltoallv": "MPI_Ineighbor_alltoallv_init"},
)

ABIS = (MPICH, STANDARD, OPENMPI)
