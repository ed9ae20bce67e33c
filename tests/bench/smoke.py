#!/usr/bin/env python3
"""Runs some of the benchmark's cases once on the Weft in WEFT_PREFIX, and checks its arithmetic and its
recovery from failures. Nothing here depends on a time."""

import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

import jobs
import report

# Takes the cases to skip, as a benchmark program does.
FLAKY_PROGRAM = """
for name in first wrong hung last; do
  case " $* " in *" $name "*) continue ;; esac
  echo "case $name"; echo "figure $name@near 5"
  case $name in wrong) echo wrong result >&2; exit 3 ;; hung) exec sleep 600 ;; esac
done
echo end
"""


class Benchmark(unittest.TestCase):
    directory: Path  # shared by the tests, so that each program is compiled once

    @classmethod
    def setUpClass(cls) -> None:
        scratch = tempfile.TemporaryDirectory()
        cls.addClassCleanup(scratch.cleanup)
        cls.directory = Path(scratch.name)

    def run_cases(self, *arguments: str) -> dict[str, list[str]]:
        """Returns, by table, the cases that ran on Weft. Raises an exception if one fails."""
        figures = self.directory / "figures"
        figures.unlink(missing_ok=True)
        command = [sys.executable, "-B", str(Path(__file__).with_name("compare.py")), *arguments]
        command += ["--weft", os.environ.get("WEFT_PREFIX", "stage/weft"), "--batch", "0", "--rounds", "1"]
        command += ["--build", str(self.directory), "--save", str(figures), "--limit", "120"]
        flags = os.environ.get("TEST_CXXFLAGS", "") + " -O0 -g0"
        subprocess.run(command, env=os.environ | {"BENCH_CXXFLAGS": flags}, check=True)
        return {
            title: [row for row in table.rows if "weft" in table.rows[row]]
            for title, table in report.load(figures).items()
        }

    def test_cases_give_right_results(self) -> None:
        expected = {
            "modes": "persistent/8",
            "forms": "gatherv/persistent/3000",
            "rma": "fetch-add/created",
            "abi-mpich": "latency",
        }
        cases = self.run_cases(*expected)
        for group, case in expected.items():
            self.assertIn(case, cases[group])

    def test_seeded_cases_give_right_results(self) -> None:
        expected = {"typed": 21, "p2p": 14, "coll": 24, "crowded": 8, "rma": 12, "abi-mpich": 7}
        cases = self.run_cases("--seed", "1", *expected)
        self.assertEqual({group: len(cases[f"{group}:1"]) for group in expected}, expected)

    def test_the_seed_alone_determines_the_cases(self) -> None:
        cases = self.run_cases("--seed", "2", "rma")["rma:2"]
        filtered = self.run_cases("--seed", "2", "--only", "created", "rma")["rma:2"]
        self.assertEqual(filtered, cases[6:])
        self.assertNotEqual(self.run_cases("--seed", "3", "rma")["rma:3"], cases)

    def test_a_failure_loses_only_its_own_case(self) -> None:
        outcome = jobs.run(["sh", "-c", FLAKY_PROGRAM, "sh"], dict(os.environ), set(), 2, self.directory)
        self.assertEqual(outcome.figures, {"first": {"first@near": 5}, "last": {"last@near": 5}})
        self.assertEqual(outcome.failures, {"wrong": "exit 3: wrong result", "hung": "silent for 2 s"})

    def test_leads_compare_like_placements(self) -> None:
        rows: dict[str, dict[str, float]] = {
            "all@near": {"a": 30, "b": 20, "weft": 10, "loop": 1},
            "all@far": {"a": 900, "weft": 10},
            "b-lacks-it": {"a": 320, "weft": 10},
            "apart@near": {"weft": 1},
            "apart@far": {"a": 5},
            "only-weft": {"weft": 1},
        }
        table = report.Table(["a", "b", "weft", "loop"], rows)
        self.assertEqual(
            {name: round(lead, 6) for name, lead in table.get_leads().items()}, {"all": 2, "b-lacks-it": 32}
        )
        self.assertAlmostEqual(report.compute_mean_lead(table.get_leads()), 4)
        self.assertEqual(table.find_incomparable_cases(), {"apart"})
        picture = ElementTree.fromstring(report.plot({"<group>": table}))
        self.assertEqual(len(picture.findall("{*}circle")), 2)


if __name__ == "__main__":
    unittest.main()
