"""SIGKILL at random instants of each command that writes.

An undisturbed run shows when the command writes. A kill falls after one of those writes, at a random part of the time
to the next, so that it is as likely among the quick renames at the end as in the long work before them.
"""

import os
import signal
import struct
import time
from contextlib import suppress
from pathlib import Path

from faults.jobs import Job, Yardstick, jobs_of
from faults.running import Outcome, Process, libc
from faults.trial import Trial, require
from faults.world import World

_KILLS_PER_JOB = 10
_MOST_TRIES_PER_KILL = 10
_MODIFIED, _MOVED_TO, _CREATED, _DELETED, _IS_FOLDER = 0x2, 0x80, 0x100, 0x200, 0x40000000
_EVENT = struct.Struct("iIII")


class _Writes:
    """Notes when anything below a folder is written. It asks inotify, since watchfiles gathers events into batches."""

    def __init__(self, top: Path, kill_after: int = 0, delay: float = 0) -> None:
        self.times: list[float] = []
        self._kill_after, self._delay = kill_after, delay
        self._events = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        self._folders: dict[int, Path] = {}
        for folder in top.glob("**/"):
            self._watch(folder)

    def during(self, job: Job) -> Outcome:
        try:
            return job.run(self._tend, wake_on=[self._events])
        finally:
            self.times.append(time.perf_counter())
            os.close(self._events)

    def _watch(self, folder: Path) -> None:
        kinds = _MODIFIED | _MOVED_TO | _CREATED | _DELETED
        self._folders[libc.inotify_add_watch(self._events, bytes(folder), kinds)] = folder

    def _tend(self, process: Process) -> None:
        with suppress(BlockingIOError):
            events = os.read(self._events, 1 << 16)
            while events:
                watch, kind, _, length = _EVENT.unpack_from(events)
                name, events = events[_EVENT.size :][:length], events[_EVENT.size + length :]
                self.times.append(time.perf_counter())
                if kind & _IS_FOLDER:
                    self._watch(self._folders[watch] / os.fsdecode(name.rstrip(b"\0")))
        if 0 < self._kill_after <= len(self.times):
            time.sleep(self._delay)
            process.send(signal.SIGKILL)


def run(world: World, trial: Trial) -> None:
    for job in jobs_of(world):
        if trial.wants(job.name):
            with trial.case(job.name):
                _kill_often(job, trial)


def _kill_often(job: Job, trial: Trial) -> None:
    times: list[float] = []

    def timed(job: Job) -> Outcome:
        outcome = (writes := _Writes(job.world.place)).during(job)
        times.extend(writes.times)
        return outcome

    yardstick, random, wanted = Yardstick(job, timed), trial.random(job.name), trial.scaled(_KILLS_PER_JOB)
    require(len(times) > 1, "was not seen to write")
    trial.counts["commands"] += 1
    for _ in range(wanted * _MOST_TRIES_PER_KILL):
        write = random.randrange(1, len(times))
        delay = random.uniform(0, times[write] - times[write - 1])
        job.reset()
        outcome = _Writes(job.world.place, write, delay).during(job)
        is_killed = outcome.status == -signal.SIGKILL
        trial.counts["kills between the first write and the end" if is_killed else "that came too late"] += 1
        if is_killed:
            with trial.case(f"{job.name}, {1000 * delay:.1f} ms after write {write} of {len(times) - 1}"):
                yardstick.judge(outcome)
            if not (wanted := wanted - 1):
                return
    require(False, "ends before it can be killed")
