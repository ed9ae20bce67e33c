#!/usr/bin/env python3
"""Prints, ranks or plots the figures that compare.py has saved. A case's lead is the fastest peer's figure
over Weft's, so above 1 is ahead."""

import argparse
import json
import math
import signal
from dataclasses import asdict, dataclass, field
from html import escape
from pathlib import Path
from statistics import geometric_mean

MAX_LEAD = 8  # caps each case in a mean, so that one outlier hides no loss
NON_PEER_COLUMNS = ("weft", "loop", "unpipelined")


def strip_placement(row: str) -> str:
    return row.partition("@")[0]


@dataclass
class Table:
    """A group's best figures, by row and column. A row is a name and perhaps a placement, such as @near."""

    columns: list[str]
    rows: dict[str, dict[str, float]] = field(default_factory=dict)
    failures: dict[str, dict[str, str]] = field(default_factory=dict)  # by column, then by case

    def get_comparable_rows(self) -> dict[str, dict[str, float]]:
        """The rows that have a figure from every column that has one in any placement."""
        columns_by_case: dict[str, set[str]] = {}
        for row, figures in self.rows.items():
            columns_by_case.setdefault(strip_placement(row), set()).update(figures)
        return {
            row: figures
            for row, figures in self.rows.items()
            if set(figures) == columns_by_case[strip_placement(row)]
        }

    def find_incomparable_cases(self) -> set[str]:
        return set(map(strip_placement, self.rows)) - set(map(strip_placement, self.get_comparable_rows()))

    def get_leads(self) -> dict[str, float]:
        found: dict[str, list[float]] = {}
        for row, figures in self.get_comparable_rows().items():
            if lead := compute_lead(figures):
                found.setdefault(strip_placement(row), []).append(lead)
        return {name: geometric_mean(leads) for name, leads in found.items()}


def compute_lead(figures: dict[str, float]) -> float | None:
    peers = [figure for column, figure in figures.items() if column not in NON_PEER_COLUMNS]
    return min(peers) / figures["weft"] if peers and "weft" in figures else None


def compute_mean_lead(leads: dict[str, float]) -> float:
    return geometric_mean(min(lead, MAX_LEAD) for lead in leads.values())


def load(path: Path) -> dict[str, Table]:
    return {group: Table(**fields) for group, fields in json.loads(path.read_text()).items()}


def save(tables: dict[str, Table], path: Path) -> None:
    path.write_text(json.dumps({group: asdict(table) for group, table in tables.items()}, indent=1) + "\n")


def print_table(group: str, table: Table) -> None:
    width = max(map(len, [group, *table.rows]))
    print(f"\n{group:{width}}" + "".join(f"{column:>12}" for column in table.columns) + f"{'lead':>8}")
    for row, figures in table.get_comparable_rows().items():
        cells = [f"{figures[column]:.1f}" if column in figures else "-" for column in table.columns]
        lead = compute_lead(figures)
        print(f"{row:{width}}" + "".join(f"{cell:>12}" for cell in cells) + (f"{lead:8.2f}" if lead else ""))
    for column, failures in table.failures.items():
        for case, reason in failures.items():
            print(f"{group}: {column} failed in {case}: {reason}")
    if incomparable := table.find_incomparable_cases():
        print(f"{group}: never timed in one placement by all: {', '.join(sorted(incomparable))}")
    if leads := table.get_leads():
        worst = min(leads, key=lambda name: leads[name])
        mean = compute_mean_lead(leads)
        print(f"{group}: lead {mean:.2f} (geometric mean), worst {leads[worst]:.2f} on {worst}")


def print_ranking(tables: dict[str, Table], count: int | None) -> None:
    ranked = sorted(
        (lead, group, name) for group in tables for name, lead in tables[group].get_leads().items()
    )
    if ranked:
        print(f"\nThe lowest leads of {len(ranked)} cases:")
    for lead, group, name in ranked[:count]:
        print(f"{lead:8.2f}  {group:16} {name}")


def plot(tables: dict[str, Table]) -> str:
    """A line for each group, with a dot for each case, on a logarithmic axis."""
    groups = {group: leads for group, table in tables.items() if (leads := table.get_leads())}
    left, right, top, pitch, min_lead, max_lead = 140, 730, 72, 19, 0.25, 32
    bottom = top + pitch * len(groups)
    ahead, behind, text_color = "#2b6cb0", "#c2410c", "#1f2328"

    def to_x(lead: float) -> float:
        share = math.log(min(max(lead, min_lead), max_lead) / min_lead) / math.log(max_lead / min_lead)
        return round(left + share * (right - left), 1)

    def text(x: float, y: float, content: str, anchor: str, style: str = "") -> str:
        return f'<text x="{x}" y="{y}" text-anchor="{anchor}" {style}>{escape(content)}</text>'

    peers = sorted({column for group in groups for column in tables[group].columns} - set(NON_PEER_COLUMNS))
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 800 {bottom + 52}" width="800"'
        f' font-family="sans-serif" font-size="12" fill="{text_color}">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(16, 26, f"Weft's lead over the fastest of {', '.join(peers)}", "start", 'font-size="16"'),
        text(
            16,
            46,
            f"A dot is a case. A bar is the geometric mean, with cases capped at {MAX_LEAD}×.",
            "start",
        ),
        text(784, top - 6, "mean", "end"),
        text(
            (left + right) / 2, bottom + 40, "fastest peer's cost ÷ Weft's (right of 1× is ahead)", "middle"
        ),
    ]
    for tick in (min_lead, 0.5, 1, 2, 4, 8, 16, max_lead):
        label = {min_lead: "≤ ", max_lead: "≥ "}.get(tick, "") + f"{tick:g}×"
        parts.append(
            f'<path d="M{to_x(tick)} {top}V{bottom}" stroke="{text_color if tick == 1 else "#d8dee4"}"/>'
        )
        parts.append(text(to_x(tick), bottom + 18, label, "middle"))
    for index, (group, leads) in enumerate(groups.items()):
        y, mean = top + pitch * (index + 0.5), compute_mean_lead(leads)
        parts.append(f'<path d="M{left} {y}H{right}" stroke="#eef1f4"/>')
        for lead in leads.values():
            color = ahead if lead >= 1 else behind
            parts.append(f'<circle cx="{to_x(lead)}" cy="{y}" r="3.5" fill="{color}" opacity=".45"/>')
        parts.append(f'<path d="M{to_x(mean)} {y - 7}v14" stroke="{text_color}" stroke-width="3"/>')
        parts += [text(left - 12, y + 4, group, "end"), text(784, y + 4, f"{mean:.2f}×", "end")]
    return "\n".join([*parts, "</svg>\n"])


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # for `| head`
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figures", type=Path, help="a file from compare.py --save")
    parser.add_argument("--rank", action="store_true", help="list all cases by lead, the lowest first")
    parser.add_argument("--plot", type=Path, metavar="SVG", help="draw the leads by group")
    args = parser.parse_args()
    try:
        tables = load(args.figures)
    except (OSError, ValueError, TypeError, AttributeError) as error:
        parser.error(f"cannot read figures from {args.figures}: {error}")
    if args.plot:
        args.plot.write_text(plot(tables), encoding="utf-8")
    if args.rank:
        print_ranking(tables, None)
    if not args.plot and not args.rank:
        for group, table in tables.items():
            print_table(group, table)


if __name__ == "__main__":
    main()
