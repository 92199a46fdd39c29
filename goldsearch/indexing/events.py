"""Hear from the system which paths were touched. These are only hints: some events never come, and some are lost."""

import logging
import os
import sys
from collections.abc import Generator, Iterable
from contextlib import suppress
from typing import NamedTuple

from watchfiles import Change, watch

# On Linux, watchfiles's recursion follows every link, even to `/`, spends watches on hidden and excluded folders,
# and ends at the first unreadable one. Elsewhere the system itself watches whole trees.
_BY_TREE = sys.platform != "linux"
_MERGE_RATIO = 4
_log = logging.getLogger(__name__)

Event = tuple[Change, str]


class _Watcher(NamedTuple):
    folders: set[str]
    events: Generator[set[Event], None, None]


class Listener:
    """A watcher cannot take more folders, so new ones get a new watcher, which absorbs those of about its size."""

    def __init__(self) -> None:
        self._watchers: list[_Watcher] = []
        self._heard: set[Event] = set()
        self._wanted: set[str] = set()
        self._has_warned = False

    def add(self, folder: str, *, is_top: bool) -> None:
        """This takes effect at the next `drain`. `is_top` if no folder above it is watched on the same drive."""
        if is_top or not _BY_TREE:
            self._wanted.add(folder)

    def discard(self, folder: str) -> None:
        for folders in (self._wanted, *(watcher.folders for watcher in self._watchers)):
            folders.discard(folder)

    def drain(self) -> set[Event]:
        """The events since the last call. It does not wait for any."""
        ending = [watcher for watcher in self._watchers if not watcher.folders]
        if self._wanted:
            folders, self._wanted = self._wanted, set()
            for watcher in sorted(self._watchers, key=lambda watcher: len(watcher.folders)):
                if 0 < len(watcher.folders) <= _MERGE_RATIO * len(folders):
                    folders |= watcher.folders
                    ending.append(watcher)
            if not self._start(folders):
                ending = [watcher for watcher in ending if not watcher.folders]
        for watcher in list(self._watchers):
            try:
                self._heard |= next(watcher.events)
            except (RuntimeError, OSError):
                # Any use of a name that is not UTF-8 ends the watcher of its folder, even reading the file.
                self._wanted.update(filter(_holds_only_text, watcher.folders))
                ending.append(watcher)
        for watcher in ending:
            watcher.events.close()
        self._watchers = [watcher for watcher in self._watchers if watcher not in ending]
        heard, self._heard = self._heard, set()
        return heard

    def _start(self, folders: set[str]) -> bool:
        folders = {folder for folder in folders if _is_text(folder)}
        try:
            try:
                self._watch(folders, lenient=False)
            except (FileNotFoundError, PermissionError):
                self._watch(folders, lenient=True)
        except (RuntimeError, OSError) as error:
            if not self._has_warned:
                _log.warning(
                    "The system will not watch some folders (%s), so changes there take longer to be noticed.%s",
                    str(error).partition(" about [")[0].rstrip("."),
                    "" if _BY_TREE else " Raising the limits in /proc/sys/fs/inotify may help.",
                )
            self._has_warned = True
            return False
        return True

    def _watch(self, folders: set[str], *, lenient: bool) -> None:
        """`lenient` passes over every folder that cannot be watched, so it also hides that a limit was reached."""
        events = watch(
            *folders,
            watch_filter=None,  # the default one ignores folders such as `node_modules`, which a scan does not
            recursive=_BY_TREE,
            ignore_permission_denied=lenient,
            force_polling=False,
            debounce=1,
            step=1,
            rust_timeout=1,
            yield_on_timeout=True,
        )
        self._heard |= next(events)  # nothing is watched before this
        self._watchers.append(_Watcher(folders, events))

    def close(self) -> None:
        for watcher in self._watchers:
            watcher.events.close()


def by_folder(events: Iterable[Event]) -> dict[str, dict[str, bool]]:
    """For each folder, the touched names, and whether each came or went rather than changed in place."""
    folders: dict[str, dict[str, bool]] = {}
    for change, path in events:
        folder, name = os.path.split(path)
        names = folders.setdefault(folder, {})
        names[name] = names.get(name, False) or change != Change.modified
    return folders


def _is_text(name: str) -> bool:
    return name.encode(errors="replace").decode() == name


def _holds_only_text(folder: str) -> bool:
    with suppress(OSError):
        return all(map(_is_text, os.listdir(folder)))
    return False
