"""Keep track of the folders of one scope, and find out what in them differs from the store."""

import os
import stat
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from goldsearch.indexing.events import Listener
from goldsearch.indexing.reach import exclusion, reaches
from goldsearch.indexing.roots import Scope
from goldsearch.indexing.settling import Settling, file_stamp
from goldsearch.indexing.survey import skips_in
from goldsearch.indexing.touched import Touched, is_news
from goldsearch.media.walk import Listing, absolute, is_within, join, relative_to, walk
from goldsearch.store.records import ONLINE, Root
from goldsearch.store.store import Store

_CLOCK_GRAIN = 2.5
"""A folder that changed this recently may change again and keep its time: FAT counts in steps of 2 seconds."""
_LEAST_LOOK_INTERVAL = 60.0
_LOOK_INTERVAL_PER_FILE = 0.005


class _Status(NamedTuple):
    identity: tuple[int, ...]
    """Differs if it is another folder, or if others may read it. Then everything below it is in doubt."""
    times: tuple[float, float] | None
    """Differ once a name in it has come or gone. None if they are too recent to tell."""


@dataclass
class _Folder:
    status: _Status
    files: int
    is_mount: bool
    looked: float = field(default_factory=time.monotonic)
    children: set[str] = field(default_factory=set)


class Territory:
    """Whatever it finds, by an event or by looking, goes to `settling`. It starts with the whole scope."""

    def __init__(self, store: Store, root: Root, scope: Scope, listener: Listener, settling: Settling) -> None:
        self._store, self._root, self._scope, self._listener, self._settling = store, root, scope, listener, settling
        self._index = relative_to(root.location, os.path.realpath(store.directory))
        self._folders: dict[str, _Folder] = {}
        self._adopt(scope.folder)

    def close(self) -> None:
        self._drop(self._scope.folder)

    def hear(self, location: str, names: Mapping[str, bool]) -> None:
        """Take the events of one folder, as `by_folder` gives them."""
        folder = relative_to(self._root.location, location)
        if folder is not None and folder in self._folders:
            self._check(folder, names)

    def check_drives(self, mounts: Iterable[str]) -> None:
        """Mounting and unmounting give no event, and nor does a link whose target comes back."""
        self._check_folder(self._scope.folder)
        for mount in mounts:
            if mount.rpartition("/")[0] in self._folders and self._reaches(mount, is_file=False):
                self._check_folder(mount)

    def sweep(self) -> Iterator[None]:
        """Make up for missing events, one folder at each step. Only a look finds a file that was changed in place."""
        files = sum(folder.files for folder in self._folders.values())
        look_interval = max(_LEAST_LOOK_INTERVAL, _LOOK_INTERVAL_PER_FILE * files)
        for path in list(self._folders):
            if folder := self._folders.get(path):
                status = _status_of(self._location(path))
                if status is None or status.identity != folder.status.identity:
                    self._check_folder(path)
                elif status != folder.status or not status.times or time.monotonic() > folder.looked + look_interval:
                    folder.status, folder.looked = status, time.monotonic()
                    self._look(path, folder)
            yield

    def _location(self, path: str) -> str:
        return absolute(self._root.location, path)

    def _reaches(self, path: str, *, is_file: bool) -> bool:
        return self._scope.holds(path) and reaches(self._root, path, is_file=is_file)

    def _look(self, path: str, folder: _Folder) -> None:
        location = self._location(path)
        try:
            names = set(self._scope.names or os.listdir(location))
        except OSError:
            return
        folder.files = len(names)
        with self._store.reading() as snapshot:
            files, skips = snapshot.files_in(self._root.id, path), skips_in(snapshot, self._root.id, path)
        known = {file.path.rpartition("/")[2]: file.stamp for file in files if file.state == ONLINE}
        same = {name for name, stamp in known.items() if stamp == file_stamp(os.path.join(location, name))}
        names.update(known, (other.rpartition("/")[2] for other in (*folder.children, *(s.path for s in skips))))
        self._check(path, dict.fromkeys(names - same, False))

    def _check(self, folder: str, names: Mapping[str, bool]) -> None:
        stamps = {}
        for name, came_or_went in names.items():
            path = join(folder, name)
            if self._reaches(path, is_file=True):
                stamps[Touched(self._root.id, path)] = file_stamp(self._location(path))
            if self._scope.names is None and self._reaches(path, is_file=False):
                # A folder that was made again may have its old inode, but it has lost its watch.
                self._check_folder(path, is_replaced=came_or_went)
        with self._store.reading() as snapshot:
            for touched, stamp in stamps.items():
                if is_news(snapshot, touched, stamp):
                    self._settling.note(touched, self._location(touched.path), stamp)

    def _check_folder(self, path: str, *, is_replaced: bool = False) -> None:
        known, status = self._folders.get(path), _status_of(self._location(path))
        if known and status and status.identity == known.status.identity and not is_replaced:
            return
        if known:
            self._drop(path)
            self._touch(path)
        if status and (path == self._scope.folder or not self._is_passed_over(path)):
            self._adopt(path)

    def _is_passed_over(self, path: str) -> bool:
        """Whether it is the index, or a link to pictures that a walk comes to by another way."""
        if not os.path.islink(self._location(path)):
            return path == self._index
        target = os.path.realpath(self._location(path))
        mounts = (os.path.realpath(self._location(other)) for other, known in self._folders.items() if known.is_mount)
        return relative_to(target, self._root.location) is not None or any(
            relative_to(reached, target) is not None for reached in (self._root.location, *mounts)
        )

    def _adopt(self, top: str) -> None:
        is_tree = self._scope.names is None
        for listing in walk(self._root.location, top, excluded=exclusion(self._root)) if is_tree else [Listing(top)]:
            path, location = listing.folder, self._location(listing.folder)
            if (self._index and is_within(path, self._index)) or not (status := _status_of(location)):
                continue
            is_mount = listing.is_mount or (path == top and os.path.islink(location))
            self._folders[path] = _Folder(status, len(listing.files), is_mount)
            if path != self._scope.folder and (parent := self._folders.get(path.rpartition("/")[0])):
                parent.children.add(path)
            self._listener.add(location, is_top=is_mount or path == self._scope.folder)
        self._touch(top)

    def _drop(self, top: str) -> None:
        if parent := self._folders.get(top.rpartition("/")[0]):
            parent.children.discard(top)
        paths = [top]
        while paths:
            if folder := self._folders.pop(path := paths.pop(), None):
                self._listener.discard(self._location(path))
                paths += folder.children

    def _touch(self, folder: str) -> None:
        if self._scope.names is None:
            self._settling.note(Touched(self._root.id, folder, is_folder=True), self._location(folder))
        for path in (join(folder, name) for name in self._scope.names or ()):
            location = self._location(path)
            self._settling.note(Touched(self._root.id, path), location, file_stamp(location))


def _status_of(location: str) -> _Status | None:
    """None unless a folder is there."""
    with suppress(OSError):
        if stat.S_ISDIR((status := os.stat(location)).st_mode):
            times = status.st_mtime, status.st_ctime
            is_recent = any(abs(time.time() - moment) < _CLOCK_GRAIN for moment in times)
            identity = status.st_dev, status.st_ino, status.st_mode, status.st_uid, status.st_gid
            return _Status(identity, None if is_recent else times)
    return None
