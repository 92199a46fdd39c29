"""Compare one scope of the disk with the store, by metadata alone."""

import os
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from goldsearch.indexing.reach import exclusion, reaches
from goldsearch.indexing.relocation import SAMPLE, holds_content
from goldsearch.indexing.roots import Scope
from goldsearch.indexing.spool import Sighting, Spool
from goldsearch.media.fingerprint import Stamp, current_stamp
from goldsearch.media.formats import decoders_signature
from goldsearch.media.walk import Listing, absolute, join, lineage, list_named, mount_of, walk
from goldsearch.store.batch import Batch
from goldsearch.store.records import NO_STAMP, ONLINE, UNREADABLE, File, Skip, folder_key
from goldsearch.store.snapshot import Snapshot
from goldsearch.store.store import Store

_MOSTLY = 0.9
_VANISHED_PER_WITNESS = 2
_LEAST_FOLDERS = 4


class Cohort(NamedTuple):
    """Files that come and go together: those on one mount that are online, or that went offline at one time."""

    mount: str
    state: int


def skips_in(snapshot: Snapshot, root: int, folder: str) -> list[Skip]:
    """The skipped paths directly in a folder."""
    return [Skip.unpack(root, value) for _, value in snapshot.tables["skips"].items(folder_key(root, folder))]


class Survey:
    """Walks on construction, and writes nothing until `record` is called."""

    def __init__(self, store: Store, scope: Scope, *, retry: bool, on_listed: Callable[[int], None]) -> None:
        self._store, self._retry = store, retry
        self.scope = scope
        with store.reading() as snapshot:
            self.root = snapshot.roots[scope.root]
            skips = snapshot.skips(scope.root) if scope.names is None else skips_in(snapshot, scope.root, scope.folder)
        self._old_skips = {skip.path: skip for skip in skips if scope.holds(skip.path)}
        self.unchanged = 0
        self.arrivals = Spool(store.directory)
        """New and changed files, which have to be read."""
        self.restamped = Spool(store.directory)
        """Files that are taken to be unchanged, but whose records are out of date."""
        self.present: Counter[Cohort] = Counter()
        self.vanished: dict[Cohort, list[File]] = {}
        self.excluded: list[File] = []
        self.unreadable: list[File] = []
        self.skips: list[Skip] = []
        """What is known to be unusable without reading it."""
        self._doubtful = Spool(store.directory)
        self._unreadable_paths: dict[str, str] = {}
        # A walk notices only the mounts below its start.
        self._mounts = {*self.root.mounts, *filter(self._is_mount, lineage(scope.folder))}

        listed = set()
        for listing in self._listings():
            listed.add(listing.folder)
            on_listed(len(listing.files))
            self._compare(listing)
        if scope.names is None:
            self._note_unlisted(listed)
        self._resolve_doubts()
        self.skips += [Skip(scope.root, path, NO_STAMP, why, None) for path, why in self._unreadable_paths.items()]

    def _listings(self) -> Iterable[Listing]:
        if self.scope.names is not None:
            return [list_named(self.root.location, self.scope.folder, self.scope.names)]
        return walk(self.root.location, self.scope.folder, excluded=exclusion(self.root))

    def _compare(self, listing: Listing) -> None:
        folder, root = listing.folder, self.root.id
        self._unreadable_paths.update(listing.unreadable)
        if listing.is_mount:
            self._mounts.add(folder)
        mount, name_starts = self.mount_of(folder), len(folder) + bool(folder)
        with self._store.reading() as snapshot:
            if self.scope.names is None:
                known = snapshot.files_in(root, folder)
            else:
                known = list(filter(None, (snapshot.file(root, join(folder, name)) for name in self.scope.names)))
        unchanged = 0
        for file in known:
            stamp = listing.files.pop(file.path[name_starts:], None)
            if stamp == file.stamp and file.state == ONLINE:
                unchanged += 1
            elif stamp is None:
                self._note_absent(file, mount)
            else:
                self.present[Cohort(mount, max(file.state, ONLINE))] += 1
                self._note_different(Sighting(root, file.path, stamp), file.stamp)
        self.unchanged += unchanged
        self.present[Cohort(mount, ONLINE)] += unchanged
        for name in sorted(listing.files):
            self._note_arrival(Sighting(root, join(folder, name), listing.files[name]))

    def _is_mount(self, folder: str) -> bool:
        location = absolute(self.root.location, folder)
        return os.path.islink(location) or os.path.ismount(location)

    def mount_of(self, path: str) -> str:
        return mount_of(path, self._mounts)

    def _note_different(self, sighting: Sighting, known: Stamp) -> None:
        if sighting.stamp == known:
            self.restamped.append(sighting)
        elif sighting.stamp.looks_like(known):
            self._doubtful.append(sighting)
        else:
            self._note_arrival(sighting)

    def _note_arrival(self, sighting: Sighting) -> None:
        skip = self._old_skips.get(sighting.path)
        # The inode is left out because some file systems renumber their files at each mount.
        if skip and not self._retry and skip.stamp[:3] == sighting.stamp[:3] and skip.decoders == decoders_signature():
            self.skips.append(skip)
        else:
            self.arrivals.append(sighting)

    def _note_absent(self, file: File, mount: str) -> None:
        if not reaches(self.root, file.path, is_file=True):
            self.excluded.append(file)
        elif any(step in self._unreadable_paths for step in (*lineage(file.path), "")):
            self.unreadable.append(file)
        else:
            self.vanished.setdefault(Cohort(mount, max(file.state, ONLINE)), []).append(file)

    def _note_unlisted(self, listed: set[str]) -> None:
        with self._store.reading() as snapshot:
            for folder in snapshot.folders(self.root.id):
                if folder not in listed and self.scope.holds(folder):
                    for file in snapshot.files_in(self.root.id, folder):
                        self._note_absent(file, self.mount_of(folder))

    def _resolve_doubts(self) -> None:
        """A file with its old size and time, but another inode or status time, may or may not have changed.

        Where that is true of nearly all, the folder was remounted, copied or given new permissions, and a sample
        stands for the rest. Otherwise each is hashed.
        """
        count = len(self._doubtful)
        trusted = count > 2 * SAMPLE and count >= _MOSTLY * self.present.total()
        for sighting in islice(self._doubtful, 0, None, count // SAMPLE) if trusted else ():
            with self._store.reading() as snapshot:
                file = snapshot.file(sighting.root, sighting.path)
            if not (file and holds_content(absolute(self.root.location, file.path), file)):
                trusted = False
                break
        for sighting in self._doubtful:
            (self.restamped if trusted else self.arrivals).append(sighting)

    def call_witnesses(self, cohort: Cohort) -> None:
        """Count some of a cohort's files outside the scope as present, if most of them are.

        That shows that a few files were deleted, and not their drive unplugged, without a walk of the whole root.
        """
        wanted = max(SAMPLE, len(self.vanished[cohort]) // _VANISHED_PER_WITNESS)
        with self._store.reading() as snapshot:
            folders = (folder for folder in snapshot.folders(self.root.id) if self.mount_of(folder) == cohort.mount)
            files = (
                file for folder in folders for file in snapshot.files_in(self.root.id, folder, wanted // _LEAST_FOLDERS)
            )
            others = (file for file in files if file.state == cohort.state and not self.scope.holds(file.path))
            witnesses = list(islice(others, wanted))
        stamps = ((current_stamp(absolute(self.root.location, file.path)), file.stamp) for file in witnesses)
        present = sum(stamp == known for stamp, known in stamps)
        if present >= _MOSTLY * len(witnesses):
            self.present[cohort] += present

    def record(self, batch: Batch) -> None:
        """Write what the walk alone has settled."""
        if self._mounts != self.root.mounts:
            root = batch.roots[self.root.id]
            batch.put_root(replace(root, mounts=root.mounts | self._mounts))
        for sighting in self.restamped:
            if file := batch.file(sighting.root, sighting.path):
                batch.put_file(file._replace(stamp=sighting.stamp, state=ONLINE))
        for file in self.excluded:
            batch.delete_file(file)
        for file in self.unreadable:
            if file.state == ONLINE:
                batch.put_file(file._replace(state=UNREADABLE))
        old, new = set(self._old_skips.values()), set(self.skips)
        for skip in old - new:
            batch.delete_skip(skip)
        for skip in new - old:
            batch.put_skip(skip)

    def close(self) -> None:
        for spool in (self.arrivals, self.restamped, self._doubtful):
            spool.close()
