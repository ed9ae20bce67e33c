"""cxx_classes.py SOURCE OUTPUT: generates MPI-2's C++ classes from the rows of cxx_bindings/methods.txt."""

import re
import sys
from dataclasses import dataclass, field
from pathlib import Path

from table import HANDLES, NUMBERS, Constant, Function, Parameter, read_chapters, read_constants, rows, write

# What follows MPI_ in the names of a class's C functions, if it is not the name of the class or of its root.
PREFIXES = {"Datatype": "Type", "Cartcomm": "Cart", "Graphcomm": "Graph"}
# The C++ names of constants, if they are not the C names without MPI_.
CONSTANT_NAMES = {
    "MPI_COMPLEX": "F_COMPLEX",
    "MPI_DOUBLE_COMPLEX": "F_DOUBLE_COMPLEX",
    "MPI_CXX_BOOL": "BOOL",
    "MPI_CXX_FLOAT_COMPLEX": "COMPLEX",
    "MPI_CXX_DOUBLE_COMPLEX": "DOUBLE_COMPLEX",
    "MPI_CXX_LONG_DOUBLE_COMPLEX": "LONG_DOUBLE_COMPLEX",
}
VALUE_TYPES = ("int", "void*", "char**", "char***", "MPI_Offset")


@dataclass(frozen=True)
class Class:
    name: str
    base: str
    root: str  # the class that has the name of its handle type, without MPI_
    virtual_methods: list[str]
    other_methods: list[str]


@dataclass
class Binding:
    """The rows for one ABI."""

    classes: list[Class] = field(default_factory=list)
    functions: dict[str, tuple[str, str]] = field(default_factory=dict)
    declarations: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Method:
    result: str
    signature: str
    body: str
    is_static: bool = False


def read_binding(*paths: Path) -> Binding:
    binding = Binding()
    roots: dict[str, str] = {}
    for row in (row for path in paths for row in rows(path)):
        if match := re.fullmatch(r"(\w+\.\w+) = (\w+)(?: -> (\w+))?", row):
            binding.functions[match[1]] = (match[2], match[3] or "")
        elif match := re.fullmatch(r"(\w+\.\w+): (.*)", row):
            binding.declarations[match[1]] = match[2].split("; ")
        elif match := re.fullmatch(r"(\w+)(?:\((\w+)\))?:([\w ]*)\|?([\w ]*)", row):
            name, base = match[1], match[2] or ""
            roots[name] = roots[base] if base else name.removesuffix("_Null")
            binding.classes.append(Class(name, base, roots[name], match[3].split(), match[4].split()))
        else:
            raise SystemExit(f"cannot parse the row: {row}")
    return binding


def find_function(owner: Class, method: str, table: dict[str, Function]) -> Function:
    """Comm.Get_name is MPI_Comm_get_name, Comm.Get_rank is MPI_Comm_rank, and Comm.Send is MPI_Send."""
    stems = (method.lower(), re.sub("^(get|create)_", "", method.lower()))
    prefixes = (PREFIXES.get(owner.name, owner.name), owner.root)
    for name in (*(f"MPI_{prefix}_{stem}" for prefix in prefixes for stem in stems), f"MPI_{method}"):
        if name in table:
            return table[name]
    raise SystemExit(f"no function of the table matches {owner.name}.{method}")


def get_class_name(parameter: Parameter) -> str:
    """The root class that wraps the parameter, or nothing."""
    if parameter.kind == "status":
        return "Status"
    return HANDLES[parameter.kind][0].removeprefix("MPI_") if parameter.kind in HANDLES else ""


def get_scalar_type(parameter: Parameter) -> str:
    return "bool" if parameter.kind == "logical" else NUMBERS[parameter.kind][0]


def find_result(parameters: list[Parameter]) -> Parameter | None:
    """A method returns its flag, or else its only output. The length of a string stays a parameter."""
    outputs = [
        p for p in parameters if p.direction == "out" and not p.array and p.kind not in ("status", "buffer")
    ]
    flags = [output for output in outputs if output.kind == "logical"]
    candidates = flags or outputs
    return candidates[0] if len(candidates) == 1 and candidates[0].kind != "string" else None


def convert_parameter(parameter: Parameter) -> tuple[str, str]:
    """Its declaration in C++, and the argument of the C function."""
    name, is_input = parameter.name, parameter.direction == "in"
    if wrapper := get_class_name(parameter):
        return (
            (f"const {wrapper}& {name}", f"{name}.handle")
            if is_input
            else (f"{wrapper}& {name}", f"&{name}.handle")
        )
    if parameter.kind in NUMBERS and not parameter.array:
        scalar = get_scalar_type(parameter)
        return (f"{scalar} {name}", name) if is_input else (f"{scalar}& {name}", f"&{name}")
    return parameter.declaration(False), name


def convert_result(owner: Class, function: Function, result: Parameter, result_class: str) -> tuple[str, str]:
    """Its type in C++, and the definition of the variable that the C function sets."""
    wrapper = get_class_name(result)
    if not wrapper:
        return get_scalar_type(result), f"{NUMBERS[result.kind][0]} {result.name} = 0;"
    derived = {"Comm": owner.name, "Request": "Prequest" if function.name.endswith("_init") else "Request"}
    return result_class or derived.get(
        wrapper, wrapper
    ), f"MPI_{wrapper} {result.name} = MPI_{wrapper.upper()}_NULL;"


def make_method(owner: Class, name: str, function: Function, result_class: str, has_status: bool) -> Method:
    parameters = list(function.c_parameters)
    this = next((p for p in parameters if get_class_name(p) == owner.root and p.direction != "out"), None)
    result = find_result(parameters)
    declarations, arguments = [], []
    for parameter in parameters:
        if parameter is this:
            arguments.append("handle" if this.direction == "in" and this.kind != "status" else "&handle")
        elif parameter is result:
            arguments.append(f"&{parameter.name}")
        elif parameter.kind == "status" and not has_status:
            arguments.append("MPI_STATUS_IGNORE")
        else:
            declaration, argument = convert_parameter(parameter)
            declarations.append(declaration)
            arguments.append(argument)
    signature = f"{name}({', '.join(declarations)}){' const' if this and this.direction == 'in' else ''}"
    call = f"{function.name}({', '.join(arguments)})"
    if function.options.get("direct") == "double":
        return Method("double", signature, f"return {call};")
    result_type, body = "void", f"check({'*this, ' if this else ''}{call});"
    if result:
        result_type, variable = convert_result(owner, function, result, result_class)
        body = f"{variable} {body} return static_cast<{result_type}>({result.name});"
    return Method(result_type, signature, body, is_static=this is None)


def make_overloads(owner: Class, name: str, binding: Binding, table: dict[str, Function]) -> list[Method]:
    if name == "Clone":
        return [Method("Comm&", "Clone() const", "return clone(*this);")]
    function_name, result_class = binding.functions.get(f"{owner.name}.{name}", ("", ""))
    function = table[function_name] if function_name else find_function(owner, name, table)
    has_status = any(p.kind == "status" and p.direction == "out" for p in function.parameters)
    variants = (True, False) if has_status else (False,)
    return [make_method(owner, name, function, result_class, variant) for variant in variants]


def generate_class(owner: Class, binding: Binding, table: dict[str, Function]) -> tuple[str, str]:
    """The class's definition, and those of its generated methods."""
    is_namespace = owner.name == "MPI"
    members, definitions = [], []
    for name in owner.virtual_methods + owner.other_methods:
        virtual = "virtual " if name in owner.virtual_methods else ""
        if declarations := binding.declarations.get(f"{owner.name}.{name}"):
            members += [f"{virtual}{declaration};" for declaration in declarations]
        elif (owner.name, name) == ("Comm", "Clone"):
            members.append("virtual Comm& Clone() const = 0;")
        else:
            for method in make_overloads(owner, name, binding, table):
                static = "static " if method.is_static and not is_namespace else ""
                scope = "" if is_namespace else f"{owner.name}::"
                members.append(f"{virtual}{static}{method.result} {method.signature};")
                definitions.append(f"{method.result} {scope}{method.signature} {{ {method.body} }}")
    if is_namespace:
        return "\n".join(members), "\n".join(definitions)
    constructor = f"explicit {owner.name}(MPI_{owner.root} value) : {owner.base or 'handle'}(value) {{}}"
    members = [constructor, f"virtual ~{owner.name}();", *members]
    if not owner.base:
        members.append(f"MPI_{owner.root} handle;")
    base = f" : {owner.base}" if owner.base else ""
    return (
        "\n  ".join([f"struct {owner.name}{base} {{", *members]) + "\n};",
        "\n".join([f"{owner.name}::~{owner.name}() = default;", *definitions]),
    )


def define_constant(constant: Constant, class_names: list[str]) -> str:
    """Nothing for a constant of a type that MPI-2's binding does not have."""
    name = CONSTANT_NAMES.get(constant.name) or re.sub("^2", "TWO", constant.name.partition("_")[2])
    wrapper = constant.c_type.removeprefix("MPI_")
    if wrapper == "Comm":
        null_class = "Nullcomm" if "Nullcomm" in class_names else "Comm_Null"
        wrapper = null_class if name == "COMM_NULL" else "Intracomm"
    if wrapper in class_names:
        return f"{wrapper} {name}({constant.name});\n"
    if constant.c_type in VALUE_TYPES and re.match("MPI_(?!T_)", constant.name):
        return f"#undef {name}\nextern {constant.c_type} const {name} = {constant.name};\n"
    return ""


def main(source: Path, output: Path) -> None:
    table = {row.name: row for chapter in read_chapters(source / "api").values() for row in chapter}
    for abi in ("mpich", "openmpi"):
        binding = read_binding(
            source / "abi/cxx_bindings/methods.txt", source / "abi" / abi / "cxx_classes.txt"
        )
        names = [owner.name for owner in binding.classes if owner.name != "MPI"]
        classes, methods = zip(
            *(generate_class(owner, binding, table) for owner in binding.classes), strict=True
        )
        constants = [define_constant(c, names) for c in read_constants(source / "api") if abi in c.values]
        write(output / abi / "cxx_names.inc", "".join(f"struct {name};\n" for name in names))
        write(output / abi / "cxx_classes.inc", "\n\n".join(classes) + "\n")
        write(output / abi / "cxx_definitions.inc", "\n\n".join([*methods, "".join(constants)]))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
