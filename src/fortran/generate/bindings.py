"""bindings.py SOURCE OUTPUT: generates each ABI's Fortran bindings from the tables under SOURCE."""

import re
import sys
from pathlib import Path

import descriptor_entries
import interfaces
import named_constants
import promoted
import support
import wrappers
from abis import ABIS, STANDARD, Abi
from procedures import Procedure, read_procedures
from table import Constant, read_constants, write


def format_fortran_files(
    source: Path, abi: Abi, procedures: list[Procedure], constants: list[Constant]
) -> dict[str, str]:
    """The headers, the sources of the modules, and what those include."""

    def read(*names: str) -> str:
        return "".join((source / "fortran" / name).read_text() for name in names)

    numbers = named_constants.format_numbers(abi, constants)
    handles = named_constants.format_integer_handles(abi, constants)
    declarations = read("mpif.inc", "sentinels.inc", "untyped.inc")
    explicit_kinds = re.sub(r"(?m)^( +(INTEGER|LOGICAL)) ", r"\1(KIND=4) ", numbers + handles + declarations)
    files = {
        "mpif.h": read("default_kinds.inc")
        + numbers
        + named_constants.format_marked_handles(abi, constants)
        + declarations,
        "promoted/mpif.h": explicit_kinds + promoted.format_header_interfaces(procedures),
        "promoted/modules.f90": promoted.format_modules(procedures, read("mpi.f90"), read("mpi_f08.f90")),
        "numbers.inc": numbers,
        "integer_handles.inc": handles,
        "typed_handles.inc": named_constants.format_typed_handles(abi, constants),
        "status_type.inc": named_constants.format_status_type(abi, constants),
        "handle_types.inc": named_constants.format_handle_types(),
        "mpi_interfaces.inc": interfaces.format_mpi_interfaces(procedures),
        "f08_interfaces.inc": interfaces.format_f08_interfaces(procedures),
    }
    if abi is not STANDARD:
        return files
    # With a name of its own, this ABI's common module cannot be confused with the other's.
    files["modules.f90"] = read("weft_mpi_common.f90", "mpi.f90", "mpi_f08.f90")
    return {name: text.replace("weft_mpi_common", "weft_mpi_abi_common") for name, text in files.items()}


def main(source: Path, output: Path) -> None:
    constants = read_constants(source / "api")
    for abi in ABIS:
        directory, procedures = output / abi.name, read_procedures(source, abi)
        write(directory / "entries.inc", wrappers.format_entries(procedures))
        write(directory / "support.inc", support.format_support(abi, procedures, constants))
        if not abi.has_modules:
            continue
        write(directory / "descriptor_entries.inc", descriptor_entries.format_entries(procedures))
        declared = [procedure for procedure in procedures if not procedure.is_ambiguous]
        for name, text in format_fortran_files(source, abi, declared, constants).items():
            write(directory / name, text, comment="! {}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
