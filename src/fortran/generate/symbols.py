"""The names under which each ABI exports a procedure. The first of a list is that of the function."""

from abis import MPICH, OPENMPI
from procedures import Procedure


def get_manglings(name: str) -> list[str]:
    """Compilers and their options differ in case and in underscores."""
    return [f"{name.lower()}_", name.lower(), f"{name.lower()}__", name.upper()]


def get_prefixes(procedure: Procedure, prefix: str) -> list[str]:
    """The prefixes of the procedures that call the C function with `prefix`."""
    return ["P", ""] if procedure.abi.bypasses_c_profiling else [prefix]


def get_mpif_symbols(procedure: Procedure, prefix: str) -> list[str]:
    """For mpif.h and the mpi module."""
    if procedure.large:
        return []
    names = [*procedure.names, *([f"{procedure.name}_cptr"] if procedure.has_kind("baseptr") else [])]
    prefixed = [each + name for name in names for each in get_prefixes(procedure, prefix)]
    symbols = [symbol for name in prefixed for symbol in get_manglings(name)]
    if procedure.abi is OPENMPI:  # for wrappers and profilers in C
        symbols += [name + suffix for name in prefixed for suffix in ("_f", "_f08")]
        symbols += [f"o{name.lower()}_f" for name in names]
    return symbols


def get_f08_symbols(procedure: Procedure, prefix: str) -> list[str]:
    if not procedure.in_f08:
        return []
    synonym = procedure.abi.f08_synonyms.get(procedure.name)
    suffix = procedure.f08_suffix
    names = [name + suffix for name in (*procedure.names, *([synonym] if synonym else []))]
    if procedure.abi is MPICH and procedure.large:  # MPICH 4.0's name
        names.append(f"{procedure.name.removesuffix('_c')}{suffix}_large")
    prefixed = [each + name for name in names for each in get_prefixes(procedure, prefix)]
    if procedure.abi is MPICH and prefix:
        prefixed += ["P" + name.replace("_", "R_", 1) for name in names]
    return [f"{name.lower()}_" for name in prefixed]


def format_aliases(function: str, symbols: list[str]) -> str:
    return "".join(f"WEFT_ALIAS({function}, {symbol});\n" for symbol in symbols if symbol != function)


def format_exported(parts: list[str]) -> str:
    opening = '#pragma GCC visibility push(default)\nnamespace weft::fortran {\nextern "C" {\n'
    return "\n".join([opening, *parts, "}\n}\n#pragma GCC visibility pop\n"])
