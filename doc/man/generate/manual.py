"""manual.py SOURCE OUTPUT: writes a manual page for each MPI function. SOURCE is the top-level directory."""

import re
import sys
from pathlib import Path

import interfaces
import traits
from abis import MPICH
from descriptions import Page, read_pages
from procedures import Procedure, read_procedures
from table import Function, read_chapters, write

SYNOPSIS_WIDTH = 71  # what remains of 80 columns


def escape(text: str) -> str:
    return text.replace("\\", "\\e").replace("'", "\\(aq").replace("-", "\\-")


def format_text(text: str) -> str:
    """One roff line, with constants and functions in bold and parameters in italics."""
    text = re.sub(r"(?<!\w)-(?=\d)", r"\\-", text.replace("\\", "\\e"))
    text = re.sub(r"\b(MPIX?|WEFT)_\w+", r"\\fB\g<0>\\fR", text)
    return "\\&" + re.sub(r"`(\w+)`", r"\\fI\1\\fR", text)


def format_paragraphs(paragraphs: list[str]) -> list[str]:
    return [line for paragraph in paragraphs for line in (".PP", format_text(paragraph))][1:]


def wrap_code(head: str, items: list[str], tail: str, continuation: str = "") -> list[str]:
    """Breaks a comma-separated list only between its items."""
    lines = [head]
    for text in [*(f"{item}, " for item in items[:-1]), "".join(items[-1:]) + tail]:
        if len(lines[-1] + text + continuation) > SYNOPSIS_WIDTH:
            lines[-1:] = [lines[-1].rstrip() + continuation, "    "]
        lines[-1] += text
    return [escape(line) for line in lines]


def format_c_prototype(function: Function, name: str, large: bool) -> list[str]:
    declarations = [parameter.declaration(large) for parameter in function.c_parameters] or ["void"]
    lines = wrap_code(f"{function.options.get('direct', 'int')} {name}(", declarations, ");")
    return [lines[0].replace(name, f"\\fB{name}\\fR", 1), *lines[1:]]


def format_fortran_interface(procedure: Procedure, is_f08: bool) -> list[str]:
    name = procedure.generic if is_f08 else procedure.name
    arguments = [parameter.name for parameter in procedure.parameters]
    declarations = [
        interfaces.format_f08_declaration(procedure, parameter)
        if is_f08
        else interfaces.format_mpi_declaration(procedure, parameter, c_ptr=False).splitlines()[-1]
        for parameter in procedure.parameters
    ]
    if not procedure.result:
        arguments.append("ierror")
        declarations.append("integer, optional, intent(out) :: ierror" if is_f08 else "integer :: ierror")
    elif procedure.result != "void":
        declarations.append(f"{interfaces.TYPES[procedure.result]} :: {name}")
    entities_by_type: dict[str, list[str]] = {}
    for type_spec, entity in (declaration.split(" :: ") for declaration in declarations):
        entities_by_type.setdefault(type_spec, []).append(entity)
    lines = wrap_code(f"{name}(", arguments, ")", " &")
    lines[0] = lines[0].replace(name, f"\\fB{name}\\fR", 1)
    for type_spec, entities in entities_by_type.items():
        lines += wrap_code(f"  {type_spec} :: ", entities, "", " &")
    return lines


def format_synopsis(page: Page, procedures: dict[str, Procedure]) -> list[str]:
    forms = [(function, name, large) for function in page.functions for name, large in function.forms()]
    bound = [procedures[name] for _, name, _ in forms if name in procedures]
    languages = {
        ("C", "#include <mpi.h>"): [format_c_prototype(*form) for form in forms],
        ("Fortran 2008", "use mpi_f08"): [format_fortran_interface(p, True) for p in bound if p.in_f08],
        ("Fortran", "use mpi ! or include \\(aqmpif.h\\(aq"): [
            format_fortran_interface(p, False) for p in bound if not p.large
        ],
    }
    return [
        line
        for (language, preamble), blocks in languages.items()
        if blocks
        for line in (f".SS {language}", ".nf", preamble, *(x for b in blocks for x in (".PP", *b)), ".fi")
    ]


def format_parameters(page: Page) -> list[str]:
    lines = []
    for name, definition in page.parameters.items():
        directions = {
            p.direction for function in page.functions for p in function.parameters if p.name == name
        }
        lines += [
            ".TP",
            f"\\fI{name}\\fR{' (output)' if directions == {'out'} else ''}",
            format_text(definition),
        ]
    return lines


def format_errors(page: Page) -> list[str]:
    lines = [format_text(traits.describe_result(page))]
    for error_class, causes in traits.list_errors(page).items():
        lines += [".TP", f".B {error_class}", "\n.br\n".join(map(format_text, causes))]
    return lines


def list_names(page: Page) -> list[str]:
    names = [name for function in page.functions for name, _ in function.forms()]
    return names + [function.open_mpi_name for function in page.functions if function.open_mpi_name]


def format_page(page: Page, procedures: dict[str, Procedure], all_names: set[str]) -> str:
    paragraphs = page.paragraphs + traits.list_notes(page)
    mentioned = set(re.findall(r"MPIX?_\w+", " ".join([*paragraphs, *page.parameters.values()])))
    references = [f"\\fB{name}\\fR(3)" for name in sorted(mentioned & all_names - set(list_names(page)))]
    sections = {
        "NAME": [f"{', '.join(list_names(page))} \\- {page.summary}"],
        "SYNOPSIS": format_synopsis(page, procedures),
        "DESCRIPTION": format_paragraphs(paragraphs),
        "PARAMETERS": format_parameters(page),
        "ERRORS": format_errors(page),
        "AVAILABILITY": format_paragraphs(traits.list_availability(page)),
        "SEE ALSO": [", ".join(["\\fBmpicc\\fR(1)", "\\fBmpiexec\\fR(1)", *references])],
    }
    lines = [f'.TH {page.name.upper()} 3 "" Weft "Weft Manual"', ".nh", ".ad l"]
    for title, body in sections.items():
        lines += [f".SH {title}", *body] if body else []
    return "\n".join([*lines, ""])


def main(source: Path, output: Path) -> None:
    functions = [function for chapter in read_chapters(source / "src/api").values() for function in chapter]
    procedures = {p.name: p for p in read_procedures(source / "src", MPICH) if not p.is_ambiguous}
    pages = read_pages(source / "doc/man", functions)
    all_names = {name for page in pages for name in list_names(page)}
    for page in pages:
        write(output / f"{page.name}.3", format_page(page, procedures, all_names), comment='.\\" {}')
        for alias in list_names(page)[1:]:
            # A link has no comment, since man follows only a request on the first line.
            (output / f"{alias}.3").write_text(f".so man3/{page.name}.3\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
