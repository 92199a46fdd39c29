"""Recognise a known root at a new location, from a sample of its files."""

import glob
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import PurePath

from goldsearch.errors import ImageError
from goldsearch.indexing.reach import reaches, roots_around
from goldsearch.media.fingerprint import current_stamp, fingerprint
from goldsearch.media.walk import absolute
from goldsearch.store.batch import Batch
from goldsearch.store.records import File, Root
from goldsearch.store.snapshot import Snapshot

SAMPLE = 32


def holds_content(path: str, file: File) -> bool:
    stamp = current_stamp(path)
    try:
        return stamp is not None and stamp.size == file.stamp.size and fingerprint(path)[1] == file.digest
    except ImageError:
        return False


def indexed_at(snapshot: Snapshot, path: str, among: Iterable[Root] | None = None) -> File | None:
    """The record at exactly this absolute path, whatever is on the disk. `among` narrows the roots to look in."""
    places = roots_around(snapshot.roots.values() if among is None else among, path)
    return next(filter(None, (snapshot.file(root.id, relative) for root, relative in places)), None)


def _sample(snapshot: Snapshot, root: Root) -> list[File]:
    """A few files from each of some folders. Keys are hashes, so the first ones are as good as random."""
    folders = list(islice(snapshot.folders(root.id), SAMPLE))
    return [file for folder in folders for file in snapshot.files_in(root.id, folder, SAMPLE // len(folders))]


def is_in_place(snapshot: Snapshot, root: Root) -> bool:
    """Whether the root's files seem to be where they were."""
    stamps = ((current_stamp(snapshot.location(file)), file.stamp) for file in _sample(snapshot, root))
    return any(stamp and stamp.size == known.size for stamp, known in stamps)


def at_location(root: Root, location: str) -> Root:
    """The root at another place. Absolute globs that named its old place follow it."""

    def followed(pattern: str) -> str:
        for old in (os.path.join(root.location, ""), os.path.join(glob.escape(root.location), "")):
            if pattern.startswith(old):
                return os.path.join(glob.escape(location), pattern[len(old) :])
        return pattern

    return replace(root, location=location, excludes=tuple((base, followed(one)) for base, one in root.excludes))


def recognise_roots(batch: Batch, folders: list[str]) -> None:
    """Move each root that has gone from its place, and most of which is at or below one of the folders."""
    for root in list(batch.roots.values()) if folders else ():
        if root.only is None and not is_in_place(batch, root):
            sample = _sample(batch, root)
            for location in (location for folder in folders for location in _likely_places(batch, root, folder)):
                if _moved_if_there(batch, root, sample, location):
                    break


def _likely_places(snapshot: Snapshot, root: Root, folder: str) -> Iterator[str]:
    """The folder may be the root itself, or what used to be any folder above it. What is left out stays so."""
    names = PurePath(root.location).parts[1:]
    for start in range(len(names), -1, -1):
        place = os.path.join(folder, *names[start:])
        if place != root.location and os.path.isdir(place):
            around = (one for one in roots_around(snapshot.roots.values(), place) if one[0].only is None)
            if place == folder or all(reaches(*one, is_file=False) for one in around):
                yield place


def _moved_if_there(batch: Batch, root: Root, sample: list[File], location: str) -> bool:
    # Copies that the index knows already are no sign of a move.
    paths = ((absolute(location, file.path), file) for file in sample)
    found = [file for path, file in paths if not indexed_at(batch, path) and holds_content(path, file)]
    if 2 * len(found) <= len(sample):
        return False
    stamp = current_stamp(absolute(location, found[0].path))
    if not (stamp and stamp.is_same_file(found[0].stamp)):
        _leave_absent_behind(batch, root, location)
    batch.put_root(at_location(root, location))
    return True


def _leave_absent_behind(batch: Batch, root: Root, location: str) -> None:
    """This may be an incomplete copy of an unplugged drive. What it lacks stays offline at the old place."""

    def is_absent(file: File) -> bool:
        path = absolute(location, file.path)
        return not os.path.lexists(path) or (indexed_at(batch, path) or file).digest != file.digest

    absent = list(filter(is_absent, batch.files(root.id)))
    if absent:
        old = replace(root, id=batch.next_number("root"))
        batch.put_root(old)
        for file in absent:
            batch.move(file, old.id, file.path)
