"""Reads the text of the functions' manual pages. ../README.md describes the format."""

import re
from dataclasses import dataclass
from pathlib import Path

from table import Function

# The names, the summary, which may continue on lines that start in lower case, and the body.
ENTRY = re.compile(r"([\w\s]+):(.*(?:\n  [a-z].*)*)\n(?s:(.*))")


@dataclass(frozen=True)
class Page:
    functions: list[Function]
    summary: str
    paragraphs: list[str]
    parameters: dict[str, str]
    errors: dict[str, str]

    @property
    def name(self) -> str:
        return self.functions[0].name


def read_text(path: Path) -> str:
    """The file's text, in which a line that is indented by four spaces has joined the one before."""
    return path.read_text().replace("\n    ", " ")


def parse_definitions(text: str, prefix: str) -> dict[str, str]:
    """The lines of the form PREFIX NAME...: DEFINITION, with an item for each name."""
    lines = re.findall(rf"(?m)^{prefix}([\w ]+): (.*)", text)
    return {name: definition for names, definition in lines for name in names.split()}


def parse_page(entry: str, functions: dict[str, Function], common_parameters: dict[str, str]) -> Page:
    """Removes the page's functions from `functions`."""
    if not (match := ENTRY.fullmatch(entry)):
        raise SystemExit(f"cannot parse the manual entry: {entry.splitlines()[0]}")
    names, summary, body = match[1].split(), match[2], match[3]
    if unknown_names := [name for name in names if name not in functions]:
        raise SystemExit(f"not in the function table, or on two manual pages: {' '.join(unknown_names)}")
    description = re.sub(r"(?m)^  [@!].*\n?", "", body)
    page_functions = [functions.pop(name) for name in names]
    definitions = common_parameters | parse_definitions(body, "  @")
    parameter_names = [p.name for f in page_functions for p in f.c_parameters if p.kind != '"..."']
    if undescribed := [name for name in parameter_names if name not in definitions]:
        raise SystemExit(f"{names[0]}: doc/man does not describe the parameters {' '.join(undescribed)}")
    return Page(
        functions=page_functions,
        summary=" ".join(summary.split()),
        paragraphs=[" ".join(paragraph.split()) for paragraph in description.strip().split("\n\n")],
        parameters={name: definitions[name] for name in parameter_names},
        errors=parse_definitions(body, "  !"),
    )


def read_pages(directory: Path, functions: list[Function]) -> list[Page]:
    remaining = {function.name: function for function in functions}
    common_parameters = parse_definitions(read_text(directory / "parameters.txt"), "")
    pages = [
        parse_page(entry, remaining, common_parameters)
        for path in sorted(directory.glob("functions/*.txt"))
        for entry in re.split(r"\n(?=\S)", read_text(path))
    ]
    if remaining:
        raise SystemExit(f"doc/man/functions has no page for {' '.join(remaining)}")
    return pages
