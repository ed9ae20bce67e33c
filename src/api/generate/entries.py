"""Writes the entry points of one chapter."""

from table import ABIS, HANDLES, NUMBERS, Function, Parameter

SCOPES = ("comm", "win", "file", "session")


def argument(parameter: Parameter, previous: Parameter | None, large: bool) -> str:
    """The expression that turns a C argument into what the body takes."""
    name, kind, reads = parameter.name, parameter.kind, parameter.direction == "in"
    named = f'{name}, "{name}"'
    if kind == "committed" and previous and previous.kind == "count" and not previous.array:
        named = f'substitute_null_type({previous.name}, {name}), "{name}"'
    if kind == "form":
        return "true" if large else "false"
    if parameter.modifier == "raw":
        return name
    if parameter.array:
        return f"NumberArray({named})" if reads and parameter.has_large_form else f"Array({named})"
    if kind in HANDLES:
        converter = {"": "get_object", "optional": "get_object_or_null", "lazy": "Lazy"}[parameter.modifier]
        return f"{converter if reads else 'HandleSlot'}<{HANDLES[kind][1]}>({named})"
    if parameter.modifier == "optional":
        return name
    if kind == "status":
        return f"StatusSlot({named})" if parameter.direction == "out" else f"require_status({named})"
    if kind == "string":
        return f"require_non_null({named})"
    if kind in NUMBERS and not reads:
        return f"NumberSlot({named})" if parameter.has_large_form else f"*require_non_null({named})"
    if kind == "count":
        return f"LazyCount({named})" if parameter.modifier == "lazy" else f"checked_count({named})"
    return name


def find_scope_parameter(function: Function) -> Parameter | None:
    """The first communicator, window, file or session that the call is given."""
    return next(
        (p for p in function.parameters if p.kind in SCOPES and p.direction != "out" and not p.array), None
    )


def error_scope(function: Function) -> str:
    """The expression for the object whose handler gets the call's errors."""
    if kind := function.options.get("on"):
        return f"ScopeHandle{{Kind::{kind}}}"
    if parameter := find_scope_parameter(function):
        reader = "abi::to_id" if parameter.direction == "in" else "load_id"
        return f"ScopeHandle{{Kind::{parameter.kind}, {reader}({parameter.name})}}"
    return "ScopeHandle{}"


def output_handles(function: Function) -> list[str]:
    """The expressions for the handles that a failed call may reset."""
    return [
        f"OutputHandle<{HANDLES[p.kind][1]}>{{{p.name}}}"
        for p in function.parameters
        if p.kind in HANDLES and p.kind not in ("request", "message") and p.direction == "out" and not p.array
    ]


def lock(function: Function, name: str) -> str:
    """The declaration that takes the call's lock."""
    kind = function.options["lock"]
    if kind != "context":
        lock_class = {"primary": "PrimaryLock", "none": "NoLock"}[kind]
        return f'const {lock_class} call_lock("{name}");'
    owner = next(p for p in function.parameters if p.kind in ("comm", "request") and p.direction != "out")
    if owner.kind == "comm":
        selector = f"abi::to_id({owner.name})"
    elif owner.array:
        selector = f"{owner.name}, {function.parameters[0].name}"
    else:
        selector = f"&{owner.name}, 1" if owner.direction == "in" else f"{owner.name}, 1"
    return f'const ContextLock call_lock("{name}", {selector});'


def entry(function: Function, name: str, large: bool) -> str:
    body = "api::" + function.options.get("->", function.name.split("_", 1)[1])
    if "direct" in function.options:
        arguments = ", ".join(p.name for p in function.parameters if p.kind != '"..."')
        statement = f"return {body}({arguments});"
    else:
        pairs = zip(function.parameters, (None, *function.parameters), strict=False)
        arguments = ", ".join(argument(parameter, previous, large) for parameter, previous in pairs)
        requirement = "Requires::nothing" if "anytime" in function.options else "Requires::initialization"
        call = f"[&]() __attribute__((always_inline)) {{ {body}({arguments}); }}"
        operands = ", ".join([f'"{name}"', error_scope(function), call, *output_handles(function)])
        statement = f"{lock(function, name)}\n  return run_call<{requirement}>({operands});"
    return (
        f"{function.prototype(f'P{name}', large)} {{\n  {statement}\n}}\n"
        f'[[gnu::weak, gnu::alias("P{name}")]] {function.prototype(name, large)};\n'
    )


def extension(function: Function) -> str:
    name, target = function.open_mpi_name, f'gnu::alias("P{function.name}")'
    return (
        f"#ifdef WEFT_ABI_OPENMPI\n[[{target}]] {function.prototype(f'P{name}', False)};\n"
        f"[[gnu::weak, {target}]] {function.prototype(name, False)};\n#endif\n"
    )


def chapter(functions: list[Function]) -> str:
    parts = []
    for function in functions:
        text = "".join(entry(function, name, large) for name, large in function.forms())
        if function.open_mpi_name:
            text += extension(function)
        if function.abis != ABIS:
            condition = " || ".join(f"defined(WEFT_ABI_{abi.upper()})" for abi in function.abis)
            text = f"#if {condition}\n{text}#endif\n"
        parts.append(text)
    opening = '#pragma GCC visibility push(default)\nnamespace weft::api {\nextern "C" {\n'
    return "\n".join([opening, *parts, "}\n}\n#pragma GCC visibility pop\n"])
