"""Runs a benchmark program to its end, starting it again after each case that fails or hangs."""

import contextlib
import os
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

OUTSIDE_CASES = "(the job)"


@dataclass
class Outcome:
    figures: dict[str, dict[str, float]] = field(default_factory=dict)  # by case, then by row
    failures: dict[str, str] = field(default_factory=dict)  # by case
    nanoseconds: float = 0


def read_lines(descriptor: int, timeout: float) -> Iterator[str]:
    pending = b""
    while select.select([descriptor], [], [], timeout)[0]:
        if not (more := os.read(descriptor, 1 << 16)):
            return
        *lines, pending = (pending + more).split(b"\n")
        yield from (line.decode(errors="replace") for line in lines)
    raise TimeoutError


def terminate_job(job: subprocess.Popen[bytes]) -> None:
    """Sends SIGTERM first, so that the launcher can terminate its ranks."""
    for signal_number in (signal.SIGTERM, signal.SIGKILL):
        if job.poll() is None:
            os.killpg(job.pid, signal_number)
            with contextlib.suppress(subprocess.TimeoutExpired):
                job.wait(3)


def run_once(command: list[str], environment: dict[str, str], timeout: float, directory: Path) -> Outcome:
    outcome, case, failure = Outcome(), OUTSIDE_CASES, ""
    with tempfile.TemporaryDirectory(dir=directory) as scratch, tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        job = subprocess.Popen(
            command,
            env=environment,
            cwd=scratch,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
            start_new_session=True,
        )
        assert job.stdout
        try:
            for line in read_lines(job.stdout.fileno(), timeout):
                match line.split():
                    case ["case", name]:
                        case = name
                        outcome.figures[case] = {}
                    case ["figure", row, value]:
                        outcome.figures[case][row] = float(value)
                    case ["end"]:
                        case = OUTSIDE_CASES
            outcome.nanoseconds = (time.perf_counter() - start) * 1e9
            if job.wait(timeout) or case != OUTSIDE_CASES:
                errors.seek(0)
                message = " ".join(errors.read().decode(errors="replace").replace("--", "").split())
                failure = f"exit {job.returncode}: {message[:200]}"
        except (TimeoutError, subprocess.TimeoutExpired):
            failure = f"silent for {timeout:g} s"
        finally:
            terminate_job(job)
            job.stdout.close()
    if failure:
        outcome.failures[case] = failure
        outcome.figures.pop(case, None)  # a figure is printed before its result is checked
    return outcome


def run(
    command: list[str], environment: dict[str, str], skipped: set[str], timeout: float, directory: Path
) -> Outcome:
    total = Outcome()
    while True:
        done = sorted({*skipped, *total.figures, *total.failures})
        part = run_once(command + done, environment, timeout, directory)
        total = Outcome(total.figures | part.figures, total.failures | part.failures, part.nanoseconds)
        if not part.failures.keys() - {OUTSIDE_CASES, *done}:
            return total
