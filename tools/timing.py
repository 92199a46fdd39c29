"""What the benchmarks share: running a process on chosen cores, and reporting a figure against its target."""

import argparse
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

CORES = sorted(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Run:
    seconds: float
    output: str


def start(*command: object, cores: int | None = None) -> subprocess.Popen:
    return subprocess.Popen(
        list(map(str, command)),
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: os.sched_setaffinity(0, CORES[:cores]),
    )


def run(*command: object, cores: int | None = None) -> Run:
    started = time.perf_counter()
    process = start(*command, cores=cores)
    output = process.communicate()[0]
    if process.returncode:
        raise SystemExit(f"{command[:3]} exited with {process.returncode}")
    return Run(time.perf_counter() - started, output)


def goldsearch_command(index: Path, *words: object) -> list[object]:
    return [Path(sys.executable).with_name("goldsearch"), *words, "--index", index, "--json"]


def goldsearch(index: Path, *words: object, cores: int | None = None) -> Run:
    return run(*goldsearch_command(index, *words), cores=cores)


def python(code: str, *arguments: object, cores: int | None = None) -> Run:
    return run(sys.executable, "-c", code, *arguments, cores=cores)


def peak_private_megabytes(*command: object) -> float:
    """Run a process, and sample every 2 ms its memory that is not mapped from files."""
    process, peak = start(*command), 0
    while process.poll() is None:
        found = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
        peak = max(peak, int(found[1]) if found else 0)
        time.sleep(0.002)
    if process.returncode:
        raise SystemExit(f"{command[:3]} exited with {process.returncode}")
    return peak * 1024 / 1e6


def medians(rounds: int, *timers: Callable[[], float]) -> list[float]:
    """Take turns, so that a slow spell of the machine falls on all of them."""
    return [statistics.median(times) for times in zip(*([t() for t in timers] for _ in range(rounds)), strict=True)]


def parse_with_checks(parser: argparse.ArgumentParser, checks: Collection[str]) -> argparse.Namespace:
    """The command line, whose last words name some of the checks. `checks` in the result holds those, or all."""
    parser.add_argument("checks", nargs="*", metavar="CHECK", help=f"any of {', '.join(checks)}; by default all")
    options = parser.parse_intermixed_args()
    if unknown := set(options.checks) - set(checks):
        parser.error(f"no check named {unknown.pop()}")
    options.checks = options.checks or list(checks)
    return options


def report(name: str, value: float, detail: str, *, most: float | None = None, least: float | None = None) -> bool:
    """Print a figure, and return whether it meets its target."""
    met = (most is None or value <= most) and (least is None or value >= least)
    target = f"at most {most:g}" if most is not None else f"at least {least:g}" if least is not None else None
    verdict = f" [{target}: {'met' if met else 'MISSED'}]" if target else ""
    print(f"{name}: {value:.2f}{verdict}  ({detail})", flush=True)
    return met
