"""The groups of cases: which program runs each, and how."""

import random
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Group:
    program: str  # PROGRAM.cpp, "gpu" for gpu.cu, or a Fortran interface for calls.F90
    suite: str = "all"
    ranks: int = 2
    tcp: bool = False
    name_filter: str = ""  # only the cases whose name has this
    abi: str = "mpich"  # Weft's; a peer always runs in its own
    imitated_nodes: int = 1  # only Weft can have more
    oversubscribed: bool = False
    fault_tolerant: bool = False  # of the peers, only Open MPI can be
    excluded_family: str = ""  # a family of peers that cannot be made to do the same work


GROUPS = {
    "pack": Group("datatypes", "pack", ranks=1),
    "commit": Group("datatypes", "commit", ranks=1),
    "typed": Group("datatypes", "typed"),
    "external32": Group("datatypes", "external32", ranks=1),
    "serialize": Group("datatypes", "serialize", ranks=1),
    "p2p": Group("messages", "p2p"),
    "odd": Group("messages", "odd"),
    "modes": Group("modes"),
    "queues": Group("messages", "queues"),
    "threads": Group("messages", "threads", name_filter="/8"),
    "threads-at-once": Group("messages", "threads-at-once"),
    "coll": Group("collectives", "coll"),
    "forms": Group("forms"),
    "crowded": Group("collectives", "coll", ranks=8, name_filter="/8", oversubscribed=True),
    "crowded-forms": Group("forms", ranks=5, name_filter="/8", oversubscribed=True),
    "rma": Group("windows", "rma"),
    "rma-modes": Group("windows", "modes"),
    "files": Group("files"),
    "overlap": Group("overlap"),
    "nodes-coll": Group("collectives", "large", ranks=4, imitated_nodes=2),
    "create": Group("objects", "create"),
    "growth": Group("objects", "growth"),
    "tcp": Group("messages", "transfer", tcp=True),
    "tcp-typed": Group("datatypes", "typed", tcp=True, name_filter="large"),
    "tcp-odd": Group("messages", "odd", tcp=True),
    "tcp-modes": Group("modes", tcp=True),
    "tcp-coll": Group("collectives", "coll", tcp=True),
    "tcp-overlap": Group("overlap", tcp=True),
    "tcp-forms": Group("forms", tcp=True, name_filter="/blocking"),
    # On one host, Open MPI keeps allocated windows and all locks in shared memory, whatever its transport.
    "tcp-rma": Group("windows", "network", tcp=True, excluded_family="openmpi"),
    "gpu-pack": Group("gpu", "pack", ranks=1),
    "gpu-typed": Group("gpu", "typed"),
    "gpu": Group("gpu", "contiguous"),
    "abi-mpich": Group("calls"),
    "abi-standard": Group("calls", abi="standard"),
    "abi-openmpi": Group("calls", abi="openmpi"),
    "mpif.h": Group("mpif.h"),
    "use-mpi": Group("use_mpi"),
    "use-mpi-f08": Group("use_mpi_f08"),
    "mpif.h-standard": Group("mpif.h", abi="standard"),
    "use-mpi-standard": Group("use_mpi", abi="standard"),
    "use-mpi-f08-standard": Group("use_mpi_f08", abi="standard"),
    "mpif.h-openmpi": Group("mpif.h", abi="openmpi"),
    "use-mpi-openmpi": Group("use_mpi", abi="openmpi"),
    "use-mpi-f08-openmpi": Group("use_mpi_f08", abi="openmpi"),
    "cxx": Group("cxx"),
    "recovery": Group("recovery", ranks=4, fault_tolerant=True),
    "recovery-16": Group("recovery", ranks=16, fault_tolerant=True),
    "start": Group("collectives", "start"),
    "start-16": Group("collectives", "start", ranks=16),
    "memory": Group("collectives", "memory", ranks=16),
}

# The groups whose cases a seed can draw.
SEEDED_GROUPS = {
    name: GROUPS[name]
    for name in (
        *("pack", "commit", "typed", "p2p", "rma", "tcp-typed"),
        *("abi-mpich", "abi-standard", "abi-openmpi", "mpif.h", "use-mpi", "use-mpi-f08", "cxx"),
    )
} | {
    "threads": Group("messages", "threads"),
    "coll": Group("forms"),
    "crowded": Group("forms", oversubscribed=True),
}


def draw_group(name: str, seed: int) -> Group:
    group = SEEDED_GROUPS[name]
    rank_count = random.Random(seed).randint(3, 12) if group.oversubscribed else group.ranks
    return replace(group, suite=f"{group.suite}:{seed}", ranks=rank_count)
