"""Put a new data file in the place of one that other processes have open.

LMDB's lock file holds the number of the last commit, by which every transaction picks its header in the data file. So
a new data file needs a new lock file, and no process may ever open one of each. Two renames make the change. Openers
are kept out between them by a lock on the folder; and if a kill falls between them, the next opener does the second.
The old data file is never written again, so those who are reading it can finish.
"""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

DATA_FILE = "data.mdb"
LOCK_FILE = "lock.mdb"
MOST_READERS = 510
IS_POSSIBLE = sys.platform != "win32"
"""Windows does not let an open file be replaced."""

_LOCK_FILE_BYTES = 64 * (MOST_READERS + 2)


def new_data_file(directory: Path) -> Path:
    """Where the replacement is written: beside the real file, which may be a link's target on another disk."""
    return Path(f"{os.path.realpath(directory / DATA_FILE)}.part")


def _new_lock_file(directory: Path) -> Path:
    return directory / f"{LOCK_FILE}.part"


def allocate_lock_file(path: Path) -> None:
    """LMDB would make this file sparse and write to it through a map: a SIGBUS on a full disk."""
    if not path.is_file() or path.stat().st_size < _LOCK_FILE_BYTES:
        with path.open("ab") as file:
            file.write(bytes(max(0, _LOCK_FILE_BYTES - file.tell())))


@contextmanager
def held_still(directory: Path) -> Iterator[bool]:
    """Open the environment within this. Yields whether the lock file belongs to the data file."""
    with _folder_lock(directory, exclusive=False):
        if _is_half_done(directory):
            with suppress(OSError):  # another opener was quicker, or the folder is read-only
                _finish(directory)
        yield not _is_half_done(directory)


def swap(directory: Path) -> None:
    """Put `new_data_file` to use. The caller holds the write lock of the old one."""
    data, new_data, new_lock = (directory / DATA_FILE).resolve(), new_data_file(directory), _new_lock_file(directory)
    _copy_access(data, new_data)
    sync(new_data)
    with _folder_lock(directory, exclusive=True):
        allocate_lock_file(new_lock)
        _copy_access(directory / LOCK_FILE, new_lock)
        os.replace(new_data, data)
        _finish(directory)


def discard(directory: Path) -> None:
    """Delete a replacement that was not put to use. The caller holds the write lock."""
    if new_data_file(directory).exists():
        _new_lock_file(directory).unlink(missing_ok=True)  # first, since alone it means that the swap is half done
        new_data_file(directory).unlink()


def sync(path: Path) -> None:
    """Make a file's bytes, or a folder's names, outlast a power cut."""
    if IS_POSSIBLE:
        with _descriptor(path) as descriptor:
            os.fsync(descriptor)


def _is_half_done(directory: Path) -> bool:
    return _new_lock_file(directory).exists() and not new_data_file(directory).exists()


def _finish(directory: Path) -> None:
    # Nobody may commit to the new file while a power cut could still bring the old one back.
    sync(new_data_file(directory).parent)
    os.replace(_new_lock_file(directory), directory / LOCK_FILE)


def _copy_access(old: Path, new: Path) -> None:
    """The superuser's prune must not take an index from its owner."""
    status = old.stat()
    with suppress(PermissionError):  # some file systems have neither modes nor owners
        new.chmod(stat.S_IMODE(status.st_mode))
        os.chown(new, status.st_uid, status.st_gid)


@contextmanager
def _folder_lock(directory: Path, *, exclusive: bool) -> Iterator[None]:
    """The folder itself is locked, because that needs no right to write."""
    if not IS_POSSIBLE:
        yield
        return
    import fcntl

    with _descriptor(directory) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH)
        yield


@contextmanager
def _descriptor(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
