"""One run of `index`: survey the disk, read what is new, and settle what is gone."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import TypeAlias

from goldsearch.errors import DecodeError, ImageError
from goldsearch.indexing import absence
from goldsearch.indexing.inheritance import Inheritance
from goldsearch.indexing.pipeline import Pipeline, Reading
from goldsearch.indexing.report import IndexReport, Progress, Skipped
from goldsearch.indexing.roots import Scope, whole
from goldsearch.indexing.spool import Sighting
from goldsearch.indexing.survey import Survey
from goldsearch.indexing.workers import Describer
from goldsearch.media.formats import decoders_signature
from goldsearch.media.walk import absolute
from goldsearch.store.batch import Batch
from goldsearch.store.records import ONLINE, UNREADABLE, File, Skip
from goldsearch.store.store import Store

_FILES_BETWEEN_RELEASES = 2000
_MOVES_PER_BATCH = 10_000

_Outcome: TypeAlias = tuple[Sighting, Reading | ImageError]
Deferral: TypeAlias = Callable[[Sighting, str, ImageError | None], bool]
"""Whether to leave a file alone for now, given its location and any failure to read it."""


@dataclass
class Scan:
    store: Store
    describer: Callable[[], Describer]
    progress: Progress
    after_batch: Callable[[], None]
    retry: bool = False
    defers: Deferral | None = None
    report: IndexReport = field(default_factory=IndexReport)
    _reappeared: Counter[bytes] = field(default_factory=Counter)
    _relocated: set[int] = field(default_factory=set)
    _inheritance: Inheritance = field(init=False)
    _done: int = 0
    _total: int | None = None

    def run(self, scopes: list[Scope], relocated: set[int]) -> IndexReport:
        """`relocated` are the roots that have just been found at a new place."""
        self._relocated = relocated
        with ExitStack() as stack:
            surveys = self._survey(scopes, stack)
            for survey in surveys:
                self._record(survey)
            self._done, self._total = 0, sum(len(survey.arrivals) for survey in surveys)
            vanished = [file for survey in surveys for files in survey.vanished.values() for file in files]
            with self.store.reading() as snapshot:
                self._inheritance = Inheritance(snapshot, vanished if self._total else ())
            if self._total:
                self._ingest(surveys, vanished)
            with self.store.writing() as batch:
                absence.settle(batch, surveys, self._reappeared, self.report)
                self._inheritance.retire(batch)
        self.report.skipped.sort(key=lambda skipped: skipped.path)
        return self.report

    def _advance(self, count: int) -> None:
        if (self._done + count) // _FILES_BETWEEN_RELEASES > self._done // _FILES_BETWEEN_RELEASES:
            self.store.database.release_pages()
        self._done += count
        self.progress(self._done, self._total)

    def _survey(self, scopes: list[Scope], stack: ExitStack) -> list[Survey]:
        def surveyed(scope: Scope) -> Survey:
            return stack.enter_context(closing(Survey(self.store, scope, retry=self.retry, on_listed=self._advance)))

        surveys = [surveyed(scope) for scope in scopes]
        # A part that seems offline may only have been emptied. The rest of its root tells which.
        unclear = {survey.root.id: survey.root for survey in surveys if absence.needs_whole_root(survey)}
        clear = [survey for survey in surveys if survey.root.id not in unclear]
        return clear + [surveyed(whole(root)) for root in unclear.values()]

    def _record(self, survey: Survey) -> None:
        with self.store.writing() as batch:
            survey.record(batch)
            absence.mark_offline(batch, survey)
            self.report.skipped += [Skipped(Path(batch.location(skip)), skip.reason) for skip in survey.skips]
        self._count_same(survey.root.id, survey.unchanged + len(survey.restamped))
        self.report.missing += len(survey.excluded)
        self.report.offline += len(survey.unreadable)

    def _count_same(self, root: int, count: int) -> None:
        if root in self._relocated:
            self.report.moved += count
        else:
            self.report.unchanged += count

    def _ingest(self, surveys: list[Survey], gone: list[File]) -> None:
        # Renaming a folder leaves its files' whole stamps as they were, so they need not even be hashed.
        vanished = {file.stamp: file.digest for file in gone}

        def sightings(*, moved: bool) -> Iterator[tuple[Sighting, str]]:
            for survey in surveys:
                for sighting in survey.arrivals:
                    if moved == (sighting.stamp in vanished and sighting.stamp.inode != 0):
                        yield sighting, absolute(survey.root.location, sighting.path)

        moves = sightings(moved=True)
        while vanished and (some := list(islice(moves, _MOVES_PER_BATCH))):
            self._commit([(sighting, Reading(sighting.stamp, vanished[sighting.stamp], None)) for sighting, _ in some])
        with Pipeline[Sighting](self.store, self.describer()) as pipeline:
            self._advance(0)
            jobs = (job for job in sightings(moved=False) if not (self.defers and self.defers(*job, None)))
            for outcomes in pipeline.batches(jobs):
                self._commit(self._undeferred(outcomes))
        if self._done != self._total:  # some were deferred
            self._advance(sum(len(survey.arrivals) for survey in surveys) - self._done)

    def _undeferred(self, outcomes: list[_Outcome]) -> list[_Outcome]:
        if not self.defers:
            return outcomes
        with self.store.reading() as snapshot:
            roots = snapshot.roots
        return [
            (sighting, outcome)
            for sighting, outcome in outcomes
            if (isinstance(outcome, Reading) and outcome.stamp == sighting.stamp)
            or not self.defers(
                sighting,
                absolute(roots[sighting.root].location, sighting.path),
                outcome if isinstance(outcome, ImageError) else None,
            )
        ]

    def _commit(self, outcomes: list[_Outcome]) -> None:
        with self.store.writing() as batch:
            for sighting, outcome in outcomes:
                if isinstance(outcome, Reading):
                    self._put(batch, sighting, outcome)
                else:
                    self._skip(batch, sighting, outcome)
        self._advance(len(outcomes))
        self.after_batch()

    def _put(self, batch: Batch, sighting: Sighting, reading: Reading) -> None:
        file = File(sighting.root, sighting.path, reading.stamp, reading.digest)
        previous = batch.put_file(file)
        is_new = reading.description is not None and not batch.rows_of(file.digest)
        if reading.description and is_new:
            batch.put_description(file.digest, reading.description, batch.location(file))
            self.report.described += 1
        self._inheritance.note(batch, file, previous, is_new=is_new)
        if previous is None:
            self.report.added += 1
            if not is_new:
                self._reappeared[file.digest] += 1
        elif previous.digest == file.digest:
            self._count_same(file.root, 1)
        else:
            self.report.changed += 1

    def _skip(self, batch: Batch, sighting: Sighting, error: ImageError) -> None:
        lasting = isinstance(error, DecodeError)
        skip = Skip(*sighting, str(error), decoders_signature() if lasting else None)
        if previous := batch.file(sighting.root, sighting.path):
            if lasting:
                batch.delete_file(previous)  # the picture that it held is no longer there
            elif previous.state == ONLINE:
                batch.put_file(previous._replace(state=UNREADABLE))
        batch.put_skip(skip)
        self.report.skipped.append(Skipped(Path(batch.location(skip)), skip.reason))
