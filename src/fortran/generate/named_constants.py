"""Writes Fortran's constants, and the types of handles."""

import ctypes
import re

from abis import Abi
from table import HANDLES, Constant

HANDLE_TYPES = sorted({c_type for c_type, _ in HANDLES.values()})
C_ONLY = re.compile(r"MPI_[TF]_.*|MPIR_.*")
PREDEFINED_KEYVALS = (0x644, 0x660)  # their top bits in MPICH, for communicators and for windows
KINDS = {"MPI_INTEGER_KIND": 4, "MPI_ADDRESS_KIND": 8, "MPI_COUNT_KIND": 8, "MPI_OFFSET_KIND": 8}


# The datatypes for default real kinds, and the parameter of mpif.h that is 1 if that kind is promoted.
PROMOTION_FLAGS = dict.fromkeys(("MPI_REAL", "MPI_2REAL", "MPI_COMPLEX"), "WEFT_REAL") | dict.fromkeys(
    ("MPI_DOUBLE_PRECISION", "MPI_2DOUBLE_PRECISION", "MPI_DOUBLE_COMPLEX"), "WEFT_DOUBLE"
)


def get_fortran_value(abi: Abi, constant: Constant) -> int:
    value = ctypes.c_int32(int(constant.values[abi.name].rpartition("=")[2], 0)).value
    if constant.name.startswith("MPI_MAX_"):  # a Fortran string has no null terminator
        return value - 1
    return value + 1 if constant.c_type == "int" and value >> 20 in PREDEFINED_KEYVALS else value


def select_constants(abi: Abi, constants: list[Constant], c_types: list[str]) -> list[tuple[str, str, int]]:
    return [
        (constant.name, constant.c_type, get_fortran_value(abi, constant))
        for constant in constants
        if abi.name in constant.values and constant.c_type in c_types and not C_ONLY.fullmatch(constant.name)
    ]


def format_parameter(name: str, value: int | str, type_spec: str = "INTEGER") -> str:
    """Valid in both fixed and free source form."""
    return f"      {type_spec} {name}\n      PARAMETER ({name}={value})\n"


def get_status_layout(abi: Abi, constants: list[Constant]) -> dict[str, int]:
    """The size of a status, and the indexes of its public fields."""
    c_values = {constant.name: constant.values.get(abi.name, "") for constant in constants}
    indexes = {f"MPI_{field}": int(c_values[f"MPI_F_{field}"]) + 1 for field in ("SOURCE", "TAG", "ERROR")}
    return indexes | {"MPI_STATUS_SIZE": int(c_values["MPI_F_STATUS_SIZE"])}


def format_status_type(abi: Abi, constants: list[Constant]) -> str:
    """The three public fields are adjacent, at one end."""
    layout = get_status_layout(abi, constants)
    components = [
        "  integer(kind=MPI_INTEGER_KIND) :: MPI_SOURCE, MPI_TAG, MPI_ERROR\n",
        "  integer(kind=MPI_INTEGER_KIND), private :: size_and_cancelled(MPI_STATUS_SIZE - 3)\n",
    ]
    ordered = components if layout["MPI_SOURCE"] == 1 else reversed(components)
    return f"type, bind(C) :: MPI_Status\n{''.join(ordered)}end type\n"


def format_numbers(abi: Abi, constants: list[Constant]) -> str:
    fortran_values = KINDS | get_status_layout(abi, constants)
    return "".join(
        [format_parameter(name, value) for name, value in fortran_values.items()]
        + [format_parameter(name, value) for name, _, value in select_constants(abi, constants, ["int"])]
        + [
            format_parameter(name, v, "INTEGER(KIND=MPI_OFFSET_KIND)")
            for name, _, v in select_constants(abi, constants, ["MPI_Offset"])
        ]
    )


def format_integer_handles(abi: Abi, constants: list[Constant]) -> str:
    return "".join(
        format_parameter(name, value) for name, _, value in select_constants(abi, constants, HANDLE_TYPES)
    )


def format_marked_handles(abi: Abi, constants: list[Constant]) -> str:
    """The handles of mpif.h, which marks datatypes for promoted kinds; see arguments.hpp."""
    return "".join(
        format_parameter(name, f"{value}+2**24*{PROMOTION_FLAGS[name]}" if name in PROMOTION_FLAGS else value)
        for name, _, value in select_constants(abi, constants, HANDLE_TYPES)
    )


def format_typed_handles(abi: Abi, constants: list[Constant]) -> str:
    return "".join(
        f"type({c_type}), parameter :: {name} = {c_type}({value})\n"
        for name, c_type, value in select_constants(abi, constants, HANDLE_TYPES)
    )


def format_handle_types() -> str:
    """The types and their operators: the end of a module's specification, and all of its procedures."""
    types, functions = "", ""
    for c_type in HANDLE_TYPES:
        types += f"type, bind(C) :: {c_type}\n  integer(kind=MPI_INTEGER_KIND) :: MPI_VAL\nend type\n"
        for operator, verb in (("==", "equal"), ("/=", "unequal")):
            name = f"{verb}_{c_type.removeprefix('MPI_').lower()}"
            types += f"private :: {name}\n"
            types += f"interface operator({operator})\n  module procedure {name}\nend interface\n"
            functions += (
                f"elemental logical function {name}(a, b)\n  type({c_type}), intent(in) :: a, b\n"
                f"  {name} = a%MPI_VAL {operator} b%MPI_VAL\nend function\n"
            )
    return f"{types}contains\n{functions}"
