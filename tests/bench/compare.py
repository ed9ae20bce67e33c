#!/usr/bin/env python3
"""Times Weft and other MPIs in turn, and prints Weft's lead over the fastest of them in each case.
Exits with 1 if a case fails on Weft."""

import argparse
import os
import shlex
import signal
import sys
from dataclasses import replace
from pathlib import Path

import jobs
import report
from groups import GROUPS, SEEDED_GROUPS, Group, draw_group
from libraries import Builder, Library, BuildError

EXTRA_ROUNDS = 8


class Comparison:
    """Gathers the figures of one group."""

    def __init__(self, name: str, libraries: list[Library], builder: Builder, args: argparse.Namespace):
        self.name, self.args = name, args
        group = draw_group(name, args.seed) if args.seed else GROUPS[name]
        self.group = replace(group, abi=args.abi or group.abi)
        self.table = report.Table([])
        self.launch_commands: dict[str, tuple[list[str], dict[str, str]]] = {}
        self.case_by_row: dict[str, str] = {}
        for library in [builder.weft] if self.group.imitated_nodes > 1 else libraries:
            # MPICH spins when ranks outnumber cores, and then takes milliseconds a call.
            spins = self.group.oversubscribed and library.family == "mpich"
            cannot_recover = self.group.fault_tolerant and library.family not in ("weft", "openmpi")
            if not spins and not cannot_recover and library.family != self.group.excluded_family:
                self.add_column(library.name, library, self.group, builder)
        if self.group.suite == "pack":
            self.add_column("loop", builder.weft, replace(self.group, suite="loop"), builder)
        if self.group.imitated_nodes > 1 and "weft" in self.launch_commands:
            # On two nodes of two ranks, this setting changes nothing but the pipelining.
            command, environment = self.launch_commands["weft"]
            environment = environment | {"WEFT_COLLECTIVE_ALGORITHM": "small"}
            self.launch_commands["unpipelined"] = command, environment
            self.table.columns.append("unpipelined")

    def add_column(self, column: str, library: Library, group: Group, builder: Builder) -> None:
        try:
            program = builder.build_program(group.program, library, group.abi)
        except BuildError as error:
            self.table.failures[column] = {"(the build)": str(error)}
            return
        command, environment = library.get_launch_command(group)
        command += [str(program), group.suite, str(self.args.batch), self.args.only or group.name_filter]
        self.launch_commands[column] = command, environment
        self.table.columns.append(column)

    def run(self, column: str, skipped: set[str], progress: str) -> None:
        failures = self.table.failures.setdefault(column, {})
        if jobs.OUTSIDE_CASES in failures:
            return
        print(f"{self.name}: {progress}, {column}", file=sys.stderr)
        outcome = jobs.run(
            *self.launch_commands[column], skipped | set(failures), self.args.limit, self.args.build
        )
        failures |= outcome.failures
        if self.group.suite == "start" and not failures:
            outcome.figures["whole-job"] = {"whole-job": outcome.nanoseconds}
        for case, rows in outcome.figures.items():
            for row, figure in rows.items():  # whole runs are twice as slow when the host is busy
                self.case_by_row[row] = case
                best = self.table.rows.setdefault(row, {})
                best[column] = min(figure, best.get(column, figure))
        for row, best in self.table.rows.items():
            if self.case_by_row[row] in failures:
                best.pop(column, None)

    def finish(self) -> report.Table:
        for round_index in range(self.args.rounds):
            for column in self.launch_commands:
                self.run(column, set(), f"round {round_index + 1} of {self.args.rounds}")
        for _ in range(self.args.extra_rounds):  # until each case has a placement that all have seen
            for column in self.launch_commands:
                incomparable = self.table.find_incomparable_cases()
                rows = [row for row in self.table.rows if report.strip_placement(row) in incomparable]
                if cases := {self.case_by_row[row] for row in rows if column not in self.table.rows[row]}:
                    self.run(column, set(self.case_by_row.values()) - cases, f"{len(cases)} cases again")
        return self.table


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("groups", nargs="*", metavar="GROUP", help=f"of {', '.join(GROUPS)}; all but the gpu ones by default")
    add("--weft", type=Path, required=True, metavar="PREFIX", help="where Weft is installed")
    add("--peer", type=Path, action="append", default=[], metavar="PREFIX", help="another MPI; repeatable")
    add("--only", default="", metavar="PART", help="just the cases whose name has this")
    add("--seed", type=int, metavar="N", help="draw the cases at random from this positive seed")
    add("--abi", choices=["mpich", "standard", "openmpi"], help="run Weft in this ABI")
    add("--rounds", type=int, default=5, help="a figure is the best of this many (5)")
    add("--extra-rounds", type=int, default=EXTRA_ROUNDS, help="at most, to find a common placement (8)")
    add("--batch", type=float, metavar="MS", help="the least time of a batch (4; 1 if seeded); 0 only checks")
    add("--limit", type=float, default=30, metavar="SECONDS", help="after which a case has hung (30)")
    add(
        "--build",
        type=Path,
        default=Path("bench"),
        metavar="DIRECTORY",
        help="for programs and scratch files",
    )
    add("--save", type=Path, metavar="FILE", help="put these groups' figures in a file, for report.py")
    args = parser.parse_args()
    if args.seed is not None and not 0 < args.seed < 2**32:
        parser.error(f"--seed must be from 1 to {2**32 - 1}, not {args.seed}")
    groups, kind = (SEEDED_GROUPS, "seeded group") if args.seed else (GROUPS, "group")
    if unknown := [name for name in args.groups if name not in groups]:
        parser.error(f"unknown {kind} {', '.join(unknown)}; there are {', '.join(groups)}")
    args.groups = args.groups or [name for name, group in groups.items() if group.program != "gpu"]
    if args.batch is None:
        args.batch = 1 if args.seed else 4
    args.peer = [prefix.expanduser() for prefix in args.peer]
    for prefix in [args.weft, *args.peer]:
        if not (prefix / "bin/mpiexec").exists():
            parser.error(f"{prefix} has no bin/mpiexec")
    try:
        args.saved = report.load(args.save) if args.save and args.save.exists() else {}
    except (OSError, ValueError, TypeError, AttributeError) as error:
        parser.error(f"{args.save} is not a file of saved figures: {error}")
    args.build = args.build.resolve()
    return args


def main() -> int:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that the running job is stopped too
    args = parse_arguments()
    weft = Library("weft", args.weft.resolve())
    peers: list[Library] = []
    for prefix in args.peer:  # a column is named after its directory
        name = prefix.resolve().name
        is_duplicate = name in (*report.NON_PEER_COLUMNS, *(peer.name for peer in peers))
        peers.append(Library(f"{name}-{len(peers) + 1}" if is_duplicate else name, prefix.resolve()))
    builder = Builder(weft, args.build, shlex.split(os.environ.get("BENCH_CXXFLAGS", "-O3")))
    tables: dict[str, report.Table] = {}
    for name in args.groups:
        title = f"{name}:{args.seed}" if args.seed else name
        tables[title] = Comparison(name, [*peers, weft], builder, args).finish()
        report.print_table(title, tables[title])
        sys.stdout.flush()
        if args.save:
            report.save(args.saved | tables, args.save)
    report.print_ranking(tables, 10)
    return int(any(table.failures.get("weft") for table in tables.values()))


if __name__ == "__main__":
    sys.exit(main())
