"""The jobs that each provider must pass, for software_providers.py and soft_roce.py."""

import os
import re
import shlex
from pathlib import Path
from typing import NamedTuple

from cluster import compile_program


class Job(NamedTuple):
    name: str
    program: str
    size: int
    variables: dict


def get_libfabric_variables():
    """Returns the variables that select each libfabric: the system's, and that of TEST_OTHER_LIBFABRIC."""
    other = os.environ.get("TEST_OTHER_LIBFABRIC")
    if not other:
        return {"system": {}}
    # LD_LIBRARY_PATH would also select the other libraries of that directory, which may include an MPI.
    return {"system": {}, "other": {"LD_PRELOAD": str((Path(other) / "libfabric.so.1").resolve(strict=True))}}


def build_jobs(sources, work_directory):
    """Compiles `sources` in `work_directory`, where the jobs must also run.

    Each runs with default settings, and with WEFT_RDMA=always on imitated nodes if it has a size for them.
    """
    libraries = shlex.split(os.environ.get("TEST_LIBS", "-lcmocka"))
    libfabrics = get_libfabric_variables()
    jobs = []
    for source in map(Path, sources):
        compile_program(source, work_directory / source.stem, *libraries, "-lm")
        sizes = dict(re.findall(r"^// (fabric|mixed): (\d+)", source.read_text(), re.MULTILINE))
        default = (sizes.get("fabric", 3), {"WEFT_TRANSPORT": "fabric"})
        forced = (sizes["mixed"], {"WEFT_IMITATE_NODES": "2"}) if "mixed" in sizes else default
        for libfabric, selection in libfabrics.items():
            for policy, (size, layout) in (("auto", default), ("always", forced)):
                variables = {**selection, **layout, "WEFT_RDMA": policy}
                jobs.append(
                    Job(f"{source.stem}-{libfabric}-{policy}", f"./{source.stem}", int(size), variables)
                )
    return jobs
