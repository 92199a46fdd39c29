"""Follow folders: scan them once, and then only what changes in them."""

import logging
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from itertools import islice
from threading import Event

from goldsearch.errors import GoldsearchError, StoreError
from goldsearch.indexing.events import Listener, by_folder
from goldsearch.indexing.lock import BusyError, run_lock
from goldsearch.indexing.reach import spellings
from goldsearch.indexing.report import IndexReport
from goldsearch.indexing.roots import Scope
from goldsearch.indexing.settling import QUIET_SECONDS, Settling
from goldsearch.indexing.standby import Standby
from goldsearch.indexing.territory import Territory
from goldsearch.indexing.touched import followed_scopes, is_news, scopes_of
from goldsearch.store.records import Root
from goldsearch.store.store import Store
from goldsearch.updating import Updater

_TICK_SECONDS = 0.1
_SWEEP_SECONDS = 1.0
_SWEEP_FOLDERS = 1000
_SWEEP_SHARE = 0.1
"""The most of its time that a watch spends on sweeping, where the disk is slow or much has changed."""
_LONGEST_PAUSE = 30.0
_log = logging.getLogger(__name__)


def watch(
    updater: Updater,
    paths: Sequence[str | os.PathLike[str]],
    stop: Event | None = None,
    *,
    exclude: Sequence[str] = (),
    clear_excludes: bool = False,
    retry: bool = False,
) -> Iterator[IndexReport]:
    """Yield the report of the first scan, and of each later one that found something."""
    with closing(_Watch(updater, paths, stop or Event())) as running, suppress(_Stopped):
        yield running.first_scan(exclude, clear_excludes, retry)
        yield from running.later_scans()


class _Stopped(Exception):
    pass


class _Watch:
    def __init__(self, updater: Updater, paths: Sequence[str | os.PathLike[str]], stop: Event) -> None:
        def progress(done: int, total: int | None) -> None:
            self._pause(0)
            updater.progress(done, total)

        self._updater, self._store, self._stop = replace(updater, progress=progress), updater.store, stop
        self._paths, self._spellings = paths, list(map(spellings, paths))
        self._listener, self._settling = Listener(), Settling()
        self._standby = Standby(self._store, lambda: updater.describer([scope for _, scope in self._territories]))
        self._roots: dict[int, Root] = {}
        self._territories: dict[tuple[Root, Scope], Territory] = {}
        self._sweeping = self._rounds()
        self._sweep_at = 0.0

    def close(self) -> None:
        self._listener.close()
        self._standby.shut_down()

    def _pause(self, seconds: float) -> None:
        if self._stop.wait(seconds):
            raise _Stopped

    def first_scan(self, exclude: Sequence[str], clear_excludes: bool, retry: bool) -> IndexReport:
        # A file that was finished just before the watch began belongs in this scan.
        quiet_at = time.monotonic() + QUIET_SECONDS
        with run_lock(self._store, "index --watch", pause=self._pause):
            scopes, relocated = self._updater.register(self._paths, exclude, clear_excludes)
            self._follow_roots()
            self._settling.clear()
            self._hear()
            self._standby.keep_warm()
            self._pause(max(0, quiet_at - time.monotonic()))
            return self._updater.scan(
                scopes, relocated, retry=retry, describer=self._standby.ready, defers=self._settling.defers
            )

    def later_scans(self) -> Iterator[IndexReport]:
        pause, complaint = _TICK_SECONDS, ""
        while True:
            self._pause(pause)
            if not Store.exists(self._store.directory):
                raise StoreError(f"the index in {self._store.directory} is gone")
            try:
                report = self._step()
            except BusyError:
                pause = QUIET_SECONDS
            except (GoldsearchError, OSError) as error:
                self._standby.shut_down()
                self._sweeping = self._rounds()
                if str(error) != complaint:
                    _log.warning("Still watching, and will try again: %s", error)
                pause, complaint = min(max(1, 2 * pause), _LONGEST_PAUSE), str(error)
            else:
                pause, complaint = _TICK_SECONDS, ""
                if report != IndexReport():
                    yield report

    def _step(self) -> IndexReport:
        if time.monotonic() > self._sweep_at:
            self._sweep()
        self._hear()
        report = IndexReport()
        if not (settled := self._settling.take()):
            return report
        with ExitStack() as stack:
            with self._store.reading() as snapshot:
                news = [one for one, stamp in settled.items() if one.is_folder or is_news(snapshot, one, stamp)]
            if news:
                stack.enter_context(run_lock(self._store, "index --watch", wait=False))
                if self._follow_roots():
                    return report  # some of the news may have been removed or excluded just now
                report = self._updater.scan(
                    scopes_of(news), describer=self._standby.ready, defers=self._settling.defers
                )
        self._settling.finish()
        return report

    def _hear(self) -> None:
        for folder, names in by_folder(self._listener.drain()).items():
            for territory in self._territories.values():
                territory.hear(folder, names)

    def _sweep(self) -> None:
        self._follow_roots()
        self._standby.keep_warm()
        started = time.monotonic()
        for (root, _), territory in self._territories.items():
            territory.check_drives(self._roots[root.id].mounts)
        for is_end_of_round in islice(self._sweeping, _SWEEP_FOLDERS):
            if is_end_of_round or time.monotonic() > started + _SWEEP_SHARE * _SWEEP_SECONDS:
                break
        self._sweep_at = started + max(_SWEEP_SECONDS, (time.monotonic() - started) / _SWEEP_SHARE)

    def _rounds(self) -> Iterator[bool]:
        while True:
            for territory in list(self._territories.values()):
                yield from (False for _ in territory.sweep())
            yield True

    def _follow_roots(self) -> bool:
        """Keep up with what other commands have added, moved, excluded or removed. Return whether there was any."""
        with self._store.reading() as snapshot:
            if snapshot.roots == self._roots:
                return False
            roots, scopes = snapshot.roots, followed_scopes(snapshot, self._spellings)
        wanted = {(replace(roots[scope.root], mounts=frozenset()), scope) for scope in scopes}
        altered = {root.id for root, _ in wanted ^ self._territories.keys()}
        for root, scope in [key for key in self._territories if key[0].id in altered]:
            self._territories.pop((root, scope)).close()
            self._settling.forget(root.id)
        for root, scope in wanted - self._territories.keys():
            self._territories[root, scope] = Territory(self._store, root, scope, self._listener, self._settling)
        if altered and not wanted:
            _log.warning("What was being watched has left the index. It is followed again once `index` adds it.")
        self._roots = roots
        return bool(altered)
