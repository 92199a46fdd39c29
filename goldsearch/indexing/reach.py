"""Which paths belong to which root."""

import os
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatch

from goldsearch.errors import GoldsearchError
from goldsearch.media.formats import has_picture_suffix, has_video_suffix
from goldsearch.media.walk import absolute, is_hidden, is_within, lineage, relative_to
from goldsearch.store.records import File, Root
from goldsearch.store.snapshot import Snapshot

ALL_VIDEOS = ":video"
"""Stands for a glob that matches every video's name."""


def spellings(path: str | os.PathLike[str], resolve: Callable[[str], str] = os.path.realpath) -> list[str]:
    """The absolute forms under which a root may know a path: with links resolved, then as written.

    A link to a file is a file of its own, so only its folder is resolved. For many paths, `resolve` may remember.
    """
    if path == "":  # as from an unset shell variable; it must not stand for the working folder
        raise GoldsearchError("a path is empty")
    written = os.path.abspath(os.path.expanduser(path))
    if os.path.isdir(written):
        resolved = resolve(written)
    else:
        resolved = os.path.join(resolve(os.path.dirname(written)), os.path.basename(written))
    return list(dict.fromkeys([resolved, written]))


def exclusion(root: Root) -> Callable[[str], bool] | None:
    """The test of whether the user has left out exactly this path; None if nothing is left out."""

    def is_excluded(path: str) -> bool:
        return path in root.removed or any(_matches(root, path, *exclude) for exclude in root.excludes)

    return is_excluded if root.removed or root.excludes else None


def _matches(root: Root, path: str, folder: str, glob: str) -> bool:
    """A glob without a slash is tried on the name; one with a slash, on the path from `folder`."""
    if path == folder or not is_within(path, folder):
        return False
    if glob == ALL_VIDEOS:
        return has_video_suffix(path)
    if os.path.isabs(glob):
        return fnmatch(absolute(root.location, path), glob)
    if "/" not in glob:
        return fnmatch(path.rpartition("/")[2], glob)
    below = path[len(folder) :].lstrip("/")
    return fnmatch(below, glob.removeprefix("./")) or fnmatch(below, glob.removeprefix("**/"))


def reaches(root: Root, path: str, *, is_file: bool) -> bool:
    """Whether a scan of the root would come to this path."""
    if root.only is not None:
        return is_file and path in root.only
    if is_file and not has_picture_suffix(path):
        return False
    is_excluded = exclusion(root)
    return not any(is_hidden(step.rpartition("/")[2]) or (is_excluded and is_excluded(step)) for step in lineage(path))


def roots_around(roots: Iterable[Root], path: str) -> Iterator[tuple[Root, str]]:
    """Each root whose location is or holds an absolute path, with the path as that root sees it."""
    return ((root, relative) for root in roots if (relative := relative_to(root.location, path)) is not None)


def roots_inside(roots: Iterable[Root], path: str) -> Iterator[tuple[Root, str]]:
    """Each root whose location is or lies below an absolute path, with its location as seen from there."""
    return ((root, relative) for root in roots if (relative := relative_to(path, root.location)) is not None)


def files_at(snapshot: Snapshot, path: str) -> Iterator[File]:
    """The indexed files at or below an absolute path."""
    for root, _ in roots_inside(snapshot.roots.values(), path):
        yield from snapshot.files(root.id)
    for root, relative in roots_around(snapshot.roots.values(), path):
        if relative:
            yield from snapshot.files_under(root.id, relative)


def indexed_file(snapshot: Snapshot, path: str | os.PathLike[str]) -> File | None:
    return file_spelled(snapshot, spellings(path))


def file_spelled(snapshot: Snapshot, forms: list[str]) -> File | None:
    places = (place for spelling in forms for place in roots_around(snapshot.roots.values(), spelling))
    return next(filter(None, (snapshot.file(root.id, relative) for root, relative in places)), None)
