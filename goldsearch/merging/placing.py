"""Give each file of a source its path in the target.

One path may mean different things on two machines. A file keeps its path unless that is taken: by another picture in
the index or on the disk, or by a folder here that lacks the file, which a scan would take for a deletion. Such a file
is set aside, offline, at its path below a folder named for its index, such as /@laptop.
"""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import NamedTuple

from goldsearch.indexing.reach import reaches, roots_around, roots_inside
from goldsearch.indexing.relocation import at_location, holds_content, indexed_at
from goldsearch.indexing.roots import absorb_nested, name_files, with_rules_of
from goldsearch.media.fingerprint import Stamp, current_stamp
from goldsearch.media.walk import absolute, mount_of
from goldsearch.merging.report import MergeReport
from goldsearch.merging.rules import leave_out, overlapping
from goldsearch.merging.sources import Source
from goldsearch.store.batch import Batch
from goldsearch.store.records import ONLINE, File, Root
from goldsearch.store.snapshot import Snapshot
from goldsearch.store.store import Store


class Arrival(NamedTuple):
    """A file of the source, and what this machine's disk says of it."""

    file: File
    path: str
    known: File | None
    """The target's record at that path."""
    stamp: Stamp | None = None
    """What to record, if the file is here."""
    is_ousted: bool = False
    """Whether something else is in its place."""


class Placer:
    """Places the files of one root of a source."""

    def __init__(self, source: Source, root: Root, target: Store, report: MergeReport) -> None:
        self._source, self._root, self._target, self._report = source, root, target, report
        self._in_use = {mount: _has_entries(absolute(root.location, mount)) for mount in ("", *root.mounts)}
        self._outages: dict[tuple[int, bool], int] = {}

    def look(self, files: Sequence[File]) -> list[Arrival]:
        """Compare with the disk. This may read files, so it is done outside any transaction."""
        paths = [absolute(self._root.location, file.path) for file in files]
        with self._target.reading() as snapshot:
            near = self._near(snapshot)
            records = [indexed_at(snapshot, path, near) for path in paths]
        return list(map(self._arrival, files, paths, records))

    def _arrival(self, file: File, path: str, known: File | None) -> Arrival:
        arrival = Arrival(file, path, known)
        if known and known.digest == file.digest:
            return arrival
        if (stamp := current_stamp(path)) is None:
            was_offline = file.state != ONLINE and self._root.only is None
            is_missed = self._in_use[mount_of(file.path, self._root.mounts)] and not was_offline
            return arrival._replace(is_ousted=True) if known or is_missed else arrival
        if stamp.looks_like(file.stamp) and not known:
            return arrival._replace(stamp=file.stamp)  # the next scan settles any doubt
        return arrival._replace(stamp=stamp) if holds_content(path, file) else arrival._replace(is_ousted=True)

    def place(self, batch: Batch, arrivals: Iterable[Arrival]) -> None:
        staying, is_known, near = [], False, self._near(batch)
        for arrival in arrivals:
            if arrival.known and arrival.known.digest == arrival.file.digest:
                self._report.unchanged += 1
                is_known = True
            elif self._is_left_out(near, arrival.path):
                self._report.left_out += 1
            elif arrival.is_ousted:
                self._add_aside(batch, arrival)
            else:
                # The disk has shown that the path is the source's.
                if known := arrival.known:
                    self._set_aside(batch, known, arrival.path, self._target.directory)
                    batch.delete_file(known)
                staying.append(arrival)
        if staying or is_known:
            self.adopt_root(batch)
        near, homeless = self._near(batch), []
        for file, path, _, stamp, _ in staying:
            state = ONLINE if stamp else self._outage(batch, file.state, is_aside=False)
            record = file._replace(stamp=stamp or file.stamp, state=state)
            if home := _home(near, path):
                batch.put_file(record._replace(root=home[0].id, path=home[1]))
            else:
                homeless.append((path, record))
            self._report.added += 1
            self._report.offline += not stamp
        _put_named(batch, homeless)

    def _near(self, snapshot: Snapshot) -> list[Root]:
        return overlapping(snapshot.roots.values(), self._root.location)

    def adopt_root(self, batch: Batch) -> None:
        """Make the target's scans cover this root, with its rules. Files that were named one by one stay so."""
        if self._root.only is None and not self._is_left_out(self._near(batch), self._root.location, is_file=False):
            _add_root(batch, self._root)

    def _is_left_out(self, roots: list[Root], path: str, *, is_file: bool = True) -> bool:
        """What its own index holds despite such a rule was named as an exception, and stays one."""
        return (
            leave_out(roots, path)
            and not _home(roots, path, is_file=is_file)
            and not leave_out(self._source.roots.values(), path)
        )

    def _add_aside(self, batch: Batch, arrival: Arrival) -> None:
        if self._set_aside(batch, arrival.file, arrival.path, self._source.directory):
            self._report.added += 1
            self._report.offline += 1
        else:
            self._report.unchanged += 1

    def _set_aside(self, batch: Batch, file: File, path: str, index: Path) -> bool:
        """False if there is no need: the picture is there already, or has a real path elsewhere."""
        drive, rest = os.path.splitdrive(path)
        prefix = f"{drive}{os.sep}@"
        holders = (batch.location(other) for other in batch.files_of(file.digest))
        if any(holder != path and (not holder.startswith(prefix) or holder.endswith(rest)) for holder in holders):
            return False
        folders = (f"{prefix}{index.name}{f'-{number}' * (number > 1)}" for number in count(1))
        folder = next(folder for folder in folders if not indexed_at(batch, folder + rest))
        if self._root.only is None and not _home(batch.roots.values(), folder + rest):
            location = folder + os.path.splitdrive(self._root.location)[1].rstrip(os.sep)
            _add_root(batch, at_location(self._source.roots[self._root.id], location))
        record = file._replace(state=self._outage(batch, file.state, is_aside=True))
        if home := _home(batch.roots.values(), folder + rest):
            batch.put_file(record._replace(root=home[0].id, path=home[1]))
        else:
            _put_named(batch, [(folder + rest, record)])
        self._report.set_aside += 1
        if Path(folder) not in self._report.aside_folders:
            self._report.aside_folders.append(Path(folder))
        return True

    def _outage(self, batch: Batch, state: int, *, is_aside: bool) -> int:
        """Files that are not here are offline, so that no scan takes them for deleted. The numbers are the target's."""
        cohort = max(state, ONLINE), is_aside
        if cohort not in self._outages:
            self._outages[cohort] = batch.next_number("outage")
        return self._outages[cohort]


def mark_displaced(target: Store, root: Root) -> None:
    """If another machine's folder seems to have taken the place of one of the target's, what it lacks is offline.

    Do this before adding files, which the next scan would take for survivors, and so the rest for deleted.
    """
    if root.only is not None or not _has_entries(root.location):
        return
    balance: Counter[str] = Counter()
    absent: dict[str, list[File]] = {}
    with target.reading() as snapshot:
        for file in (file for file in snapshot.files(root.id) if file.state == ONLINE):
            mount, stamp = mount_of(file.path, root.mounts), current_stamp(snapshot.location(file))
            balance[mount] += 1 if stamp and stamp.size == file.stamp.size else -1
            if stamp is None:
                absent.setdefault(mount, []).append(file)
    for mount, files in absent.items():
        if balance[mount] <= 0:
            with target.writing() as batch:
                outage = batch.next_number("outage")
                for file in files:
                    batch.put_file(file._replace(state=outage))


def _has_entries(folder: str) -> bool:
    with suppress(OSError), os.scandir(folder) as entries:
        return next(entries, None) is not None
    return False


def _home(roots: Iterable[Root], path: str, *, is_file: bool = True) -> tuple[Root, str] | None:
    return next((place for place in roots_around(roots, path) if reaches(*place, is_file=is_file)), None)


def _add_root(batch: Batch, root: Root) -> None:
    if home := _home(batch.roots.values(), root.location, is_file=False):
        batch.put_root(with_rules_of(home[0], root, home[1]))
        return
    holds_others = any(roots_inside(batch.roots.values(), root.location))
    batch.put_root(replace(root, id=batch.next_number("root")))
    if holds_others:
        absorb_nested(batch)


def _put_named(batch: Batch, files: list[tuple[str, File]]) -> None:
    """Record files, by absolute path, that no scan of a folder reaches."""
    name_files(batch, [path for path, _ in files])
    named = {root.location: root.id for root in batch.roots.values() if root.only is not None}
    for path, file in files:
        batch.put_file(file._replace(root=named[os.path.dirname(path)], path=os.path.basename(path)))
