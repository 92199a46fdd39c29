"""Files that are named for the hash of their bytes, so that they never change and damage shows.

Hashing a large file would cost more than the search that maps it. So once it is known to be whole and on disk, it is
sealed: it gets a modification time that follows from its name, which any later write undoes.
"""

import mmap
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from blake3 import blake3

from goldsearch.store.seals import seal_for

_HASH_BYTES = 16
_ALWAYS_HASHED_BYTES = 16 << 20
PART = "next.part"


def write(folder: Path, suffix: str, fill: Callable[[BinaryIO], object]) -> str:
    """Write a file that appears whole or not at all, and return its name. One process at a time may do so."""
    part = folder / PART
    try:
        with part.open("w+b") as file:  # given a write-only file, NumPy goes round it and loses "no space left"
            fill(file)
        path = part.replace(folder / (_hash(part) + suffix))
    finally:
        part.unlink(missing_ok=True)
    _seal(path)
    return path.name


def mapped(path: Path, *, distrust: bool = False) -> mmap.mmap | None:
    """The file's bytes, or None if it is absent or damaged. With `distrust`, a seal counts for nothing."""
    try:
        with path.open("rb") as file:
            status = os.fstat(file.fileno())
            if distrust or status.st_size <= _ALWAYS_HASHED_BYTES or status.st_mtime != _seal_of(path):
                if not status.st_size or _hash(path) != path.stem:
                    return None
                _seal(path)
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError:
        return None


def _hash(path: Path) -> str:
    hasher = blake3()
    with path.open("rb") as file:
        while chunk := file.read(1 << 19):
            hasher.update(chunk)
    return hasher.hexdigest(_HASH_BYTES)


def _seal_of(path: Path) -> int:
    return seal_for(int(path.name[:7], 16))


def _seal(path: Path) -> None:
    with suppress(OSError), path.open("rb") as file:  # a read-only index is hashed each time
        if os.fstat(file.fileno()).st_size > _ALWAYS_HASHED_BYTES:
            os.fsync(file.fileno())
            os.utime(path, (_seal_of(path), _seal_of(path)))
