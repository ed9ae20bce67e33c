#!/usr/bin/env python3
"""Compares the exported symbols of each library that Weft replaces with those of the installed peers.

Each symbol that Weft leaves out must match a rule of omitted_symbols.txt, and is printed with its reason.
"""

import fnmatch
import re
import subprocess
import unittest

from harness import PEERS, PREFIX, SONAMES, SOURCE, SYSTEM


def find_peer_libraries(soname):
    debian_name = soname.replace("libmpi", "libmpich") if soname.endswith(".12") else soname
    mvapich_name = soname.replace(".12", ".0")
    paths = {
        SYSTEM / debian_name,
        *(peer / "lib" / name for peer in PEERS for name in (soname, mvapich_name)),
    }
    return sorted(path for path in paths if path.exists())


def get_exports(library):
    """Each defined symbol, without its version, with its type letter."""
    command = ["nm", "--dynamic", "--defined-only", "--portability", library]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    return {name.partition("@")[0]: letter for name, letter, *_ in map(str.split, lines)}


def get_available_names(library):
    """The names that a program linked to `library` can bind, which include those of Weft's dependencies."""
    dynamic = subprocess.run(
        ["readelf", "--dynamic", library], check=True, capture_output=True, text=True
    ).stdout
    dependencies = re.findall(r"Shared library: \[(libmpi.*)\]", dynamic)
    return set(get_exports(library)).union(
        *(get_available_names(library.parent / name) for name in dependencies)
    )


def read_rules(soname):
    """The regular expression and the reason of each rule for this library."""
    text = re.sub(r"#.*", "", (SOURCE / "tests/tools/omitted_symbols.txt").read_text())
    rules = []
    for rule in re.split(r"\n(?=\S)", text.strip()):
        heading, _, patterns = rule.partition("\n")
        libraries, reason = heading.split(": ", 1)
        if any(fnmatch.fnmatch(soname, library) for library in libraries.split()):
            rules.append((re.compile("|".join(map(fnmatch.translate, patterns.split()))), reason))
    return rules


class Symbols(unittest.TestCase):
    def compare(self, soname, peer):
        available, rules = get_available_names(PREFIX / "lib" / soname), read_rules(soname)
        omitted = {}
        for name, letter in get_exports(peer).items():
            is_inline = letter == "W" and name.startswith("_Z")  # a program that calls it has its own copy
            if name not in available and not is_inline:
                reason = next((reason for pattern, reason in rules if pattern.match(name)), None)
                omitted.setdefault(reason, []).append(name)
        unexplained = omitted.pop(None, [])
        for reason, names in omitted.items():
            print(f"{peer}: {reason}\n    {' '.join(names)}")
        if unexplained:
            self.fail(f"{soname} lacks {len(unexplained)} symbols of {peer}: {' '.join(unexplained)}")

    def test_each_omitted_symbol_has_a_reason(self):
        pairs = [
            (soname, peer)
            for soname in SONAMES
            if (PREFIX / "lib" / soname).exists()
            for peer in find_peer_libraries(soname)
        ]
        if not pairs:
            self.skipTest("no peer is installed")
        for soname, peer in pairs:
            with self.subTest(peer=str(peer)):
                self.compare(soname, peer)


unittest.main()
