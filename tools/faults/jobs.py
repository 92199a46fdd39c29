"""Every command that writes, and what must hold after one was cut short."""

import json
import re
import shutil
import signal
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from faults import facts, running
from faults.running import Outcome, Process
from faults.trial import require
from faults.world import World


@dataclass(frozen=True)
class Job:
    world: World
    name: str
    words: tuple[object, ...]
    index: str = "index"
    lacks: str = ""
    """A folder of the index that is deleted beforehand, so that the command has it to write."""
    shows: str = ""
    """Matches the output of a run that did all that the job is meant to try."""
    changes_index: bool = True

    def reset(self) -> None:
        self.world.reset()
        if self.lacks:
            shutil.rmtree(self.world.index / self.lacks)

    def run(self, *tenders: Callable[[Process], None], wake_on: Sequence[int] = (), **options: object) -> Outcome:
        process = running.start(*self.words, "--json", "--index", self.world.place / self.index, **options)
        feeders = [_Feeder(self.world.place)] if "--watch" in self.words else []
        return process.finish(*tenders, *feeders, wake_on=wake_on)

    def is_done_by(self, outcome: Outcome) -> bool:
        return outcome.status == 0 and bool(re.search(self.shows, outcome.output))


class _Feeder:
    """Moves pictures into a watched folder after the first scan, and stops the watch once it has reported them all."""

    def __init__(self, place: Path) -> None:
        self._place, self._is_stopped = place, False

    def __call__(self, process: Process) -> None:
        reports = [json.loads(line) for line in process.written()[0].split("\n")[:-1]]
        if not reports or self._is_stopped:
            return
        if (self._place / "arriving").exists():
            (self._place / "arriving").rename(self._place / "inbox" / "arrived")
        # A scan that failed may have committed some, which the next one then finds unchanged.
        if sum(report["added"] + report["unchanged"] for report in reports) >= len(
            [*self._place.glob("inbox/**/*.jpg")]
        ):
            process.send(signal.SIGTERM)
            self._is_stopped = True


def jobs_of(world: World) -> list[Job]:
    photo, pictures, place, out = world.photo, world.pictures, world.place, world.place / "out"
    one_worker = ("--workers", 1)

    def job(name: str, *words: object, **options: object) -> Job:
        return Job(world, name, words, **options)

    def reader(name: str, *words: object, **options: object) -> Job:
        return job(name, *words, changes_index=False, **options)

    return [
        job("first index", "index", pictures / "theirs", *one_worker, index="new"),
        job("index", "index", pictures / "later", "--workers", 2),
        job("index --watch", "index", place / "inbox", "--watch", *one_worker),
        job("remove", "remove", pictures / "album" / "trip", photo(7), photo(8)),
        job("prune", "prune", shows=r'"freed_bytes": [1-9]\d{5}'),
        job("rebuild", "rebuild"),
        job("rebuild --recipe", "rebuild", "--recipe", world.top / "small.toml", *one_worker),
        job("merge", "merge", world.top / "other"),
        job("relink", "relink", pictures / "album" / "trip", pictures / "moved"),
        job("check", "check", lacks="derived", shows="PCA"),
        job("concept train", "concept", "train", "warm", "--yes", photo(9), photo(1, "outside"), "--no", photo(10)),
        job("concept unlabel", "concept", "unlabel", "warm", photo(3)),
        job("concept remove", "concept", "remove", "cold"),
        job("duplicates --dismiss", "duplicates", "--dismiss", photo(1), pictures / "album" / "copy1.jpg"),
        reader("first backup", "backup", place / "new"),
        reader("backup", "backup", place / "backup", shows='"replaced": true'),
        reader("concept tag", "concept", "tag", place / "shoot", "--xmp", "--csv", out / "tags.csv", "--overwrite"),
        reader("concept export", "concept", "export", out / "labels.csv", "--overwrite"),
        reader("duplicates --sheet", "duplicates", "--sheet", out / "sheet.html", lacks="cache"),
        reader("export .npy", "export", out / "vectors.npy"),
        reader("export .npz", "export", out / "vectors.npz"),
        reader("search", "search", photo(1), lacks="derived"),
    ]


class Yardstick:
    """An undisturbed run of a job, to hold disturbed ones to."""

    def __init__(self, job: Job, run: Callable[[Job], Outcome] = Job.run) -> None:
        self._job, self._world = job, job.world
        job.reset()
        self._before = facts.facts_of(job.world)
        job.reset()
        require(job.is_done_by(outcome := run(job).succeeded()), f"does not do its job: {outcome.output}")
        self._after, self._answers = facts.facts_of(job.world), facts.answers_of(job.world)

    def judge(self, outcome: Outcome) -> None:
        """Look at what a disturbed run has left, and then run the job again."""
        world = self._world
        found = facts.facts_of(world)
        facts.require_between(found, self._before, self._after)
        if outcome.status == 0:
            facts.require_same(found, self._after)
        for name in {fact[0] for fact in found} & {index.name for index in facts.indexes_in(world.place)}:
            # `check` mends things, and the next run has to manage without that.
            shutil.rmtree(world.top / "checked", ignore_errors=True)
            facts.require_sound(world, shutil.copytree(world.place / name, world.top / "checked"))
        again = self._job.run().explained()
        if found != self._after or found == self._before:  # otherwise it may say that there is nothing left to do
            again.succeeded()
        facts.require_same(facts.facts_of(world) | facts.answers_of(world), self._after | self._answers)
        world.run("check").succeeded()  # outdated derived files may stay until this, or until the next are saved
        facts.require_no_litter(world)
