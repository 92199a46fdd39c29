"""Mutated pictures and videos: indexed, compared, drawn, and given as queries."""

import re
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from faults.mutation import mutated
from faults.running import Outcome, apart
from faults.specimens import WRITERS
from faults.trial import Fault, Trial, require
from faults.world import World

_ROUNDS = 16
_MUTANTS_PER_SPECIMEN = 6
_QUERIES_AT_ONCE = 15  # more would go to worker processes, as in a scan
_OVER_A_CAP = re.compile(r"timed out|not enough memory|decoder was stopped")


def run(world: World, trial: Trial) -> None:
    folder, index, sheet = world.top / "media", world.top / "media.index", world.top / "media.html"
    for number in range(trial.scaled(_ROUNDS)):
        world.reset()
        specimens, mutants = _write(folder, number, trial)
        trial.counts["files"] += len(mutants)
        with trial.case(f"round {number}, index"):
            skipped = _index(world, folder, index, trial)
            require(not (refused := skipped & set(specimens)), f"refuses the sound files {refused}")
            for words in (("duplicates", "--similar", "--sheet", sheet), ("duplicates", "--extra"), ("check",)):
                with trial.case(f"round {number}, {words[0]}"):
                    world.run(*words, index=index).succeeded()
            with trial.case(f"round {number}, search --verify among them"):
                queries = trial.random(number).sample(specimens, 1)
                world.run("search", *queries, "--verify", "--top", 1000, "--sheet", sheet, index=index).succeeded()
        with trial.case(f"round {number}, duplicates --against"):
            world.run("duplicates", "--against", folder).succeeded()
        for start in range(0, len(mutants), _QUERIES_AT_ONCE):
            _ask(world, mutants[start : start + _QUERIES_AT_ONCE], sheet, trial)
        shutil.rmtree(folder)
        shutil.rmtree(index)


def _write(folder: Path, number: int, trial: Trial) -> tuple[list[Path], list[Path]]:
    folder.mkdir()
    writers = {folder / f"{number}-{name}": write for name, write in WRITERS.items() if trial.wants(name)}
    apart(lambda: [write(path, trial.random(path.name).randrange(10**6)) for path, write in writers.items()])
    mutants = {path.with_stem(f"{path.stem}-{n}"): path for path in writers for n in range(_MUTANTS_PER_SPECIMEN)}
    for path, specimen in mutants.items():
        path.write_bytes(mutated(specimen.read_bytes(), trial.random(path.name)))
    return list(writers), list(mutants)


def _index(world: World, folder: Path, index: Path, trial: Trial) -> set[Path]:
    """Return the files that were skipped."""
    outcome = world.run("index", folder, "--workers", 1, index=index)
    [report] = outcome.lines if not outcome.status else outcome.succeeded()
    for path, reason in ((Path(skip["path"]), skip["reason"]) for skip in report["skipped"]):
        trial.counts["skipped with a reason"] += 1
        trial.counts["crashed a worker"] += "crashed" in reason
        with trial.case(f"index {path.name}", [path]):
            require(not _OVER_A_CAP.search(Outcome(0, reason, "").explained().output), reason)
    require(report["added"] + len(report["skipped"]) == len([*folder.iterdir()]), "passes over files in silence")
    return {Path(skip["path"]) for skip in report["skipped"]}


def _ask(world: World, queries: list[Path], sheet: Path, trial: Trial) -> None:
    few_hits = ("--each", "--top", 1, "--under", world.pictures / "album" / "trip")
    for name, words in {
        "search --verify --sheet": ("search", *few_hits, "--verify", "--sheet", sheet),
        "search --box": ("search", *few_hits, "--box", "5,5,40,40"),
        "concept tag": ("concept", "tag"),
    }.items():
        _each_at_fault(name, lambda some, words=words: _answered(world.run(*words, *some), some), queries, trial)


def _answered(outcome: Outcome, queries: Sequence[Path]) -> None:
    said = outcome.explained().output + outcome.errors
    require(not re.search(r"\bNaN\b|Infinity", outcome.output), "gives a score that is no number")
    require(not (found := _OVER_A_CAP.search(said)), f"{found and found[0]}")
    require(all(str(query) in said for query in queries), f"gives up: {outcome.errors[-300:]}")


def _each_at_fault(name: str, ask: Callable[[list[Path]], None], queries: list[Path], trial: Trial) -> None:
    """All at once; and if that shows a fault, one by one to find the files."""
    try:
        ask(queries)
    except Fault:
        known = trial.faults
        for query in queries:
            with trial.case(f"{name} {query.name}", [query]):
                ask([query])
        if trial.faults == known:
            with trial.case(f"{name} from {queries[0].name} on", queries):
                raise
