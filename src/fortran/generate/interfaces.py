"""Writes the interface blocks of the mpi and mpi_f08 modules."""

import textwrap

from procedures import Procedure, is_callback
from table import HANDLES, NUMBERS, Parameter

TYPES = {
    "double": "real(kind=8)",
    "MPI_Aint": "integer(kind=MPI_ADDRESS_KIND)",
    "MPI_Count": "integer(kind=MPI_COUNT_KIND)",
    "MPI_Offset": "integer(kind=MPI_OFFSET_KIND)",
    "by_address": "logical",
    "logical": "logical",
    "callback_state": "integer(kind=MPI_ADDRESS_KIND)",
    "digest": "integer(kind=1)",
    "baseptr": "type(c_ptr)",
    "detached": "type(c_ptr)",
    "f08_status": "type(MPI_Status)",
    "string": "character(len=*)",
    "string_table": "character(len=*)",
    "strings": "character(len=*)",
}
SHAPES = {
    "digest": "(16)",
    "errcodes": "(*)",
    "f_status": "(MPI_STATUS_SIZE)",
    "ranges": "(3, *)",
    "string_table": "(count, *)",
    "strings": "(*)",
    "weights": "(*)",
}
# These may be constants such as MPI_STATUS_IGNORE, or may keep their values.
WITHOUT_INTENT = ("buffer", "status", "string", "f_status", "f08_status")


def get_fortran_type(procedure: Procedure, parameter: Parameter) -> str:
    kind = parameter.kind
    return TYPES.get(
        procedure.get_number_type(parameter) if kind in NUMBERS and kind != "logical" else kind, "integer"
    )


def get_array_spec(parameter: Parameter) -> str:
    return "(*)" if parameter.array else SHAPES.get(parameter.kind, "")


def format_mpi_declaration(procedure: Procedure, parameter: Parameter, c_ptr: bool) -> str:
    name, kind = parameter.name, parameter.kind
    if kind in ("buffer", "detached"):
        return f"!GCC$ attributes no_arg_check :: {name}\ntype(*) :: {name}(*)"
    if is_callback(parameter):
        return f"external :: {name}"
    if kind == "status":
        return f"integer :: {name}(MPI_STATUS_SIZE{', *' if parameter.array else ''})"
    if kind == "baseptr" and not c_ptr:
        return f"{TYPES['MPI_Aint']} :: {name}"
    return f"{get_fortran_type(procedure, parameter)} :: {name}{get_array_spec(parameter)}"


def format_f08_declaration(procedure: Procedure, parameter: Parameter) -> str:
    kind, shape = parameter.kind, get_array_spec(parameter)
    if is_callback(parameter):
        return f"procedure({procedure.get_callback_type(parameter)}) :: {parameter.name}"
    if kind == "buffer":
        type_spec, shape = "type(*), asynchronous" if procedure.is_asynchronous else "type(*)", "(..)"
    elif kind == "status":
        type_spec = "type(MPI_Status)"
    else:
        type_spec = f"type({HANDLES[kind][0]})" if kind in HANDLES else get_fortran_type(procedure, parameter)
    if parameter.direction == "in" or not (shape or kind in WITHOUT_INTENT):
        type_spec += f", intent({parameter.direction})"
    return f"{type_spec} :: {parameter.name}{shape}"


def format_body(procedure: Procedure, name: str, declarations: list[str]) -> str:
    names = [parameter.name for parameter in procedure.parameters] + ([] if procedure.result else ["ierror"])
    unit = "subroutine" if procedure.result in ("", "void") else "function"
    if unit == "function":
        declarations = [*declarations, f"{TYPES[procedure.result]} :: {name}"]
    heading = " &\n    ".join(textwrap.wrap(f"{unit} {name}({', '.join(names)})", 100))
    return "\n".join([heading, textwrap.indent("\n".join(["import", *declarations]), "  "), f"end {unit}\n"])


def format_block(generic: str, bodies: list[str]) -> str:
    return f"interface {generic}\n{textwrap.indent(''.join(bodies), '  ')}end interface\n"


def format_mpi_block(procedure: Procedure, prefix: str) -> str:
    def format_specific(name: str, c_ptr: bool) -> str:
        declarations = [
            format_mpi_declaration(procedure, parameter, c_ptr) for parameter in procedure.parameters
        ]
        return format_body(
            procedure, name, declarations + ([] if procedure.result else ["integer :: ierror"])
        )

    name = prefix + procedure.name
    if procedure.has_kind("baseptr"):
        return format_block(name, [format_specific(name, False), format_specific(f"{name}_cptr", True)])
    return format_block("", [format_specific(name, False)])


def format_f08_body(procedure: Procedure, prefix: str) -> str:
    declarations = [format_f08_declaration(procedure, parameter) for parameter in procedure.parameters]
    declarations += [] if procedure.result else ["integer, optional, intent(out) :: ierror"]
    return format_body(procedure, prefix + procedure.name + procedure.f08_suffix, declarations)


def format_mpi_interfaces(procedures: list[Procedure]) -> str:
    return "".join(format_mpi_block(p, prefix) for p in procedures if not p.large for prefix in ("", "P"))


def format_f08_interfaces(procedures: list[Procedure]) -> str:
    generics: dict[str, list[Procedure]] = {}
    for procedure in procedures:
        if procedure.in_f08:
            generics.setdefault(procedure.generic, []).append(procedure)
    return "".join(
        format_block(prefix + generic, [format_f08_body(procedure, prefix) for procedure in specifics])
        for generic, specifics in generics.items()
        for prefix in ("", "P")
    )
