"""Writes the entries of mpi_f08 that take buffers as descriptors."""

import re

from procedures import Procedure
from symbols import format_aliases, format_exported, get_f08_symbols
from table import NUMBERS, Parameter
from wrappers import (
    DATATYPES,
    format_argument,
    format_call,
    format_read_tracking,
    format_scope,
    format_signature,
    get_parameter_names,
    is_used_later,
)

# The count and the datatype of these do not describe one whole buffer.
COLLECTIVE = re.compile(r"gather|scatter|alltoall|reduce|scan", re.IGNORECASE)
NEEDS_ONLY_ADDRESS = re.compile(r"MPI_(Get_address|Free_mem|Win_detach|Fetch_and_op|Compare_and_swap|.*_end)")
RETAINS_BUFFER = re.compile(r"MPI_(Win_create|P(send|recv)_init|.*attach.*)")


def format_min_access(procedure: Procedure, buffer: Parameter) -> str:
    """A count and a datatype that give a lower bound of the access to `buffer`."""
    following = procedure.parameters[procedure.parameters.index(buffer) + 1 :]
    count = next((p for p in following if p.kind in NUMBERS), None)
    datatype = next((p for p in following if p.kind in DATATYPES), None)
    if count and count.name.endswith(("size", "capacity")):
        return f"*{count.name}, MPI_BYTE"
    has_count = count and not count.array and "count" in count.name
    count_argument = f"*{count.name}" if count and has_count else "1"
    if not datatype or datatype.array or datatype.direction != "in":
        return "1, MPI_BYTE"
    return f"{count_argument}, {format_argument(procedure, datatype, f08=True)}"


def is_read_once_later(procedure: Procedure, buffer: Parameter) -> bool:
    """If so, a copy that the request owns can replace a temporary."""
    return (
        buffer.direction == "in" and procedure.has_kind("request") and not procedure.generic.endswith("_init")
    )


def format_conversion(procedure: Procedure, position: int, arguments: list[str]) -> str:
    """The statement that prepares one buffer, whose arguments it changes to match."""
    buffer, *following = procedure.parameters[position : position + 3]
    name, access = buffer.name, "Access::read" if buffer.direction == "in" else "Access::write"
    if is_read_once_later(procedure, buffer):
        access = "Access::read_later"
    if NEEDS_ONLY_ADDRESS.fullmatch(procedure.generic):
        return ""
    arguments[position] = f"{name}_"
    min_access = format_min_access(procedure, buffer)
    if RETAINS_BUFFER.fullmatch(procedure.generic):
        return f'void* {name}_ = converter.require_contiguous(*{name}, "{name}", {min_access});'
    described = len(following) == 2 and following[1].kind in DATATYPES and following[1].direction == "in"
    if not described or COLLECTIVE.search(procedure.name):
        return f'void* {name}_ = converter.stage(*{name}, "{name}", {min_access}, {access});'
    count, datatype = following
    outlives_call = (procedure.has_kind("win") or "_begin" in procedure.name) and not procedure.has_kind(
        "request"
    )
    arguments[position : position + 3] = [
        f"{name}_.address",
        f"static_cast<{procedure.get_number_type(count)}>({name}_.count)",
        f"{name}_.type",
    ]
    return (
        f'const BufferSpec {name}_ = converter.describe(*{name}, "{name}", *{count.name}, '
        f"{format_argument(procedure, datatype, f08=True)}, "
        f"{'Access::until_synchronized' if outlives_call else access});"
    )


def format_slow_path(procedure: Procedure) -> str:
    """The function that takes buffers of any shape, for both the MPI_ and the PMPI_ entry."""
    parameters = procedure.parameters
    arguments = [format_argument(procedure, parameter, f08=True) for parameter in parameters]
    statements = [f'BufferConverter converter("{procedure.name}", {format_scope(procedure)});']
    statements += [
        f'converter.reject_temporary(*{p.name}, "{p.name}");'
        for p in parameters
        if p.kind == "buffer" and is_used_later(procedure, p) and not is_read_once_later(procedure, p)
    ]
    statements += [
        format_conversion(procedure, i, arguments) for i, p in enumerate(parameters) if p.kind == "buffer"
    ]
    request = next((p.name for p in parameters if p.kind == "request"), "nullptr")
    calls = f"use_pmpi ? {format_call(procedure, 'P', arguments)} : {format_call(procedure, '', arguments)}"
    statements.append(f"const int code = converter.has_error() ? 0 : {calls};")
    statements.append(f"store_error(ierror, converter.finish(code, {request}));")
    body = "".join(f"  {statement}\n" for statement in statements if statement)
    heading = f"{procedure.name}_slow({format_signature(procedure, f08=True)}, bool use_pmpi)"
    return f"[[gnu::noinline]] static void {heading} {{\n{body}}}\n"


def format_descriptor_entry(procedure: Procedure, prefix: str) -> str:
    """The entry of mpi_f08 for a procedure that has buffers."""
    parameters = procedure.parameters
    buffers = [p for p in parameters if p.kind == "buffer"]
    fast_path_condition = " && ".join(
        [f"{p.name}->is_scalar_or_vector()" for p in buffers]
        + [f"!{p.name}->has_zero_lower_bounds()" for p in buffers if is_used_later(procedure, p)]
    )
    arguments = [format_argument(procedure, parameter, f08=True) for parameter in parameters]
    forwarded = [*get_parameter_names(procedure), "true" if prefix else "false"]
    symbol, *aliases = get_f08_symbols(procedure, prefix)
    return (
        f"[[gnu::weak]] void {symbol}({format_signature(procedure, f08=True)}) {{\n"
        f"  if ({fast_path_condition}) [[likely]]\n"
        f"    store_error(ierror, {format_call(procedure, prefix, arguments)});\n"
        f"  else {procedure.name}_slow({', '.join(forwarded)});\n"
        f" {format_read_tracking(procedure)}\n}}\n{format_aliases(symbol, aliases)}"
    )


def format_checked_entry(procedure: Procedure, prefix: str) -> str:
    """The entry for programs with promoted kinds, which checks the buffers and calls that of mpi_f08."""
    checks = "".join(
        f'  if (const int code = check_kind("{procedure.name}", {format_scope(procedure)}, "{p.name}", '
        f"*{p.name}, {format_min_access(procedure, p)})) return store_error(ierror, code);\n"
        for p in procedure.parameters
        if p.kind == "buffer"
    )
    symbol, short_symbol = f"{prefix}{procedure.name}_k_".lower(), f"{procedure.short_name}_"
    entry = get_f08_symbols(procedure, prefix)[0]
    alias = "" if prefix or procedure.large else format_aliases(symbol, [short_symbol])
    return (
        f"void {symbol}({format_signature(procedure, f08=True)}) {{\n{checks}"
        f"  {entry}({', '.join(get_parameter_names(procedure))});\n}}\n{alias}"
    )


def format_entries(procedures: list[Procedure]) -> str:
    selected = [procedure for procedure in procedures if procedure.has_descriptors]
    return format_exported(
        [format_slow_path(p) for p in selected]
        + [
            format_descriptor_entry(p, prefix) + format_checked_entry(p, prefix)
            for p in selected
            for prefix in ("", "P")
        ]
    )
