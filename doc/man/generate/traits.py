"""The parts of a manual page that follow from its functions' rows in the table."""

from collections.abc import Callable

from descriptions import Page
from entries import find_scope_parameter
from table import Function, Parameter

ABI_NAMES = {"mpich": "MPICH's ABI", "openmpi": "Open MPI's ABI", "standard": "the standard ABI"}

# A parameter's kind or name: the class of its errors, and their cause.
INVALID_HANDLE = "is not a valid handle"
ERRORS_BY_KIND = {
    "comm": ("MPI_ERR_COMM", INVALID_HANDLE),
    "committed": ("MPI_ERR_TYPE", "is not a committed datatype"),
    "count": ("MPI_ERR_COUNT", "is negative"),
    "datatype": ("MPI_ERR_TYPE", INVALID_HANDLE),
    "file": ("MPI_ERR_FILE", INVALID_HANDLE),
    "group": ("MPI_ERR_GROUP", INVALID_HANDLE),
    "info": ("MPI_ERR_INFO", INVALID_HANDLE),
    "op": ("MPI_ERR_OP", INVALID_HANDLE),
    "request": ("MPI_ERR_REQUEST", INVALID_HANDLE),
    "session": ("MPI_ERR_SESSION", INVALID_HANDLE),
    "win": ("MPI_ERR_WIN", INVALID_HANDLE),
}
ERRORS_BY_NAME = {
    **dict.fromkeys(("dest", "source", "target_rank"), ("MPI_ERR_RANK", "is out of range")),
    **dict.fromkeys(("tag", "sendtag", "recvtag"), ("MPI_ERR_TAG", "is out of range")),
    **dict.fromkeys(
        ("keyval", "comm_keyval", "type_keyval", "win_keyval"),
        ("MPI_ERR_KEYVAL", "is not a key for this kind of object"),
    ),
    "root": ("MPI_ERR_ROOT", "is out of range"),
    "target_disp": ("MPI_ERR_RMA_RANGE", "puts the access outside the target's memory"),
}
TOOL_ERRORS_BY_NAME = {
    **dict.fromkeys(
        ("cat_index", "cvar_index", "pvar_index", "event_index", "source_index"),
        ("MPI_T_ERR_INVALID_INDEX", "is out of range"),
    ),
    **dict.fromkeys(
        ("handle", "event_registration", "event_instance"), ("MPI_T_ERR_INVALID_HANDLE", INVALID_HANDLE)
    ),
    "name": ("MPI_T_ERR_INVALID_NAME", "is unknown"),
    "session": ("MPI_T_ERR_INVALID_SESSION", INVALID_HANDLE),
}


def join_words(words: list[str], conjunction: str = "and") -> str:
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}" if len(words) > 1 else words[0]


def is_tool_function(function: Function) -> bool:
    return function.name.startswith("MPI_T_")


def returns_code(function: Function) -> bool:
    """Whether its result is an error code. That of any other function is its answer."""
    is_conversion = function.name.endswith("_toint") or function.name.startswith("MPIX_Query_")
    return function.options.get("direct", "int") == "int" and not is_conversion


def creates_request(function: Function) -> bool:
    has_request = any(p.kind == "request" and p.direction == "out" for p in function.parameters)
    return has_request and "Grequest" not in function.name


# A predicate, and the paragraph about the functions that satisfy it.
NOTES: list[tuple[Callable[[Function], bool], str]] = [
    (
        lambda function: creates_request(function) and not function.name.endswith("_init"),
        "A nonblocking call ({}) starts the operation and returns a request for MPI_Wait or MPI_Test. The "
        "operation may use its arguments' memory until the request completes.",
    ),
    (
        lambda function: creates_request(function) and function.name.endswith("_init"),
        "A persistent call ({}) only binds the arguments to an inactive request. Each MPI_Start runs the "
        "operation once, MPI_Wait completes it, and MPI_Request_free releases the request.",
    ),
    (
        lambda function: function.name.endswith("_begin"),
        "A split call ({}) starts the access, and the matching call with _end completes it. A file can have "
        "one such access at a time.",
    ),
    (
        lambda function: "anytime" in function.options,
        "The program may call {} before MPI is initialized and after it is finalized.",
    ),
]


def list_notes(page: Page) -> list[str]:
    notes = []
    for predicate, text in NOTES:
        if names := [function.name for function in page.functions if predicate(function)]:
            notes.append(text.format(join_words(names)))
    if any(name.endswith("_c") for function in page.functions for name, _ in function.forms()):
        notes.append("A form that ends in _c has 64-bit counts. In mpi_f08, the plain name also takes them.")
    return notes


def list_availability(page: Page) -> list[str]:
    names_by_abis: dict[tuple[str, ...], list[str]] = {}
    for function in page.functions:
        if "only" in function.options:
            names_by_abis.setdefault(function.abis, []).append(function.name)
    return [
        f"Weft has {join_words(names)} only in {join_words([ABI_NAMES[abi] for abi in abis])}."
        for abis, names in names_by_abis.items()
    ] + [
        f"Open MPI's ABI also has {function.name} under its older name, {function.open_mpi_name}."
        for function in page.functions
        if function.open_mpi_name
    ]


def describe_handler(function: Function) -> str:
    if function.options.get("on") == "file":
        return "the error handler of MPI_FILE_NULL"
    if parameter := find_scope_parameter(function):
        return f"the error handler of `{parameter.name}`"
    return "the error handler of MPI_COMM_SELF or MPI_COMM_WORLD"


def describe_result(page: Page) -> str:
    functions = [function for function in page.functions if returns_code(function)]
    if not functions:
        return "No error is reported."
    if is_tool_function(functions[0]):
        return "The result is MPI_SUCCESS or an error class. No error handler is called."
    handlers = list(dict.fromkeys(map(describe_handler, functions)))
    handler = handlers[0] if len(handlers) == 1 else "the error handler of the call's object, if it has one"
    return (
        "The result, which Fortran stores in `ierror`, is MPI_SUCCESS or a code for MPI_Error_class and "
        f"MPI_Error_string. An invalid argument first invokes {handler}."
    )


def find_error(function: Function, parameter: Parameter) -> tuple[str, str] | None:
    if parameter.direction == "out" or parameter.array or function.name.startswith("MPI_Status_"):
        return None
    if is_tool_function(function):
        is_input = parameter.direction == "in" and not parameter.kind.endswith('*"')
        return TOOL_ERRORS_BY_NAME.get(parameter.name) if is_input else None
    return ERRORS_BY_KIND.get(parameter.kind) or ERRORS_BY_NAME.get(parameter.name)


def list_errors(page: Page) -> dict[str, list[str]]:
    """The causes of each error class."""
    parameters_by_error: dict[tuple[str, str], dict[str, None]] = {}
    for function in filter(returns_code, page.functions):
        if function.name == "MPI_Abort":  # which checks no argument
            continue
        for parameter in function.parameters:
            if error := find_error(function, parameter):
                parameters_by_error.setdefault(error, {})[f"`{parameter.name}`"] = None
    errors: dict[str, list[str]] = {}
    for (error_class, cause), names in parameters_by_error.items():
        errors.setdefault(error_class, []).append(f"{join_words(list(names), 'or')} {cause}.")
    for error_class, text in page.errors.items():
        errors.setdefault(error_class, []).append(text)
    return dict(sorted(errors.items()))
