"""A bounded store of what can be computed again. It may be deleted at any time, and no fault in it stops a job.

Damaged pages can crash LMDB, and walking them all would cost more than most uses of the cache. So after each write
the data file is sealed with a modification time that follows from its inode. It is walked if a copy or another
program's write has undone that.
"""

import os
import threading
import zlib
from collections.abc import Iterator, Set
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from goldsearch.errors import GoldsearchError, StoreError
from goldsearch.media.fingerprint import DIGEST_BYTES
from goldsearch.store.database import DATA_FILE, Database, open_database, page_problems
from goldsearch.store.seals import seal_for
from goldsearch.store.swap import LOCK_FILE
from goldsearch.store.tables import Tables

FOLDER = "cache"
_SIZE_VARIABLE = "GOLDSEARCH_CACHE_MB"
_DEFAULT_MEGABYTES = 1024
_GENERATIONS = ("generation0", "generation1")
_TABLES = ("state", *_GENERATIONS)
_BATCH_BYTES = 8 << 20
_PAGE = 4096
_ENTRY_OVERHEAD = 16


class Cache:
    """Use as a context manager, from any number of threads.

    Entries go into the younger of two generations. When that holds half of the bound, the older is emptied and
    takes its place. Reading an old entry makes it young again, so what is in use stays.
    """

    def __init__(self, index: Path) -> None:
        self._directory = index / FOLDER
        self._generation_bytes = _bound() // 2
        self._unwritten: dict[bytes, bytes] = {}
        self._unwritten_bytes = 0
        self._writing = threading.Lock()
        self._database = self._open() if _is_sound(self._directory, distrust=False) else None
        if self._database is None:
            with suppress(OSError):
                _discard(self._directory)
                self._database = self._open()

    def _open(self) -> Database | None:
        with suppress(OSError, StoreError):
            self._directory.mkdir(exist_ok=True)
            database = open_database(self._directory, _TABLES)
            return database if all(map(database.has_table, _TABLES)) else None
        return None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._writing:
            self._write()

    def get(self, key: bytes) -> bytes | None:
        if (value := self._unwritten.get(key)) is not None or self._database is None:
            return value
        stored = old = None
        with suppress(OSError, StoreError), self._database.reading() as tables:
            young = _young(tables)
            stored = tables[_GENERATIONS[young]].get(key) or (old := tables[_GENERATIONS[1 - young]].get(key))
        if stored is None or stored[:4] != _checksum(stored[4:]):
            return None
        if old:
            self.put(key, stored[4:])
        return stored[4:]

    def put(self, key: bytes, value: bytes) -> None:
        with self._writing:
            self._unwritten[key] = value
            self._unwritten_bytes += _footprint(key, value)
            if self._unwritten_bytes >= _BATCH_BYTES:
                self._write()

    def forget(self, digests: Set[bytes]) -> int:
        """Delete the entries that have one of these digests in their keys. Return the bytes given back to the disk."""
        if self._database is None:
            return 0
        with self._changing():
            size = self._database.file_bytes
            with self._database.writing() as tables:
                young, used = _GENERATIONS[_young(tables)], _state(tables, b"used")
                for name in _GENERATIONS if digests else ():
                    for key in [key for key in tables[name].keys() if _names_any(key, digests)]:  # noqa: SIM118
                        if name == young:
                            used -= _footprint(key, (tables[name].get(key) or b"")[4:])
                        tables[name].delete(key)
                tables["state"].put(b"used", max(used, 0).to_bytes(8))
            self._database.compact()
            return max(0, size - self._database.file_bytes)
        return 0

    def _write(self) -> None:
        if self._database and self._unwritten:
            with self._changing(), self._database.writing() as tables:
                young, used = _young(tables), _state(tables, b"used")
                for key, value in self._unwritten.items():
                    if (size := _footprint(key, value)) > self._generation_bytes:
                        continue
                    if used + size > self._generation_bytes:
                        young, used = 1 - young, 0
                        tables[_GENERATIONS[young]].clear()
                    tables[_GENERATIONS[young]].put(key, _checksum(value) + value)
                    used += size
                tables["state"].put(b"young", young.to_bytes(8))
                tables["state"].put(b"used", used.to_bytes(8))
        self._unwritten, self._unwritten_bytes = {}, 0

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with suppress(OSError, StoreError):
            yield
            _seal(self._directory / DATA_FILE)


def discard_if_damaged(index: Path) -> bool:
    """Walk the pages whatever the seal says, since a failing disk leaves that as it is. Return whether it is gone."""
    if not _is_sound(index / FOLDER, distrust=True):
        with suppress(OSError):
            _discard(index / FOLDER)
            return True
    return False


def _is_sound(directory: Path, *, distrust: bool) -> bool:
    with suppress(OSError):
        before = (data := directory / DATA_FILE).stat()
        if before.st_size and (distrust or before.st_mtime != seal_for(before.st_ino)):
            if page_problems(directory):
                return data.stat().st_mtime != before.st_mtime  # a walk that a writer disturbed proves nothing
            _seal(data)
    return True


def _seal(data: Path) -> None:
    os.utime(data, (seal := seal_for(data.stat().st_ino), seal))


def _discard(directory: Path) -> None:
    """A process that has the old data file open keeps its lock file too, which would not fit a new one."""
    (directory / DATA_FILE).unlink()
    (directory / LOCK_FILE).unlink(missing_ok=True)


def _bound() -> int:
    megabytes = os.environ.get(_SIZE_VARIABLE) or str(_DEFAULT_MEGABYTES)
    if not megabytes.isdecimal():
        raise GoldsearchError(f"{_SIZE_VARIABLE} must be a whole number of megabytes, not {megabytes}")
    return int(megabytes) << 20


def _names_any(key: bytes, digests: Set[bytes]) -> bool:
    return any(key[end - DIGEST_BYTES : end] in digests for end in range(len(key), DIGEST_BYTES - 1, -1))


def _young(tables: Tables) -> int:
    return _state(tables, b"young") % len(_GENERATIONS)  # it has no checksum


def _state(tables: Tables, name: bytes) -> int:
    return int.from_bytes(tables["state"].get(name) or b"")


def _checksum(value: bytes) -> bytes:
    return zlib.crc32(value).to_bytes(4)


def _footprint(key: bytes, value: bytes) -> int:
    """LMDB gives a large value whole pages, and leaves other pages as little as half full."""
    size = len(key) + len(value) + _ENTRY_OVERHEAD
    return 2 * size if size < _PAGE // 2 else (size // _PAGE + 1) * _PAGE
