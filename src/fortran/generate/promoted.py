"""Writes mpif.h and the modules for programs that are compiled with promoted kinds, as by -fdefault-real-8.

Every procedure has an explicit interface, so an integer argument of another kind does not compile. Buffers
are passed as descriptors to entries that compare their kind with the datatype.
"""

import re
import string
import textwrap
from dataclasses import replace

import interfaces
from procedures import Procedure

PREFIXES = ("", "P")


def format_declarations(procedure: Procedure) -> list[str]:
    """The declarations of the mpi module, but with descriptors for buffers."""
    attributes = ", asynchronous" if procedure.is_asynchronous else ""
    return [
        f"type(*){attributes} :: {p.name}(..)"
        if p.kind == "buffer" and procedure.has_descriptors
        else interfaces.format_mpi_declaration(procedure, p, c_ptr=False)
        for p in procedure.parameters
    ] + ([] if procedure.result else ["integer :: ierror"])


def format_header_interface(procedure: Procedure) -> str:
    """Valid in both source forms: one-letter dummy names make continuation lines unnecessary."""
    name = procedure.name
    parameters = tuple(
        replace(p, name=letter)
        for p, letter in zip(procedure.parameters, string.ascii_lowercase, strict=False)
    )
    dummies = ",".join([p.name for p in parameters] + ([] if procedure.result else ["z"]))
    declarations = "\n".join(format_declarations(replace(procedure, parameters=parameters)))
    declarations = re.sub(r"\b(integer|logical) ::", r"\1(kind=4) ::", declarations).replace("ierror", "z")
    # A generic interface would forbid sequence association, so a pointer gives the entry its MPI name.
    symbol = procedure.short_name if procedure.has_descriptors else name
    lines = ["interface", f"subroutine {symbol}({dummies})", "import"]
    lines += [*declarations.replace("(count,", "(a,").splitlines(), "end subroutine", "end interface"]
    if symbol != name:
        lines.append(f"procedure({symbol}),pointer::{name}=>{symbol}")
    return "".join(f"{line}\n" if line.startswith("!") else f"      {line}\n" for line in lines)


def format_header_interfaces(procedures: list[Procedure]) -> str:
    return "".join(
        format_header_interface(p)
        for p in procedures
        if not p.large
        and p.result in ("", "void")
        and not (p.has_kind("baseptr") or p.has_kind("f08_status"))
    )


def format_modules(procedures: list[Procedure], mpi_source: str, f08_source: str) -> str:
    names = [
        (p, prefix + p.name) for p in procedures if p.has_descriptors and not p.large for prefix in PREFIXES
    ]
    bodies = [interfaces.format_body(p, f"{name}_k", format_declarations(p)) for p, name in names]
    renames = ", ".join(["use weft_mpi_promoted", *(f"{name}=>{name}_k" for _, name in names)])
    unchecked = interfaces.format_mpi_interfaces([p for p in procedures if not p.has_descriptors])
    # A profiler in Fortran needs the standard's specific names to exist.
    specifics = [interfaces.format_f08_body(p, x) for p in procedures if p.has_descriptors for x in PREFIXES]
    generics = interfaces.format_f08_interfaces(procedures).replace("_f08ts(", "_k(")
    return "".join(
        [
            "module weft_mpi_promoted\nuse weft_mpi_common\n",
            interfaces.format_block("", bodies),
            "end module\n",
            mpi_source.replace("use weft_mpi_common", " &\n".join(textwrap.wrap(renames, 120))).replace(
                "include 'mpi_interfaces.inc'", unchecked
            ),
            f08_source.replace(
                "include 'f08_interfaces.inc'", generics + interfaces.format_block("", specifics)
            ),
        ]
    )
