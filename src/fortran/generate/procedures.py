"""Turns the rows of the function table into Fortran's procedures."""

import base64
import hashlib
import re
from dataclasses import dataclass, replace
from pathlib import Path

from abis import OPENMPI, Abi, matches
from table import CALLBACKS, HANDLES, NUMBERS, Function, Parameter, parse_function, read_chapters, rows

C_ONLY = re.compile(r"MPI_T_.*|MPI_DUP_FN|.*_(c2f|f2c|c2f08|f082c|toint|fromint)")
BEFORE_F08 = re.compile(
    r"MPI_(Attr_.*|Keyval_.*|Address|Errhandler_(create|get|set)|Type_(extent|lb|ub|hvector|hindexed|struct))"
)
# Every ABI has these in Fortran. Where it lacks them in C, support.py defines them.
STATUS_CONVERSIONS = ("MPI_Status_f2f08", "MPI_Status_f082f")
# Fortran cannot tell procedure arguments apart, so the large forms of these keep distinct names.
NOT_OVERLOADED = ("MPI_Op_create", "MPI_Register_datarep")
USES_BUFFER_LATER = re.compile(r".*(_begin|_end|attach|Get_address|Free_mem).*")

# Callers may give arguments by keyword, so these need the standard's Fortran names.
NAMES = {"indx": "index", "assertion": "assert"}

# Where the C type is ambiguous, the name selects the Fortran kind, and the direction if that differs.
KINDS_BY_NAME = {
    "array_of_errcodes": ("errcodes", "out"),
    "base": ("buffer", "inout"),
    "baseptr": ("baseptr", "out"),
    "buffer_addr": ("detached", "out"),
    "buflen": ("length", ""),
    "destweights": ("weights", ""),
    "digest": ("digest", "out"),
    "f08_status": ("f08_status", "inout"),
    "f_status": ("f_status", "inout"),
    "pset_len": ("length", ""),
    "ranges": ("ranges", ""),
    "sourceweights": ("weights", ""),
    "weights": ("weights", ""),
}
IRREGULAR_KINDS = (
    "by_address",
    "callback_state",
    "narrow",
    "narrow_callback_state",
    "strings",
    "string_table",
)
KNOWN_KINDS = {*NUMBERS, *HANDLES, *IRREGULAR_KINDS, "buffer", "status", "string"} | {
    kind for kind, _ in KINDS_BY_NAME.values()
}


@dataclass(frozen=True)
class Procedure:
    abi: Abi
    name: str  # of the C function
    older_name: str  # if the ABI has one
    parameters: tuple[Parameter, ...]
    large: bool
    result: str  # a C type, or nothing for a subroutine with ierror
    adapter: str
    adapter_kind: str
    in_c: bool
    in_f08: bool
    # Whether it differs from the form with int only in MPI_Aint and MPI_Count, which are one Fortran kind.
    # Weft's modules cannot declare it, but programs built for MPICH may import it.
    is_ambiguous: bool

    @property
    def names(self) -> list[str]:
        return [self.name, self.older_name] if self.older_name else [self.name]

    @property
    def generic(self) -> str:
        plain = self.name.removesuffix("_c")
        return self.name if plain in NOT_OVERLOADED else plain

    @property
    def has_buffer(self) -> bool:
        return any(parameter.kind == "buffer" for parameter in self.parameters)

    @property
    def is_asynchronous(self) -> bool:
        """Whether its buffers are in use outside the call."""
        return (
            self.has_kind("request") or self.has_kind("win") or bool(USES_BUFFER_LATER.fullmatch(self.name))
        )

    @property
    def has_descriptors(self) -> bool:
        """Whether its form in mpi_f08 takes array descriptors."""
        return self.abi.has_modules and self.in_f08 and self.has_buffer

    @property
    def f08_suffix(self) -> str:
        return "_f08ts" if self.has_descriptors else "_f08"

    @property
    def short_name(self) -> str:
        """A stable name of 7 characters for the checked entry, which fits a line of fixed-form source."""
        return "mpi" + base64.b32encode(hashlib.sha256(self.name.encode()).digest())[:4].decode().lower()

    def has_kind(self, kind: str) -> bool:
        return any(parameter.kind == kind for parameter in self.parameters)

    def get_number_type(self, parameter: Parameter) -> str:
        return NUMBERS[parameter.kind][self.large]

    def get_callback_type(self, parameter: Parameter) -> str:
        return CALLBACKS[parameter.kind][self.large] if parameter.kind in CALLBACKS else parameter.kind


def is_callback(parameter: Parameter) -> bool:
    return parameter.kind.endswith("_function")


def convert_to_fortran(function: Function, parameter: Parameter) -> Parameter:
    parameter = replace(parameter, name=NAMES.get(parameter.name, parameter.name))
    if parameter.name in KINDS_BY_NAME and parameter.kind != "aint":
        kind, direction = KINDS_BY_NAME[parameter.name]
        return replace(parameter, kind=kind, direction=direction or parameter.direction, array=False)
    if function.name == "MPI_Cancel":  # C passes its request by address, but does not change it
        return replace(parameter, direction="in", modifier="address")
    return parameter


def is_known(parameter: Parameter, adapted: bool) -> bool:
    return adapted if is_callback(parameter) else parameter.kind in KNOWN_KINDS


def create_procedures(abi: Abi, function: Function, irregular: Function | None) -> list[Procedure]:
    row = irregular or function
    parameters = tuple(convert_to_fortran(row, parameter) for parameter in row.c_parameters)
    adapter = irregular.options.get("->", "") if irregular else ""
    for parameter in parameters:
        if not is_known(parameter, bool(adapter)):
            raise SystemExit(f"{function.name}: {parameter.name} needs a row in src/fortran/irregular.txt")
    result = row.options.get("direct", "int")
    widens = any(parameter.has_large_form and parameter.kind != "bytes" for parameter in parameters)
    return [
        Procedure(
            abi=abi,
            name=name,
            older_name=function.open_mpi_name if abi is OPENMPI else "",
            parameters=parameters,
            large=name.endswith("_c"),
            result="" if result == "int" else result,
            adapter=adapter,
            adapter_kind=row.options.get("on", "") if adapter else "",
            in_c=abi.name in function.abis,
            in_f08=not BEFORE_F08.fullmatch(name),
            is_ambiguous=is_large_form and not widens,
        )
        for name, is_large_form in function.forms()
        if abi.has_modules or not name.endswith("_c")
    ]


def has_binding(abi: Abi, function: Function) -> bool:
    if function.name in STATUS_CONVERSIONS:
        return True
    if abi.name not in function.abis or C_ONLY.fullmatch(function.name):
        return False
    return function.name.startswith("MPI_") or matches(abi.extensions, function.name)


def read_procedures(source: Path, abi: Abi) -> list[Procedure]:
    irregular = {row.name: row for row in map(parse_function, rows(source / "fortran/irregular.txt"))}
    return [
        procedure
        for functions in read_chapters(source / "api").values()
        for function in functions
        if has_binding(abi, function)
        for procedure in create_procedures(abi, function, irregular.get(function.name))
    ]
