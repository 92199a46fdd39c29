"""Describe files on a Dask cluster. The run asks for one file at a time, and they leave in batches."""

import logging
import os
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import Any

from goldsearch.errors import GoldsearchError, ReadError
from goldsearch.indexing.cluster_member import Member, Source, WorkerLost, opening_for
from goldsearch.media.fingerprint import read_failure, stamp_of
from goldsearch.media.formats import has_video_suffix
from goldsearch.recipes import Recipe
from goldsearch.store.records import Description

_CONNECT_SECONDS = 10
_SILENCE_SECONDS = 30
_NO_WORKER_SECONDS = 30.0
_ROLL_CALL_SECONDS = 1.0
_LANES_PER_THREAD = 2
"""One batch travels while the other is described."""
_BATCH_SECONDS = 1.0
"""Dask spends about 10 ms on each task, which is more than a small picture takes."""
_LEAST_BATCH_SECONDS = 0.05
_BATCH_BYTES = 128 << 20
_MOST_LOSSES = 3
_log = logging.getLogger(__name__)


def connect(address: str) -> Any:
    """A `distributed.Client`."""
    try:
        from distributed import Client
    except ImportError as error:
        raise GoldsearchError('a cluster needs the cluster extra, as in pip install ".[cluster]"') from error
    if not address.strip():
        raise GoldsearchError("the scheduler's address is empty")
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False, name="goldsearch")  # type: ignore[no-untyped-call]
    except Exception as error:
        raise GoldsearchError(f"cannot reach a Dask scheduler at {address}: {error}") from error


@dataclass(eq=False)
class _Job:
    source: Source
    outcomes: SimpleQueue[Description | Exception] = field(default_factory=SimpleQueue)
    """Only the first counts: the run may have been stopped, or a worker that seemed lost may answer after all."""
    holder: Member | None = None
    losses: int = 0

    @property
    def goes_alone(self) -> bool:
        """A video may take minutes, and a file that was on two lost workers may be what killed them."""
        return self.losses > 1 or has_video_suffix(self.source.path)


class Cluster:
    """A `Describer`. Workers may join and leave at any time; what a lost one held goes to the others."""

    capacity = 768

    def __init__(self, address: str, recipe: Recipe, timeout: float | None = None) -> None:
        self._address, self._client = address, connect(address)
        try:
            self._opening = opening_for(recipe, timeout)
        except BaseException:
            self._client.close()
            raise
        self._changed = threading.Condition()
        self._waiting: deque[_Job] = deque()
        self._unfinished: set[_Job] = set()
        self._members: dict[str, Member] = {}
        self._refused: dict[str, str] = {}
        self._lanes = 0
        self._failure: Exception | None = None
        self._ended = threading.Event()
        threading.Thread(target=self._supervise, daemon=True).start()

    def describe(self, path: str) -> Description:
        try:
            job = _Job(Source(path, stamp_of(os.stat(path))))
        except OSError as error:
            raise read_failure(error) from error
        with self._changed:
            if self._failure:
                raise self._failure
            self._unfinished.add(job)
            self._waiting.append(job)
            self._changed.notify()
        outcome = job.outcomes.get()
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def close(self) -> None:
        self._fail(ReadError("the run was stopped"))
        with suppress(OSError):
            self._client.close(timeout=2)

    def _fail(self, failure: Exception) -> None:
        with self._changed:
            self._failure = self._failure or failure
            self._ended.set()
            self._changed.notify_all()
            for job in self._unfinished:
                job.outcomes.put(self._failure)

    def _supervise(self) -> None:
        try:
            staffed = time.monotonic()
            while not self._ended.is_set():
                self._call_roll()
                if self._members or not self._unfinished:
                    staffed = time.monotonic()
                elif time.monotonic() > staffed + _NO_WORKER_SECONDS:
                    raise GoldsearchError(
                        f"the cluster at {self._address} has had no workers for {_NO_WORKER_SECONDS:g} seconds;"
                        f" start some with `dask worker {self._address}`. Earlier work is kept"
                    )
                self._ended.wait(_ROLL_CALL_SECONDS)
        except Exception as error:
            self._fail(error)

    def _call_roll(self) -> None:
        try:
            if self._client.status != "running":
                raise ConnectionError
            threads = self._client.nthreads(callback_timeout=_SILENCE_SECONDS)
        except Exception as error:
            raise GoldsearchError(f"lost the Dask scheduler at {self._address}. Earlier work is kept") from error
        for member in list(self._members.values()):
            if member.is_lost or member.address not in threads:
                del self._members[member.address]
                member.abandon()
                self._take_back(member)
        for address in threads.keys() - self._members.keys():
            member = self._members[address] = Member(self._client, address)
            threading.Thread(target=self._enlist, args=(member, threads[address]), daemon=True).start()

    def _enlist(self, member: Member, threads: int) -> None:
        try:
            member.open(self._opening)
        except WorkerLost:
            member.is_lost = True
        except Exception as error:
            self._refuse(member, error)
        else:
            for _ in range(_LANES_PER_THREAD * threads):
                threading.Thread(target=self._run_lane, args=(member,), daemon=True).start()

    def _refuse(self, member: Member, error: Exception) -> None:
        with self._changed:
            self._refused[member.address] = reason = f"the worker at {member.address} cannot be used: {error}"
            if self._refused.keys() >= set(self._members):
                self._fail(GoldsearchError(reason))
            elif not self._failure:
                _log.warning("Going on with the others, since %s", reason)

    def _run_lane(self, member: Member) -> None:
        with self._changed:
            self._lanes += 1
        while jobs := self._next_batch(member):
            try:
                outcomes = member.describe([job.source for job in jobs])
                with self._changed:
                    self._unfinished.difference_update(jobs)
                for job, outcome in zip(jobs, outcomes, strict=True):
                    job.outcomes.put(outcome)
            except WorkerLost:
                member.is_lost = True
            except Exception as error:
                self._fail(GoldsearchError(f"the worker at {member.address} failed: {error}. Earlier work is kept"))
        with self._changed:
            self._lanes -= 1

    def _next_batch(self, member: Member) -> list[_Job]:
        """Empty once the lane should end."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._failure or member.is_lost)
            if self._failure or member.is_lost:
                self._changed.notify()  # in case this lane was woken for a job
                return []
            per_second = 1 / max(member.seconds_per_file or 1, 1e-6)
            # Leave half for the other lanes, so that they all finish together.
            share = max(len(self._waiting) / 2, per_second * _LEAST_BATCH_SECONDS)
            most = min(per_second * _BATCH_SECONDS, share, len(self._waiting), self.capacity / (self._lanes + 1))
            jobs = [self._waiting.popleft()]
            size = jobs[0].source.stamp.size
            while (
                len(jobs) + 1 <= most
                and size < _BATCH_BYTES
                and not (jobs[0].goes_alone or self._waiting[0].goes_alone)
            ):
                jobs.append(self._waiting.popleft())
                size += jobs[-1].source.stamp.size
            for job in jobs:
                job.holder = member
            return jobs

    def _take_back(self, member: Member) -> None:
        """Its lanes cannot do this: one that is fetching a result from a dead worker is stuck for half a minute."""
        with self._changed:
            for job in [job for job in self._unfinished if job.holder is member]:
                job.holder, job.losses = None, job.losses + 1
                if job.losses > _MOST_LOSSES:
                    self._unfinished.remove(job)
                    job.outcomes.put(ReadError(f"{job.losses} workers of the cluster died while they had it"))
                else:
                    self._waiting.appendleft(job)
            self._changed.notify_all()
