"""Writes the symbols that programs import besides the entry points. Their functions are in support.cpp.

Most belong to the peers' modules: gfortran calls a module's entity __MODULE_MOD_NAME.
"""

import re

from abis import MPICH, OPENMPI, Abi
from named_constants import HANDLE_TYPES, select_constants
from procedures import Procedure
from symbols import format_aliases, format_exported, get_f08_symbols, get_manglings, get_mpif_symbols
from table import Constant

HANDLE_NAMES = [c_type.removeprefix("MPI_").lower() for c_type in HANDLE_TYPES]

# Each predefined callback, and its function.
CALLBACKS = {
    f"mpi_{owner}{callback}_fn": function
    for owner in ("", "comm_", "type_", "win_")
    for callback, function in (
        ("dup", "weft_duplicate_address" if owner else "weft_duplicate_integer"),
        ("null_copy", "weft_copy_nothing"),
        ("null_delete", "weft_delete_nothing"),
    )
} | {"mpi_conversion_fn_null": "weft_convert_nothing"}

# The sizes of the intrinsic types, by the peers' names for them in MPI_Sizeof.
SIZES = (
    {"character": 1, "logical": 4}
    | {f"int{bits}": bits // 8 for bits in (8, 16, 32, 64)}
    | {f"real{bits}": bits // 8 for bits in (32, 64, 128)}
    | {f"complex{bits}": bits // 4 for bits in (32, 64, 128)}
)
MPICH_MPI_SIZES = {"ch": 1, "l": 4, "i": 4, "r": 4, "d": 8, "cx": 8} | {
    f"{name}{size}": size
    for name, sizes in {"ch": [1], "l": [4], "i": [1, 2, 4, 8], "r": [4, 8], "cx": [8, 16]}.items()
    for size in sizes
}


def mangle(module: str, name: str) -> str:
    return f"__{module}_MOD_{name}"


def hash_type_name(name: str) -> int:
    """What gfortran stores in a virtual table, and compares in `select type`."""
    if name.startswith("__iso_c_binding"):
        return 0
    value = 0
    for character in name.encode():
        value = (value * 65599 + character) % 2**32
    return value % 10**8


def format_type(module: str, name: str, size: str) -> str:
    """What gfortran needs to pass a value of a derived type to a polymorphic dummy."""
    default, copy, table = (mangle(module, f"__{part}_{name}") for part in ("def_init", "copy", "vtab"))
    return (
        f"alignas(8) char {default}[{size}];\n"
        f"void {copy}(const void* from, void* to) {{ std::memcpy(to, from, {size}); }}\n"
        f"VirtualTable {table} = {{{hash_type_name(name)}, {size}, nullptr, {default}, {copy}, {{}}}};\n"
    )


def format_types(module: str) -> str:
    sizes = dict.fromkeys(HANDLE_NAMES, "sizeof(int)") | {"status": "sizeof(MPI_Status)"}
    return "".join(format_type(module, f"{module}_Mpi_{name}", size) for name, size in sizes.items())


def format_c_pointer_types(module: str) -> str:
    return "".join(format_type(module, f"__iso_c_binding_C_{x}", "sizeof(void*)") for x in ("ptr", "funptr"))


def format_per_handle(function: str, module: str, *templates: str) -> str:
    return format_aliases(function, [mangle(module, t.format(x)) for x in HANDLE_NAMES for t in templates])


def format_handle_variables(symbols: dict[str, int]) -> str:
    """The storage of constants of a derived type."""
    return "".join(f"extern const int {symbol} = {value};\n" for symbol, value in symbols.items())


def format_callbacks(abi: Abi) -> str:
    text = format_aliases("weft_convert_nothing", ["mpi_conversion_fn_null_c_"] if abi.has_modules else [])
    for name, function in CALLBACKS.items():
        symbols = get_manglings(name) + (get_manglings(f"p{name}") if abi is MPICH else [])
        symbols += [mangle("mpi_f08_callbacks", name)] if abi in (MPICH, OPENMPI) else []
        text += format_aliases(function, symbols + ([f"o{name}_f"] if abi is OPENMPI else []))
    return text


def format_synchronization(abi: Abi) -> str:
    names = ("MPI_F_sync_reg", "PMPI_F_sync_reg")
    suffix = "_f08ts_" if abi.has_modules else "_f08_"
    symbols = [symbol for name in names for symbol in (*get_manglings(name), name.lower() + suffix)]
    if abi is MPICH:  # tools call mpirinitf_ to make MPICH find the common blocks
        symbols += ["pmpir_f_sync_reg_f08ts_", "mpirinitf_"]
    if abi is OPENMPI:
        symbols += [*(name + suffix for name in names for suffix in ("_f", "_f08")), "ompi_f_sync_reg_f"]
    return format_aliases("weft_do_nothing", symbols)


def format_mpich_modules(handles: dict[str, int]) -> list[str]:
    types = "mpi_f08_types"
    status_copies = [f"{p}mpi_status_{x}" for p in ("", "p") for x in ("f2f08", "f082f", "c2f08", "f082c")]
    return [
        format_types("mpi_constants"),
        format_per_handle("weft_are_equal", "mpi_constants", "{}eq"),
        format_per_handle("weft_are_unequal", "mpi_constants", "{}neq"),
        *(
            format_aliases(
                f"weft_get_size_{size}", [mangle("mpi_sizeofs", f"mpi_sizeof_{name}{x}") for x in ("", "v")]
            )
            for name, size in MPICH_MPI_SIZES.items()
        ),
        format_types(types),
        format_type("mpi_c_interface_types", "mpi_c_interface_types_C_status", "sizeof(MPI_Status)"),
        format_c_pointer_types("mpi_c_interface_types"),
        format_per_handle("weft_are_equal", types, "mpi_{}_eq", "mpi_{}_f08_eq_f", "mpi_{}_f_eq_f08"),
        format_per_handle("weft_are_unequal", types, "mpi_{}_neq", "mpi_{}_f08_neq_f", "mpi_{}_f_neq_f08"),
        format_per_handle("weft_get_handle", types, "mpi_{}_c2f", "mpi_{}_f2c"),
        *(
            format_aliases(
                f"weft_get_size_{size}", [mangle(types, "mpi_sizeof_" + re.sub(r"^(?=.*\d)", "x", name))]
            )
            for name, size in SIZES.items()
        ),
        format_aliases("weft_convert_status", [mangle(types, name) for name in status_copies]),
        format_aliases(
            "weft_assign_status", [mangle(types, f"mpi_status_{x}") for x in ("c_assign_f08", "f08_assign_c")]
        ),
        format_aliases("weft_convert_nothing", [mangle("mpi_f08_callbacks", "mpi_conversion_fn_null_c")]),
        format_handle_variables({mangle("mpi_f08_compile_constants", k): v for k, v in handles.items()}),
    ]


def format_openmpi_modules(handles: dict[str, int]) -> list[str]:
    handles = handles | {"mpi_cxx_complex": handles["mpi_cxx_float_complex"]}
    ranks = ["scalar", *(f"r{rank}" for rank in range(1, 16))]
    modules = ("mpi_f08_types", "mpi_types")  # the types are in the first in 4.1, and in the second in 5.0
    return [
        *map(format_types, modules),
        format_c_pointer_types("mpi_f08_types"),
        *(format_per_handle("weft_are_equal", module, "ompi_{}_op_eq") for module in modules),
        *(format_per_handle("weft_are_unequal", module, "ompi_{}_op_ne") for module in modules),
        *(
            format_aliases(
                f"weft_get_size_{size}",
                [f"{p}mpi_sizeof_{name}_{rank}_" for p in ("", "p") for rank in ranks],
            )
            for name, size in SIZES.items()
        ),
        format_handle_variables({mangle("mpi_f08_types", k): v for k, v in handles.items()}),
        format_handle_variables({f"ompi_f08_{k.removesuffix('_t')}": v for k, v in handles.items()}),
    ]


def format_status_conversions(procedures: list[Procedure]) -> str:
    symbols = [
        symbol
        for procedure in procedures
        if not procedure.in_c
        for prefix in ("", "P")
        for symbol in get_mpif_symbols(procedure, prefix) + get_f08_symbols(procedure, prefix)
    ]
    return format_aliases("weft_convert_status", symbols)


def format_support(abi: Abi, procedures: list[Procedure], constants: list[Constant]) -> str:
    handles = {name.lower(): value for name, _, value in select_constants(abi, constants, HANDLE_TYPES)}
    parts = [format_callbacks(abi), format_synchronization(abi), format_status_conversions(procedures)]
    if abi is MPICH:
        parts += format_mpich_modules(handles)
    if abi is OPENMPI:
        parts += format_openmpi_modules(handles)
    return format_exported(parts)
