"""Each command that writes, on a small real disk with more or less room left."""

import os
import re
import shutil

from faults.jobs import Job, Yardstick, jobs_of
from faults.running import Outcome, Process
from faults.trial import Trial, require
from faults.world import World

_RANDOM_LEVELS = 6
_PAGE = 4096
_NAMES_THE_CAUSE = re.compile(r"is full|No space left|no room")


def run(world: World, trial: Trial) -> None:
    with world.on_own_disk():
        for job in jobs_of(world):
            if trial.wants(job.name):
                with trial.case(job.name):
                    _fill_often(job, trial)


def _fill_often(job: Job, trial: Trial) -> None:
    """The room grows until it is enough. Random levels below that follow."""
    yardstick, random = Yardstick(job), trial.random(job.name)
    trial.counts["commands"] += 1

    def is_enough(pages: int) -> bool:
        with trial.case(f"{job.name} with {pages} free pages"):
            trial.counts["runs"] += 1
            outcome = _run_with_room(job, pages).explained()
            trial.counts["refused"] += bool(outcome.status)
            require(not outcome.status or _NAMES_THE_CAUSE.search(outcome.errors), f"says only {outcome.errors}")
            yardstick.judge(outcome)
            return job.is_done_by(outcome) and not outcome.errors.count("smaller")
        return False

    enough = next((pages for pages in (0, 4, 16, 64, 256, 1024) if is_enough(pages)), 2048)
    # A command that can do without writing is done at once. Its writes are still to be cut short.
    levels = range(1, 512 if job.lacks and not enough else enough)
    for pages in random.sample(levels, min(len(levels), trial.scaled(_RANDOM_LEVELS))):
        is_enough(pages)


def _run_with_room(job: Job, pages: int) -> Outcome:
    job.reset()
    filler = job.world.place / "filler"

    def make_room_for_a_watch(process: Process) -> None:
        if "--watch" in job.words and _NAMES_THE_CAUSE.search(process.written()[1]):
            filler.unlink(missing_ok=True)

    try:
        with filler.open("wb") as file:
            os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(filler.parent).free - pages * _PAGE)
        return job.run(make_room_for_a_watch)
    finally:
        filler.unlink(missing_ok=True)
