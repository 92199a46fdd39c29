"""Keep touched paths waiting until nothing writes to them any more."""

import glob
import os
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from goldsearch.errors import DecodeError, ImageError
from goldsearch.indexing.spool import Sighting
from goldsearch.indexing.touched import Touched
from goldsearch.media.fingerprint import Stamp, stamp_of
from goldsearch.media.formats import has_picture_suffix

QUIET_SECONDS = 0.5
_QUIET_IF_BROKEN = 30.0
_QUIET_IF_OPEN = 600.0
_LINGER_SECONDS = 0.15
"""So that both ends of a move go into one scan, even if they were heard of apart."""


@dataclass
class _Wait:
    location: str
    stamp: Stamp | None
    since: float
    """When it got that stamp, on the monotonic clock."""
    check_at: float
    least_quiet: float = QUIET_SECONDS
    is_taken: bool = False


class Settling:
    def __init__(self) -> None:
        self._waits: dict[Touched, _Wait] = {}
        self._open: set[Stamp] = set()
        self._open_until = 0.0

    def note(self, touched: Touched, location: str, stamp: Stamp | None = None) -> None:
        """`stamp` is None for a folder, and for a file that is gone."""
        wait, now = self._waits.get(touched), time.monotonic()
        if wait is None or wait.stamp != stamp or touched.is_folder:
            self._waits[touched] = _Wait(location, stamp, now, now + QUIET_SECONDS)

    def take(self) -> dict[Touched, Stamp | None]:
        """What has come to rest. It is offered again until `finish` is called."""
        now = time.monotonic()
        if not any(wait.check_at + _LINGER_SECONDS <= now for wait in self._waits.values()):
            return {}
        for touched, wait in list(self._waits.items()):
            wait.is_taken = False
            if wait.check_at > now:
                continue
            if not touched.is_folder and (stamp := file_stamp(wait.location)) != wait.stamp:
                self.note(touched, wait.location, stamp)
            elif self._is_at_rest(wait):
                wait.is_taken = True
            else:
                wait.check_at = now + QUIET_SECONDS
        return {touched: wait.stamp for touched, wait in self._waits.items() if wait.is_taken}

    def finish(self) -> None:
        self._waits = {touched: wait for touched, wait in self._waits.items() if not wait.is_taken}

    def clear(self) -> None:
        self._waits.clear()

    def forget(self, root: int) -> None:
        self._waits = {touched: wait for touched, wait in self._waits.items() if touched.root != root}

    def defers(self, sighting: Sighting, location: str, failure: ImageError | None = None) -> bool:
        """Whether a scan should leave this file for later. It asks before reading it, and again with the outcome."""
        touched, stamp, now = Touched(sighting.root, sighting.path), file_stamp(location), time.monotonic()
        wait = self._waits.get(touched)
        if stamp != sighting.stamp:
            wait = _Wait(location, stamp, now, now)
        else:
            if wait is None or wait.stamp != stamp:
                wait = _Wait(location, stamp, now - max(0, time.time() - sighting.stamp.status_changed / 1e9), now)
            if isinstance(failure, DecodeError):
                wait.least_quiet = _QUIET_IF_BROKEN  # its copying may only have stalled
            if self._is_at_rest(wait):
                return False
        wait.is_taken, wait.check_at = False, now + QUIET_SECONDS
        self._waits[touched] = wait
        return True

    def _is_at_rest(self, wait: _Wait) -> bool:
        now = time.monotonic()
        if now < wait.since + wait.least_quiet:
            return False
        if wait.stamp is None or now > wait.since + _QUIET_IF_OPEN:
            return True
        # Whatever was written since the last look is not quiet yet, so that look still holds.
        if now > self._open_until:
            self._open, self._open_until = set(_open_for_writing()), now + QUIET_SECONDS
        return wait.stamp not in self._open


def file_stamp(location: str) -> Stamp | None:
    """None unless a regular file is there."""
    with suppress(OSError):
        if stat.S_ISREG((status := os.stat(location)).st_mode):
            return stamp_of(status)
    return None


def _open_for_writing() -> Iterator[Stamp]:
    """The pictures that this user's processes may still write to. Only Linux shows them."""
    for link in glob.iglob("/proc/[0-9]*/fd/*"):
        with suppress(OSError):
            if has_picture_suffix(os.readlink(link)) and os.lstat(link).st_mode & stat.S_IWUSR:
                yield stamp_of(os.stat(link))
