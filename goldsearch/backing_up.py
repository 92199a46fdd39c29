"""Copy an index that may be in use. The copy is made in a hidden folder, and takes its place by a rename."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from goldsearch.errors import GoldsearchError, StoreError
from goldsearch.indexing.lock import run_lock
from goldsearch.indexing.reach import spellings
from goldsearch.search.manifest import FOLDER, manifest_of
from goldsearch.store import swap, verify
from goldsearch.store.database import DATA_FILE
from goldsearch.store.snapshot import Snapshot
from goldsearch.store.store import BACKUP_OF, Store
from goldsearch.store.tables import Tables

_UNFINISHED = ".goldsearch-backup-"
_RUN_LOCK = "run.lock"


@dataclass(frozen=True)
class BackupReport:
    path: Path
    files: int
    """Searchable paths in the backup."""
    disk_bytes: int
    replaced: bool
    """Whether it took the place of an earlier backup."""


def back_up(store: Store, folder: str | os.PathLike[str]) -> BackupReport:
    target, origin = Path(spellings(folder)[0]), store.directory.resolve()
    if target.is_relative_to(origin):
        raise GoldsearchError(f"a backup must lie outside the index, and {target} does not")
    try:
        earlier, is_new = _earlier_backup(target, origin), not target.exists()
        target.parent.mkdir(parents=True, exist_ok=True)
        # A folder that exists may be a mount point, which no rename can cross or replace.
        with _workplace(target.parent if is_new else target) as staged:
            files, derived = _stage(store, staged, origin, must_be_sound=earlier is not None)
            size = sum((staged / name).stat().st_size for name in (Path(DATA_FILE), *derived))
            if is_new:
                staged.rename(target)
            elif earlier:
                with run_lock(earlier, "backup"):
                    _replace(earlier, staged, origin)
                    _move_derived(staged, target, derived)
            else:
                _earlier_backup(target, origin)  # the copy took time
                with suppress(PermissionError):
                    target.chmod(0o700)
                (staged / DATA_FILE).rename(target / DATA_FILE)
                _move_derived(staged, target, derived)
        swap.sync(target.parent if is_new else target)
    except OSError as error:
        raise StoreError(f"cannot write a backup to {target}: {error.strerror}") from error
    return BackupReport(target, files, size, replaced=earlier is not None)


def _earlier_backup(target: Path, origin: Path) -> Store | None:
    """None if the place is free. Anything but an untouched backup of this index is refused."""
    if not os.path.lexists(target):
        return None
    if not target.is_dir():
        raise GoldsearchError(f"{target} exists, and is not a folder")
    if all(name.startswith(_UNFINISHED) for name in os.listdir(target)):
        return None
    if not Store.exists(target):
        raise GoldsearchError(f"{target} is not empty; name a new folder for the backup")
    earlier = Store(target)
    with earlier.reading() as snapshot:
        _require_backup_of(origin, snapshot, target)
    return earlier


def _require_backup_of(origin: Path, snapshot: Snapshot, target: Path) -> None:
    if snapshot.setting(BACKUP_OF) != str(origin):
        raise GoldsearchError(
            f"{target} holds an index that is not a backup of this one, or has been changed since; name a new folder"
        )


@contextmanager
def _workplace(parent: Path) -> Iterator[Path]:
    """A private folder, which is deleted afterwards. Those that killed backups left are deleted first."""
    for left in parent.glob(f"{_UNFINISHED}*"):
        if not left.is_symlink():
            with suppress(OSError), FileLock(left / _RUN_LOCK, blocking=False):
                shutil.rmtree(left)
    staged = Path(tempfile.mkdtemp(prefix=_UNFINISHED, dir=parent))
    try:
        with FileLock(staged / _RUN_LOCK, mode=0o600):
            yield staged
    finally:
        shutil.rmtree(staged, ignore_errors=True)


def _stage(store: Store, staged: Path, origin: Path, *, must_be_sound: bool) -> tuple[int, list[Path]]:
    """Make a whole index in `staged`. Return its number of files, and the relative paths of its derived files."""
    store.database.copy_to(staged / DATA_FILE)
    copy = Store(staged)
    if must_be_sound and verify.damaged_contents(copy):
        raise StoreError("the index has damaged vectors, so the earlier backup is kept; run `goldsearch check`")
    with copy.writing() as batch:
        batch.set_setting(BACKUP_OF, str(origin))
        files, manifest = batch.file_count(), manifest_of(batch)
    derived = []
    for path in manifest.paths(store.directory) if manifest else ():
        name = path.relative_to(store.directory)
        (staged / name).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # A writer may have deleted it since. The backup then rebuilds it at its first search.
        with suppress(FileNotFoundError):
            shutil.copyfile(path, staged / name)
            derived.append(name)
    for path in [*staged.rglob("*"), staged]:
        with suppress(PermissionError):  # some file systems have no modes
            path.chmod(0o700 if path.is_dir() else 0o600)
        swap.sync(path)
    return files, derived


def _replace(earlier: Store, staged: Path, origin: Path) -> None:
    def hand_over(tables: Tables, path: Path) -> None:
        _require_backup_of(origin, Snapshot(tables), earlier.directory)  # now that nobody can write to it
        (staged / DATA_FILE).rename(path)

    earlier.database.replace_data(hand_over)


def _move_derived(staged: Path, target: Path, derived: list[Path]) -> None:
    for name in derived:
        (target / name).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        (staged / name).replace(target / name)
    for path in list((target / FOLDER).rglob("*")):
        if path.is_file() and path.relative_to(target) not in derived:
            path.unlink()
