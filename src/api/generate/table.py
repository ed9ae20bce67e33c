"""Reads the tables of functions and constants. table/README.md describes the rows."""

import re
from dataclasses import dataclass
from pathlib import Path

ABIS = ("mpich", "standard", "openmpi")

# kind: its C type, and its C type in a large-count function
NUMBERS = {
    "int": ("int", "int"),
    "logical": ("int", "int"),
    "index": ("int", "int"),
    "fint": ("MPI_Fint", "MPI_Fint"),
    "aint": ("MPI_Aint", "MPI_Aint"),
    "offset": ("MPI_Offset", "MPI_Offset"),
    "xcount": ("MPI_Count", "MPI_Count"),
    "count": ("int", "MPI_Count"),
    "number": ("int", "MPI_Count"),
    "disp": ("int", "MPI_Aint"),
    "bytes": ("MPI_Aint", "MPI_Count"),
}
CALLBACKS = {
    "user_function": ("MPI_User_function", "MPI_User_function_c"),
    "conversion_function": ("MPI_Datarep_conversion_function", "MPI_Datarep_conversion_function_c"),
}
# kind: its C type, and the class of its object
HANDLES = {
    "comm": ("MPI_Comm", "Communicator"),
    "group": ("MPI_Group", "const Group"),
    "datatype": ("MPI_Datatype", "TypeHandle"),
    "committed": ("MPI_Datatype", "const Datatype"),
    "op": ("MPI_Op", "Operation"),
    "request": ("MPI_Request", "Request"),
    "info": ("MPI_Info", "Info"),
    "errhandler": ("MPI_Errhandler", "ErrorHandler"),
    "win": ("MPI_Win", "Window"),
    "file": ("MPI_File", "File"),
    "session": ("MPI_Session", "Session"),
    "message": ("MPI_Message", "ProbedMessage"),
}
POINTERS = {"buffer": "void", "string": "char", "status": "MPI_Status"}

PARAMETER = re.compile(r'(\w+): (?:(out|inout) )?(?:(optional|lazy|raw) )?(\w+|"[^"]+")(\[\])?')
ROW = re.compile(r"(MPIX?_\w+)\((.*)\)((?: +(?:anytime|(?:->|on|direct|only|lock) [\w,]+))*)")


@dataclass(frozen=True)
class Parameter:
    name: str
    direction: str  # in, out or inout
    modifier: str  # optional, lazy, raw or nothing
    kind: str
    array: bool

    @property
    def has_large_form(self) -> bool:
        return self.kind in CALLBACKS or len(set(NUMBERS.get(self.kind, ()))) == 2

    def declaration(self, large: bool) -> str:
        """The parameter as C declares it."""
        const = "const " if self.direction == "in" else ""
        if self.kind.startswith('"'):
            text = self.kind.strip('"')
            if text == "...":
                return text
            base, bracket, rest = text.partition("[")
            return f"{base} {self.name}{bracket}{rest}".replace("* ", "*")
        if self.kind == "pointer":
            return f"void *{self.name}"
        if self.kind in CALLBACKS:
            return f"{CALLBACKS[self.kind][large]} *{self.name}"
        if self.kind.startswith(("MPI_", "MPIX_")):
            return f"{self.kind} *{self.name}"
        if self.kind in POINTERS:
            return f"{const}{POINTERS[self.kind]} *{self.name}"
        base = NUMBERS[self.kind][large] if self.kind in NUMBERS else HANDLES[self.kind][0]
        if self.array and self.name.endswith("weights"):
            # MPI_UNWEIGHTED may be a small number, which GCC would warn is too short for an array.
            return f"{const}{base} *{self.name}"
        if self.array:
            return f"{const}{base} {self.name}[]"
        return f"{base} {self.name}" if self.direction == "in" else f"{base} *{self.name}"


@dataclass(frozen=True)
class Function:
    name: str
    parameters: tuple[Parameter, ...]
    options: dict[str, str]

    @property
    def abis(self) -> tuple[str, ...]:
        return tuple(self.options["only"].split(",")) if "only" in self.options else ABIS

    @property
    def c_parameters(self) -> tuple[Parameter, ...]:
        return tuple(parameter for parameter in self.parameters if parameter.kind != "form")

    @property
    def open_mpi_name(self) -> str:
        """What Open MPI 4.1 calls a persistent collective; nothing for any other function."""
        names = {parameter.name for parameter in self.parameters}
        collective = self.name.endswith("_init") and "comm" in names and "tag" not in names
        return self.name.replace("MPI_", "MPIX_") if collective else ""

    def forms(self) -> list[tuple[str, bool]]:
        """The name of each C function that this row stands for, and whether it is the large-count one."""
        has_large_form = any(parameter.has_large_form for parameter in self.parameters)
        return [(self.name, False), (f"{self.name}_c", True)] if has_large_form else [(self.name, False)]

    def prototype(self, name: str, large: bool) -> str:
        declarations = ", ".join(parameter.declaration(large) for parameter in self.c_parameters)
        return f"{self.options.get('direct', 'int')} {name}({declarations or 'void'})"


@dataclass(frozen=True)
class Constant:
    name: str
    c_type: str
    values: dict[str, str]  # for the ABIs that have it


def rows(path: Path) -> list[str]:
    """The file's rows, without comments and with their indented lines joined."""
    text = re.sub(r"#.*", "", path.read_text())
    return [" ".join(row.split()) for row in re.split(r"\n(?=\S)", text) if row.strip()]


def parse_function(row: str) -> Function:
    if not (match := ROW.fullmatch(row)):
        raise SystemExit(f"cannot parse the row: {row}")
    parameters = []
    for text in filter(None, match[2].strip().split(", ")):
        if not (fields := PARAMETER.fullmatch(text)):
            raise SystemExit(f"{match[1]}: cannot parse the parameter '{text}'")
        parameters.append(
            Parameter(fields[1], fields[2] or "in", fields[3] or "", fields[4], bool(fields[5]))
        )
    options = dict(re.findall(r"(anytime|->|on|direct|only|lock)(?:(?<!anytime) ([\w,]+))?(?= |$)", match[3]))
    return Function(match[1], tuple(parameters), options)


def read_chapter(path: Path) -> list[Function]:
    functions, default_lock = [], "primary"
    for row in rows(path):
        if row.startswith("lock "):
            default_lock = row.split()[1]
        else:
            functions.append(parse_function(row))
            # MPI_INFO_ENV is created by its first lookup.
            has_info = any(parameter.kind == "info" for parameter in functions[-1].parameters)
            functions[-1].options.setdefault("lock", "primary" if has_info else default_lock)
    return functions


def read_chapters(api: Path) -> dict[str, list[Function]]:
    return {path.stem: read_chapter(path) for path in sorted(api.glob("table/*.txt"))}


def read_constants(api: Path) -> list[Constant]:
    return [
        Constant(name, c_type, {abi: value for abi, value in zip(ABIS, values, strict=True) if value != "-"})
        for name, c_type, *values in map(str.split, rows(api / "constants.txt"))
    ]


def write(path: Path, text: str, comment: str = "/* {} */") -> None:
    """Leaves an unchanged file alone, so that Make rebuilds only what a change affects."""
    notice = "Part of Weft, generated from its tables. SPDX-License-Identifier: BSD-3-Clause"
    text = f"{comment.format(notice)}\n{text}"
    if not path.exists() or path.read_text() != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
