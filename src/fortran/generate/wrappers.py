"""Writes the C++ functions that Fortran calls. Each makes one call of a C function."""

import re

from abis import matches
from procedures import Procedure, is_callback
from symbols import format_aliases, format_exported, get_f08_symbols, get_mpif_symbols
from table import HANDLES, NUMBERS, Parameter

STRINGS = ("string", "strings", "string_table")
POINTEE_TYPES = {
    "baseptr": "void",
    "buffer": "void",
    "callback_state": "MPI_Aint",
    "detached": "void",
    "digest": "unsigned char",
    "f08_status": "MPI_F08_status",
    "status": "MPI_Status",
} | dict.fromkeys(STRINGS, "char")
CONVERTERS = {
    "errcodes": "convert_errcodes({})",
    "length": "LengthSlot({})",
    "narrow": "NarrowSlot({})",
    "ranges": "reinterpret_cast<int (*)[3]>({})",
    "string_table": "Strings{{{0}, {0}_length}}",
    "strings": "Strings{{{0}, {0}_length}}",
    "weights": "convert_weights({})",
}

# How many handles of an array the C function accesses.
ARRAY_LENGTHS = {
    "array_of_datatypes": "*max_datatypes",
    "array_of_requests": "*{count}",
    "array_of_types": "*count",
    "recvtypes": "MPIR_Fortran_count_peers(*comm, Peers::{sources})",
    "sendtypes": "is_one_of(sendbuf, in_place) ? 0 : MPIR_Fortran_count_peers(*comm, Peers::{destinations})",
}

# These complete operations that have no request.
SYNCHRONIZES = re.compile(r"MPI_(Win_(fence|complete|unlock.*|flush.*)|File_write.*_end)")
DATATYPES = ("committed", "datatype")


def format_scope(procedure: Procedure) -> str:
    """The kind and the handle of the object whose error handler the call uses."""
    scopes = [
        p
        for p in procedure.parameters
        if p.kind in ("comm", "win", "file", "session") and p.direction == "in"
    ]
    return f"HandleKind::{scopes[0].kind}, *{scopes[0].name}" if scopes else "HandleKind::comm, 0"


def is_used_later(procedure: Procedure, buffer: Parameter) -> bool:
    if procedure.generic in ("MPI_Fetch_and_op", "MPI_Compare_and_swap"):  # which copy their operands
        return buffer.direction != "in"
    return procedure.is_asynchronous and not procedure.generic.endswith("_end")


def format_read_tracking(procedure: Procedure) -> str:
    """The statements after a call that starts or completes a read of a buffer; see deferred_free.hpp."""
    by_kind = {p.kind: p.name for p in procedure.parameters}
    names = [p.name for p in procedure.parameters]
    handle = by_kind.get("request") or by_kind.get("win") or by_kind.get("file")
    if SYNCHRONIZES.fullmatch(procedure.name):
        return f" complete_reads(*{handle}{', *rank' if 'rank' in names else ''});"
    target = "*target_rank" if "target_rank" in names else "all_targets"
    return "".join(
        f" last_read = {{{p.name}->base, *{handle}, {target}}};"
        for p in procedure.parameters
        if handle and p.kind == "buffer" and p.direction == "in" and is_used_later(procedure, p)
    )


def format_datatype_check(procedure: Procedure) -> str:
    """The statement that rejects the datatypes that mpif.h has marked; see arguments.hpp."""
    if not procedure.has_buffer and not re.match(r"MPI_(Type_|File_set_view)", procedure.name):
        return ""
    conditions = [
        f"is_promoted({p.name}{', *count' if p.array else ''})"
        for p in procedure.parameters
        if p.kind in DATATYPES and p.direction == "in" and (not p.array or p.name == "array_of_types")
    ]
    if not conditions:
        return ""
    rejection = f'reject_promoted_datatype("{procedure.name}", {format_scope(procedure)})'
    return f"if ({' || '.join(conditions)}) [[unlikely]] return store_error(ierror, {rejection}); "


def format_declaration(procedure: Procedure, parameter: Parameter, f08: bool) -> str:
    if f08 and parameter.kind == "buffer" and procedure.has_descriptors:
        return f"const Descriptor* {parameter.name}"
    if is_callback(parameter):
        return f"AnyProcedure* {parameter.name}"
    if parameter.kind in NUMBERS:
        return f"{procedure.get_number_type(parameter)}* {parameter.name}"
    return f"{POINTEE_TYPES.get(parameter.kind, 'int')}* {parameter.name}"


def format_handle(procedure: Procedure, parameter: Parameter, f08: bool) -> str:
    name, c_type = parameter.name, HANDLES[parameter.kind][0]
    by_value = parameter.direction == "in" and not parameter.array and parameter.modifier != "address"
    if parameter.kind == "info" and lacks_info(procedure, f08):
        return "MPI_INFO_NULL"
    if procedure.abi.has_integer_handles and parameter.kind != "file":
        return f"*{name}" if by_value else name
    if by_value:
        return f"to_handle<{c_type}>(*{name})"
    direction = f"Direction::{parameter.direction}"
    if not parameter.array:
        return f"HandleSlot<{c_type}, {direction}>({name})"
    if name == "array_of_info":  # which only the root may read
        return name
    is_neighbor = "neighbor" in procedure.name.lower()
    length = ARRAY_LENGTHS[name].format(
        count=procedure.parameters[0].name,
        sources="sources" if is_neighbor else "all",
        destinations="destinations" if is_neighbor else "all",
    )
    if name == "sendtypes" and f08 and procedure.has_descriptors:
        length = length.replace("sendbuf", "sendbuf->base")
    return f"HandleArray<{c_type}, {direction}>({name}, {length})"


def format_argument(procedure: Procedure, parameter: Parameter, f08: bool) -> str:
    """The expression that turns a Fortran argument into what C takes."""
    name, kind, reads = parameter.name, parameter.kind, parameter.direction == "in"
    if kind in CONVERTERS:
        return CONVERTERS[kind].format(name)
    if kind in HANDLES:
        return format_handle(procedure, parameter, f08)
    if kind.endswith("callback_state"):
        is_shared = matches(procedure.abi.shares_extra_state, procedure.name.removesuffix("_c"))
        return f"ExtraState({name}, Passing::{'variable' if is_shared else 'copy'})"
    if kind == "buffer":
        return f"convert_buffer({name}{'->base' if f08 and procedure.has_descriptors else ''})"
    if kind == "string" and reads:
        strips = matches(procedure.abi.strips_leading_blanks, procedure.name)
        return f"InString({name}, {name}_length, Blanks::{'leading_and_trailing' if strips else 'trailing'})"
    if kind == "string":
        return f"OutString({name}, {name}_length)"
    if kind == "status":
        return name if reads else f"convert_status({name})"
    if kind == "detached":
        return f"DetachedSlot({name})" if f08 else f"&{name}"  # which only replaces this copy of the argument
    if kind == "index":
        return f"IndexList({name}, outcount)" if parameter.array else f"IndexSlot({name})"
    return f"*{name}" if reads and not parameter.array and kind in NUMBERS else name


def format_signature(procedure: Procedure, f08: bool) -> str:
    """A Fortran compiler passes the lengths of strings after all other arguments."""
    parameters = [p for p in procedure.parameters if p.kind != "info" or not lacks_info(procedure, f08)]
    declarations = [format_declaration(procedure, parameter, f08) for parameter in parameters]
    lengths = [f"size_t {p.name}_length" for p in procedure.parameters if p.kind in STRINGS]
    return ", ".join(declarations + ([] if procedure.result else ["int* ierror"]) + lengths)


def get_parameter_names(procedure: Procedure) -> list[str]:
    lengths = [f"{p.name}_length" for p in procedure.parameters if p.kind in STRINGS]
    return [p.name for p in procedure.parameters] + ["ierror", *lengths]


def format_call(procedure: Procedure, prefix: str, arguments: list[str]) -> str:
    function = prefix + procedure.name
    if not procedure.adapter:
        return f"{function}({', '.join(arguments)})"
    kind = [f"HandleKind::{procedure.adapter_kind}"] if procedure.adapter_kind else []
    return f"{procedure.adapter}({', '.join([function, *kind, *arguments])})"


def lacks_info(procedure: Procedure, f08: bool) -> bool:
    return f08 and matches(procedure.abi.omits_f08_info, procedure.name)


def format_plain_entry(procedure: Procedure, prefix: str, symbols: list[str], f08: bool) -> str:
    if not symbols:
        return ""
    result = format_call(
        procedure, prefix, [format_argument(procedure, p, f08) for p in procedure.parameters]
    )
    statement = {"": f"store_error(ierror, {result});", "void": f"{result};"}.get(
        procedure.result, f"return {result};"
    )
    if procedure.abi.has_modules and not f08:
        statement = format_datatype_check(procedure) + statement
    if procedure.abi.has_modules and not procedure.has_buffer:
        statement += format_read_tracking(procedure)
    heading = f"{procedure.result or 'void'} {symbols[0]}({format_signature(procedure, f08)})"
    return f"[[gnu::weak]] {heading} {{ {statement} }}\n{format_aliases(symbols[0], symbols)}"


def format_plain_entries(procedure: Procedure, prefix: str) -> str:
    """The entries of mpif.h and the mpi module, and that of mpi_f08 if it takes no descriptor."""
    in_mpif = get_mpif_symbols(procedure, prefix)
    in_f08 = [] if procedure.has_descriptors else get_f08_symbols(procedure, prefix)
    if procedure.large or procedure.has_kind("detached") or lacks_info(procedure, f08=True):
        separate = format_plain_entry(procedure, prefix, in_f08, f08=True)
        return format_plain_entry(procedure, prefix, in_mpif, f08=False) + separate
    return format_plain_entry(procedure, prefix, in_mpif + in_f08, f08=False)


def format_entries(procedures: list[Procedure]) -> str:
    return format_exported(
        [
            format_plain_entries(procedure, prefix)
            for procedure in procedures
            if procedure.in_c
            for prefix in (("P",) if procedure.abi.bypasses_c_profiling else ("", "P"))
        ]
    )
