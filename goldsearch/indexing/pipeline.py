"""Hash files and describe the unknown ones, in parallel, with a bounded look-ahead."""

import queue
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext, suppress
from itertools import islice
from typing import Generic, NamedTuple, Self, TypeVar

from goldsearch.errors import ImageError, ReadError
from goldsearch.indexing.turns import Turns
from goldsearch.indexing.workers import Describer
from goldsearch.media.fingerprint import Stamp, current_stamp, fingerprint
from goldsearch.store.records import Description
from goldsearch.store.store import Store

Job = TypeVar("Job")

_BATCH_BYTES = 4 << 20
_BATCH_FILES = 2000
_BATCH_SECONDS = 1.0
_HANDFUL_BYTES = 2 << 20
_HANDFUL_FILES = 16
_LOOK_AHEAD = 128
_MOST_LOOK_AHEAD = 4096
_MOST_FREE_THREADS = 256
"""Beyond as many as a local pool may have, threads take turns at reading."""
_NAP_SECONDS = 0.02


class Reading(NamedTuple):
    stamp: Stamp
    digest: bytes
    description: Description | None
    """None if the store already has this content's vectors."""


class Pipeline(Generic[Job]):
    """Use as a context manager, which also closes the describer."""

    def __init__(self, store: Store, describer: Describer, *, spare_shelf: bool = False) -> None:
        self._store, self._describer, self._spare_shelf = store, describer, spare_shelf
        self._jobs: queue.SimpleQueue[tuple[Job, str] | None] = queue.SimpleQueue()
        self._results: queue.SimpleQueue[tuple[Job, Reading | Exception]] = queue.SimpleQueue()
        self._claims: dict[bytes, Future[Description]] = {}
        self._turn: Callable[[], AbstractContextManager[None]] = (
            Turns().take if describer.capacity > _MOST_FREE_THREADS else nullcontext
        )
        self._threads = 0
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closed = True
        for _thread in range(self._threads):
            self._jobs.put(None)
        self._describer.close()

    def batches(self, jobs: Iterable[tuple[Job, str]]) -> Iterator[list[tuple[Job, Reading | ImageError]]]:
        """Read each job's path, and yield the outcomes in batches, to be committed before the next is asked for."""
        batch: list[tuple[Job, Reading | ImageError]] = []
        size, deadline = 0, time.monotonic() + _BATCH_SECONDS
        for finished in self._outcomes(iter(jobs)):
            if finished:
                batch.append(finished)
                if isinstance(finished[1], Reading) and finished[1].description:
                    size += sum(len(row.vector) for row in finished[1].description.rows)
            if batch and (size >= _BATCH_BYTES or len(batch) >= _BATCH_FILES or time.monotonic() > deadline):
                yield batch
                for _, outcome in batch:
                    if isinstance(outcome, Reading):
                        self._claims.pop(outcome.digest, None)
                batch, size, deadline = [], 0, time.monotonic() + _BATCH_SECONDS
        if batch:
            yield batch

    def _outcomes(self, jobs: Iterator[tuple[Job, str]]) -> Iterator[tuple[Job, Reading | ImageError] | None]:
        """Outcomes as they come, and None now and then while there are none."""
        in_flight, look_ahead = 0, min(_LOOK_AHEAD * self._describer.capacity, _MOST_LOOK_AHEAD)
        while True:
            for job in islice(jobs, look_ahead - in_flight):
                self._jobs.put(job)
                in_flight += 1
                if self._threads < min(in_flight, self._describer.capacity):
                    # A daemon, because a read from a dead network mount must not keep the process from ending.
                    threading.Thread(target=self._work, daemon=True).start()
                    self._threads += 1
            if not in_flight:
                return
            if self._results.empty():
                # Waking for every single result would take the core from a worker twice as often.
                time.sleep(_NAP_SECONDS)
                yield None
                continue
            done, outcome = self._results.get()
            in_flight -= 1
            if not isinstance(outcome, Reading | ImageError):
                raise outcome
            yield done, outcome

    def _work(self) -> None:
        while not self._closed:
            handful, known = self._hash_handful(), None
            for job, path, stamp, digest in handful:
                if self._closed:
                    return
                try:
                    if known is None:
                        known = self._known(digest for *_, digest in handful)
                    description = None if digest in known else self._describe_once(path, stamp, digest)
                    self._results.put((job, Reading(stamp, digest, description)))
                except Exception as error:
                    self._results.put((job, error))

    def _hash_handful(self) -> list[tuple[Job, str, Stamp, bytes]]:
        """Wait for a job, and take a few more while they are small and the other threads have enough.

        A worker on this core empties its caches with each picture, so alternating file by file is twice the work.
        """
        share = min(self._jobs.qsize() // (2 * self._describer.capacity) + 1, _HANDFUL_FILES)
        handful, size = [], 0
        with suppress(queue.Empty):
            for taken in range(share):
                if size >= _HANDFUL_BYTES or not (job := self._jobs.get(block=not taken)) or self._closed:
                    break
                try:
                    with self._turn():
                        stamp, digest = fingerprint(job[1])
                except Exception as error:
                    self._results.put((job[0], error))
                else:
                    handful.append((*job, stamp, digest))
                    size += stamp.size
        return handful

    def _known(self, digests: Iterable[bytes]) -> set[bytes]:
        """A snapshot keeps its reader slot as long as anything refers to it, so it must not outlive this call."""
        with self._turn(), self._store.reading(spare_shelf=self._spare_shelf) as snapshot:
            members = snapshot.shelved("members")
            return {digest for digest in digests if digest in members}

    def _describe_once(self, path: str, stamp: Stamp, digest: bytes) -> Description:
        """The first thread to claim a content describes it, and its copies wait for that."""
        mine: Future[Description] = Future()
        while (claim := self._claims.setdefault(digest, mine)) is not mine:
            if claim.exception() is None:
                return claim.result()
        try:
            description = self._describe(path, stamp)
        except Exception as error:
            self._claims.pop(digest, None)  # each copy gets a try, and a reason, of its own
            mine.set_exception(error)
            raise
        mine.set_result(description)
        return description

    def _describe(self, path: str, stamp: Stamp) -> Description:
        try:
            return self._describer.describe(path)
        finally:
            # Neither a vector nor a failure may be filed under the digest of other bytes.
            if current_stamp(path) != stamp:
                raise ReadError("changed while it was being read")
