"""Which files of a group can go without loss. The disk is asked again at the moment that each is named."""

import os
import stat
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from goldsearch.duplicates.losses import RAW
from goldsearch.duplicates.verdict import COPY
from goldsearch.errors import ImageError
from goldsearch.media.fingerprint import Stamp, current_stamp, fingerprint
from goldsearch.media.formats import RAW_SUFFIXES
from goldsearch.store.records import Content

_SECOND = 1_000_000_000
_MILLISECOND = 1_000_000


class Member(NamedTuple):
    """A file of a group."""

    path: str
    digest: bytes
    content: Content
    kind: str
    """Of its link to the kept file."""
    loss: str | None
    """What its content has that the kept file's lacks."""
    is_protected: bool = False
    """Whether the question that was asked is not about this file."""


class Ruling(NamedTuple):
    path: str
    objection: str | None
    """Why it must stay, or None if it is an extra."""
    frees: int = 0
    """Bytes that deleting it gives back, after the extras before it."""


def rulings(members: Sequence[Member], *, rehash: bool) -> Iterator[Ruling]:
    """For each member but the first, which is kept. With `rehash`, all bytes of the files are read again."""
    kept, *others = members
    kept_stamp = _intact_stamp(kept) if rehash else None
    entries: set[tuple[int, int, str]] = set()
    links_left: dict[tuple[int, int], int] = {}
    for member in others:
        objection = _objection(member, members)
        if objection is None and rehash and _intact_stamp(member) is None:
            objection = "it is offline, or has changed since it was compared"
        try:
            status, kept_status = os.lstat(member.path), os.lstat(kept.path)
            folder = os.stat(os.path.dirname(member.path))
        except OSError:
            yield Ruling(member.path, objection or "it or the kept file is offline")
            continue
        entry = folder.st_dev, folder.st_ino, os.path.basename(member.path)
        if not (stat.S_ISREG(status.st_mode) and stat.S_ISREG(kept_status.st_mode)):
            objection = "it or the kept file is a symbolic link"
        elif member.digest == kept.digest and may_be_one_file(member.path, status, kept.path, kept_status):
            objection = "it is the kept file under another name"
        elif entry in entries and folder.st_ino:
            objection = "it is listed already under another name"
        elif rehash and (kept_stamp is None or current_stamp(kept.path) != kept_stamp):
            objection = "the kept file is offline, or has changed since it was compared"
        if objection:
            yield Ruling(member.path, objection)
            continue
        entries.add(entry)
        inode = status.st_dev, status.st_ino
        links_left[inode] = links_left.get(inode, status.st_nlink) - 1
        yield Ruling(member.path, None, status.st_size if links_left[inode] == 0 else 0)


def _intact_stamp(member: Member) -> Stamp | None:
    try:
        stamp, digest = fingerprint(member.path)
    except ImageError:
        return None
    return stamp if digest == member.digest and current_stamp(member.path) == stamp else None


def _objection(member: Member, members: Sequence[Member]) -> str | None:
    if member.is_protected:
        return "it is not one of the files asked about"
    if member.kind != COPY:
        return member.loss
    if any(_is_raw(other) and (other in (member, members[0]) or _are_companions(member, other)) for other in members):
        return RAW
    folder, name = os.path.split(member.path)
    if _stem(name) in _raw_stems(folder, current_stamp(folder)):
        return RAW
    return member.loss


def _is_raw(member: Member) -> bool:
    return member.content.format == "RAW" or os.path.splitext(member.path)[1].lower() in RAW_SUFFIXES


def _are_companions(one: Member, other: Member) -> bool:
    is_same_moment = one.content.taken is not None and one.content.taken == other.content.taken
    return is_same_moment or _stem(os.path.basename(one.path)) == _stem(os.path.basename(other.path))


def _stem(name: str) -> str:
    return os.path.splitext(name)[0].casefold()


@lru_cache(maxsize=256)
def _raw_stems(folder: str, _version: Stamp | None) -> frozenset[str]:
    """Asked of the disk, since the index lacks RAW files where rawpy is not installed."""
    names = next(os.walk(folder), ("", [], []))[2]
    return frozenset(_stem(name) for name in names if os.path.splitext(name)[1].lower() in RAW_SUFFIXES)


def may_be_one_file(path: str, status: os.stat_result, other_path: str, other: os.stat_result) -> bool:
    """For two paths with the same bytes: whether they are hard links, or one file seen through two mounts.

    A second mount over a network or FUSE has a device number of its own and may invent inodes. It still shows the
    same name and times, whereas no program can copy the time of a file's last change of status.
    """
    if status.st_dev == other.st_dev and status.st_ino and other.st_ino:
        if status.st_ino == other.st_ino:
            return True
        if status.st_ctime_ns % _SECOND or other.st_ctime_ns % _SECOND:
            return False
    if os.path.basename(path).casefold() != os.path.basename(other_path).casefold():
        return False
    if abs(status.st_mtime_ns - other.st_mtime_ns) > 2 * _SECOND:
        return False
    keeps_no_such_time = any(each.st_ctime_ns % _SECOND == 0 for each in (status, other))
    is_same_time = abs(status.st_ctime_ns - other.st_ctime_ns) < _MILLISECOND
    return status.st_ino == other.st_ino or is_same_time or keeps_no_such_time
