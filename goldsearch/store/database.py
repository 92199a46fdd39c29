"""An environment of tables, and its transactions. The only module that touches `lmdb`."""

import os
import shutil
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import lmdb

from goldsearch.errors import StoreError
from goldsearch.store import swap
from goldsearch.store.gate import Gate
from goldsearch.store.tables import Tables

DATA_FILE = swap.DATA_FILE
_MOST_TABLES = 64
_HEADROOM = 256 << 20
_NEARLY_FULL = 1 << 20
_LEAST_GAIN_BYTES = 64 << 10
_LEAST_GAIN_SHARE = 0.05
_DAMAGE = (lmdb.CorruptedError, lmdb.PageNotFoundError, lmdb.InvalidError, lmdb.PanicError, lmdb.BadTxnError)


class DisturbedError(StoreError):
    """A writer got in the way of a reader that cannot make it wait. Another try may work."""


class Database:
    """An LMDB environment. Get one from `open_database`; it closes when the last reference goes.

    It is opened for reading until the first write, because opening it for writing waits for other writers.
    Any process may replace the data file, so each transaction first looks whether it still has the right one.
    """

    def __init__(self, directory: Path, names: tuple[str, ...]) -> None:
        self.directory, self._names, self._data = directory, names, directory / DATA_FILE
        self._folder_identity = _identity(directory)
        self._data_identity: tuple[int, int] | None = None
        self.writable = False
        self._gate = Gate()
        self._handles: dict[str, Any] = {}
        self._environment: Any = None
        self._for_writing = False
        self._is_locked = False
        self._reads_ahead = False
        self.attach(directory)

    def __del__(self) -> None:
        # A finished transaction that is still referred to would keep the environment from being opened again.
        if self._environment is not None:
            self._environment.close()

    def attach(self, directory: Path) -> None:
        """Use the data file that the folder has now, or create one. The folder may have been renamed."""
        if _identity(self.directory) != self._folder_identity:
            self.directory, self._data = directory, directory / DATA_FILE
        if self._gate.depth or self._is_current():
            return
        with self._explained(), self._gate.alone():
            if self._is_current():
                return
            is_new = not self._data.exists() or not self._data.stat().st_size
            self.writable = os.access(directory, os.W_OK) and (is_new or os.access(self._data, os.W_OK))
            try:
                self._connect(for_writing=is_new or (self._for_writing and self.writable))
            except lmdb.Error:
                if is_new and self._is_full():
                    self._data.unlink(missing_ok=True)  # half a header would pass for damage
                raise

    def _is_current(self) -> bool:
        return self._data_identity is not None and _identity(self._data) == self._data_identity

    def _is_replaced(self) -> bool:
        """Whether the same folder has another data file. If the index has gone, what is open can still be read."""
        return not self._is_current() and self._data.exists() and _identity(self.directory) == self._folder_identity

    def _connect(self, *, for_writing: bool) -> None:
        self._data_identity = None
        if self._environment is not None:
            self._environment.close()
        lock = self.directory / swap.LOCK_FILE
        with swap.held_still(self.directory) as lock_fits:
            if self.writable:
                try:
                    swap.allocate_lock_file(lock)
                except OSError as error:
                    raise StoreError(f"cannot write {lock}: {error.strerror}") from error
            if for_writing and not lock_fits:
                raise StoreError(f"cannot replace {lock}, which an interrupted prune left out of date")
            self._is_locked = lock_fits and (self.writable or os.access(lock, os.W_OK))
            self._environment = lmdb.open(
                str(self.directory),
                map_size=2 * _HEADROOM + (2 * self._data.stat().st_size if self._data.exists() else 0),
                readonly=not for_writing,
                lock=self._is_locked,
                max_dbs=_MOST_TABLES,
                max_readers=swap.MOST_READERS,
                readahead=self._reads_ahead,
                mode=0o644,
                lib_version=0,
            )
            self._data_identity = _identity(self._data)
        try:
            self._refuse_truncated()
            self._environment.reader_check()
            self._handles = self._open_tables(create=for_writing)
        except BaseException:
            self._data_identity = None
            self._environment.close()
            raise
        self._for_writing = for_writing

    def _refuse_truncated(self) -> None:
        """Reading a page past the end of the file is a SIGBUS. Only free pages may rightly be missing from it."""
        commit = self._environment.info()["last_txnid"]
        problems = page_problems(self.directory) if self._used_bytes() > self._data.stat().st_size else []
        # A walk that a writer disturbed proves nothing, and a store that can be written to is whole.
        if problems and self._environment.info()["last_txnid"] == commit and self._is_current():
            raise self.damaged(f"{DATA_FILE} is cut short: {problems[0]}")

    def _open_tables(self, *, create: bool) -> dict[str, Any]:
        with self._environment.begin() as transaction:
            present = {key.decode(errors="replace") for key in transaction.cursor().iternext(values=False)}
        if present and self._names[0] not in present:
            raise StoreError(f"{self.directory} holds a database that is not a goldsearch index")
        if create:
            with self._environment.begin(write=True) as transaction:
                return {name: self._environment.open_db(name.encode(), txn=transaction) for name in self._names}
        return {name: self._environment.open_db(name.encode(), create=False) for name in self._names if name in present}

    def has_table(self, name: str) -> bool:
        return name in self._handles

    @contextmanager
    def reading(self) -> Iterator[Tables]:
        """A consistent view. Keep it short: while it lasts, writers cannot reuse freed pages."""
        with self._explained(), self._transaction(write=False) as transaction:
            yield Tables(transaction, self._handles)

    @contextmanager
    def reading_to_copy(self) -> Iterator[Tables]:
        """As `reading`, but raises `DisturbedError` at the end if what was read cannot be trusted."""
        with self._explained(), self._undisturbed() as transaction:
            yield Tables(transaction, self._handles)

    @contextmanager
    def _undisturbed(self) -> Iterator[Any]:
        """Writers do not know of a reader that may not write to the lock file. They spare its pages for two commits."""
        with self._transaction(write=False) as transaction:
            try:
                yield transaction
            finally:
                if not self._is_locked and self._environment.info()["last_txnid"] > transaction.id() + 1:
                    raise DisturbedError(
                        f"the index in {self.directory} changed while it was read; try again, or as its owner"
                    )

    @contextmanager
    def writing(self) -> Iterator[Tables]:
        """Commit all of the block's changes durably, or none. It may add 256 MiB, and may not lie within `reading`."""
        self.prepare_to_write()
        with self._explained():
            with self._transaction(write=False):
                is_tight = self._environment.info()["map_size"] < 1.5 * self._used_bytes() + _HEADROOM
            if is_tight:
                self._remap()
            with self._transaction(write=True) as transaction:
                yield Tables(transaction, self._handles)
            with self._gate.together():
                is_short = self._used_bytes() > self._data.stat().st_size
            if is_short:
                # LMDB never writes pages that it freed at once. Without them, each opening would suspect damage.
                with self._transaction(write=True):
                    os.truncate(self._data, max(self._used_bytes(), self._data.stat().st_size))

    def require_writable(self) -> None:
        if not self.writable:
            raise StoreError(f"the index in {self.directory} is read-only")

    def prepare_to_write(self) -> None:
        """Open the environment for writing, and create any table that it lacks."""
        self.require_writable()
        if not self._for_writing:
            with self._explained():
                with self._gate.alone():
                    self._require_in_place()
                    self._connect(for_writing=True)
                if swap.new_data_file(self.directory).exists():
                    with self._transaction(write=True):
                        swap.discard(self.directory)

    def _require_in_place(self) -> None:
        if not self._is_current() and not self._is_replaced():
            raise StoreError(f"the index in {self.directory} was moved or deleted while it was open")

    @contextmanager
    def reading_ahead(self) -> Iterator[None]:
        """For a pass over the whole file, which from a cold disk takes several times as long page by page."""
        self._set_readahead(True)
        try:
            yield
        finally:
            self._set_readahead(False)

    def _set_readahead(self, wanted: bool) -> None:
        """LMDB takes this only at opening, and it is not worth waiting for other threads."""
        self._reads_ahead = wanted
        if self._gate.is_empty and self._is_current():
            with self._explained(), self._gate.alone():
                self._connect(for_writing=self._for_writing)

    def copy_to(self, path: Path) -> None:
        """Write the present state, without its free pages, to a new private file. Writers go on meanwhile."""
        with self.reading_ahead(), self._explained(), self._undisturbed() as transaction:
            self._copy(path, transaction)

    def _copy(self, path: Path, transaction: Any = None) -> None:
        """LMDB copies from a reading transaction: this one, or one of its own."""
        if (needed := self._needed_bytes()) + _NEARLY_FULL > shutil.disk_usage(path.parent).free:
            raise StoreError(f"the disk of {path.parent} has no room for a copy of {needed / 1e6:,.1f} MB")
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            self._environment.copyfd(file.fileno(), compact=True, txn=transaction)

    def _needed_bytes(self) -> int:
        """The size of the file without its free pages."""
        with self._transaction(write=False) as transaction:
            tables = [self._environment.stat(), *map(transaction.stat, self._handles.values())]
        pages = 2 + sum(table[kind] for table in tables for kind in ("branch_pages", "leaf_pages", "overflow_pages"))
        return int(pages * tables[0]["psize"])

    @property
    def file_bytes(self) -> int:
        return self._data.stat().st_size

    def spare_bytes(self, *, deleting: int = 0) -> int:
        """What `compact` would give back, after the deletion of so many bytes; 0 if that is not worth a rewrite."""
        with self._explained():
            needed, size = self._needed_bytes(), self.file_bytes
        gain = size - needed + deleting
        return gain if swap.IS_POSSIBLE and gain >= max(_LEAST_GAIN_BYTES, _LEAST_GAIN_SHARE * size) else 0

    def compact(self) -> None:
        """Give free pages back to the disk, if there are many. Writers wait meanwhile; readers do not."""
        if self.spare_bytes():
            with self.reading_ahead():
                self.replace_data(lambda _, path: self._copy(path))

    def replace_data(self, write: Callable[[Tables, Path], None]) -> None:
        """Switch to the data file that `write` puts at a path, while the tables hold still."""
        self.prepare_to_write()
        with self._explained(), self._transaction(write=True) as transaction:
            swap.discard(self.directory)
            try:
                write(Tables(transaction, self._handles), swap.new_data_file(self.directory))
                swap.swap(self.directory)
            finally:
                if self._is_current():  # otherwise the lock that is held is no longer the write lock
                    swap.discard(self.directory)
        self.attach(self.directory)

    def release_pages(self) -> None:
        """Unmap the pages read so far, so that a pass over all vectors does not swell this process."""
        if self._gate.is_empty:
            self._remap()

    def structural_problems(self) -> list[str]:
        """What is wrong with the file's pages. Writers wait meanwhile, since the walk needs it at rest."""
        with self.writing() if self.writable else nullcontext():
            return page_problems(self.directory)

    @contextmanager
    def _transaction(self, *, write: bool) -> Iterator[Any]:
        while True:
            with self._gate.together():
                # A transaction within another keeps to the same file.
                is_replaced = self._gate.depth == 1 and self._is_replaced()
                if not is_replaced and (transaction := self._begin(write=write)):
                    with transaction:
                        if write and not self._is_current():
                            # It was replaced while this writer waited for the lock.
                            self._require_in_place()
                            if self._gate.depth > 1:
                                raise RuntimeError("a write cannot lie within a read")
                            continue
                        yield transaction
                    return
            if is_replaced:
                self.attach(self.directory)
            else:
                self._remap()

    def _begin(self, *, write: bool) -> Any:
        """None if another process has outgrown the map."""
        try:
            return self._environment.begin(write=write)
        except lmdb.MapResizedError:
            if self._gate.depth > 1:
                raise
            return None

    def _remap(self) -> None:
        with self._gate.alone():
            self._environment.set_mapsize(2 * self._used_bytes() + 2 * _HEADROOM)

    def _used_bytes(self) -> int:
        return int((self._environment.info()["last_pgno"] + 1) * self._environment.stat()["psize"])

    def _is_full(self) -> bool:
        return shutil.disk_usage(self.directory).free < _NEARLY_FULL

    def damaged(self, detail: object) -> StoreError:
        return StoreError(
            f"the index in {self.directory} is damaged ({detail}); restore it from a backup, or index into a new folder"
        )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except _DAMAGE as error:
            raise self.damaged(error) from error
        except lmdb.Error as error:
            # LMDB reports a short write as an input/output error.
            cause = "its disk is full" if self._is_full() else str(error)
            raise StoreError(f"cannot use the index in {self.directory}: {cause}. Earlier work is kept") from error


def page_problems(directory: Path) -> list[str]:
    """This reads the data file without mapping it, so no damage can crash it. A writer may disturb it."""
    from lmdb.verify import VerifyError, verify

    try:
        return list(verify(str(directory)))  # type: ignore[no-untyped-call]
    except VerifyError as error:
        return [str(error)]


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino


_open_databases: weakref.WeakValueDictionary[object, Database] = weakref.WeakValueDictionary()
_opening = threading.Lock()


def open_database(directory: Path, names: tuple[str, ...]) -> Database:
    """Share one environment for each folder, because LMDB cannot open it twice in a process."""
    with _opening:
        database = _open_databases.get(key := (_identity(directory), names))
        if database is None:
            database = _open_databases[key] = Database(directory, names)
    database.attach(directory)
    return database
