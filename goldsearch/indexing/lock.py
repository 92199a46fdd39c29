"""The run lock, which lets one scan, removal, prune or rebuild go on at a time. The system frees it at any exit."""

import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from goldsearch.errors import StoreError
from goldsearch.store.store import Store

_RETRY_SECONDS = 0.05
_log = logging.getLogger("goldsearch")


class BusyError(StoreError):
    """Another run holds the lock."""


@contextmanager
def run_lock(
    store: Store, job: str, *, wait: bool = True, pause: Callable[[float], None] = time.sleep
) -> Iterator[None]:
    """Hold the lock. If another run has it, say which, and wait or raise `BusyError`. `pause` may raise to give up."""
    from filelock import FileLock, Timeout

    store.database.require_writable()
    lock, holder = FileLock(store.directory / "run.lock"), store.directory / "run.holder"
    try:
        lock.acquire(blocking=False)
    except Timeout:
        who = "another run"
        with suppress(OSError):
            who = holder.read_text(errors="replace") or who
        if not wait:
            raise BusyError(f"{who} holds the index") from None
        _log.warning("Waiting for %s, which holds the index.", who)
        while not lock.is_locked:
            pause(_RETRY_SECONDS)
            with suppress(Timeout):
                lock.acquire(blocking=False)
    try:
        with suppress(OSError):
            holder.write_text(f"`{job}` (process {os.getpid()}, since {time.strftime('%Y-%m-%d %H:%M:%S')})")
        yield
    finally:
        lock.release()
