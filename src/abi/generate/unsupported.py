"""unsupported.py SOURCE OUTPUT: generates the macro calls of api/unsupported.cpp from unsupported.txt."""

import sys
from pathlib import Path

from table import ABIS, read_chapters, rows, write


def get_fortran_symbols(name: str) -> list[str]:
    """The names that compilers give to the subroutine in each binding, and to its profiling twin."""
    stem = name.lower()
    f08_names = [f"{stem}_f08_", f"{stem}_f08ts_"]
    names = [stem, f"{stem}_", f"{stem}__", *f08_names]
    return [
        *names,
        *(f"p{symbol}" for symbol in names),
        *(symbol.replace("mpix_", "pmpixr_", 1) for symbol in f08_names),
        name.upper(),
        f"P{name.upper()}",
    ]


def define_stubs(name: str) -> str:
    lines = [f"DEFINE_C_STUB({name})", f"EXPORT_STUB(weft_c_{name}, {name})"]
    if name.startswith("MPIX_"):
        lines += [f"EXPORT_STUB(weft_c_{name}, P{name})", f"DEFINE_FORTRAN_STUB({name})"]
        lines += [f"EXPORT_STUB(weft_fortran_{name}, {symbol})" for symbol in get_fortran_symbols(name)]
    return "\n".join(lines) + "\n"


def main(source: Path, output: Path) -> None:
    functions = [function for chapter in read_chapters(source / "api").values() for function in chapter]
    lists = [row.split() for row in rows(source / "abi/unsupported.txt")]
    for abi in ABIS:
        names = [name for label, *row in lists if label == f"{abi}:" for name in row]
        if built := [
            function.name for function in functions if function.name in names and abi in function.abis
        ]:
            raise SystemExit(f"unsupported.txt lists functions that Weft has: {' '.join(built)}")
        write(output / abi / "unsupported.inc", "".join(map(define_stubs, names)))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
