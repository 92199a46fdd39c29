"""Every command on an index that may not be written: those that ask work, and the others say why they cannot."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from faults import facts
from faults.jobs import Job, jobs_of
from faults.readers import answer_of, readers_of
from faults.trial import Trial, require
from faults.world import World

# Permissions do not bind the superuser unless these capabilities are dropped.
_UNPRIVILEGED = ("setpriv", "--bounding-set=-dac_override,-dac_read_search") if os.geteuid() == 0 else ()


@contextmanager
def _by_permissions(world: World) -> Iterator[tuple[str, ...]]:
    subprocess.run(["chmod", "-R", "a-w", world.index], check=True)
    try:
        yield _UNPRIVILEGED
    finally:
        subprocess.run(["chmod", "-R", "u+w", world.index], check=True)


@contextmanager
def _by_mount(world: World) -> Iterator[tuple[str, ...]]:
    mounting = ["mount", "--bind", "-o", "ro", world.index, world.index]
    require(not subprocess.run(mounting).returncode, "not run, since this user may not mount")
    try:
        yield ()
    finally:
        subprocess.run(["umount", "--lazy", world.index], check=True)


@contextmanager
def _bare_by_mount(world: World) -> Iterator[tuple[str, ...]]:
    """Nothing but the data file."""
    for path in world.index.iterdir():
        if path.name != "data.mdb":
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    with _by_mount(world) as through:
        yield through


_WAYS = {"permissions": _by_permissions, "mount": _by_mount, "bare mount": _bare_by_mount}


def run(world: World, trial: Trial) -> None:
    for job in (*readers_of(world).values(), *jobs_of(world)):
        if job.index == world.index.name and trial.wants(job.name):
            with trial.case(job.name):
                _try_each_way(job, trial)


def _try_each_way(job: Job, trial: Trial) -> None:
    world = job.world
    job.reset()
    before = facts.facts_of(world)
    answer = answer_of(job.run())
    after = facts.facts_of(world)
    trial.counts["commands"] += 1
    for name, read_only in _WAYS.items():
        job.reset()
        with trial.case(f"{job.name}, by {name}"), read_only(world) as through:
            trial.counts["runs"] += 1
            outcome = job.run(through=through).explained()
            if job.changes_index:
                trial.counts["refused"] += bool(outcome.status)
                said = outcome.errors + outcome.output
                require(outcome.status and "read-only" in said, f"exit status {outcome.status}: {said}")
            else:
                facts.require_same(answer_of(outcome), answer)
            facts.require_same(facts.facts_of(world), before if job.changes_index else after)
