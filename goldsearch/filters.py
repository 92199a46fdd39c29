"""Narrow a search to some of the collection."""

import os

from goldsearch.errors import GoldsearchError
from goldsearch.indexing.reach import files_at, roots_around, roots_inside, spellings
from goldsearch.media.walk import relative_to
from goldsearch.store.records import unpack_rows
from goldsearch.store.snapshot import Snapshot

KINDS = ("image", "video")


class Filter:
    """Lets through what is within a folder, among some rows and of one kind. Each may be None, for no limit."""

    def __init__(
        self,
        snapshot: Snapshot,
        folder: str | os.PathLike[str] | None = None,
        rows: set[int] | None = None,
        kind: str | None = None,
    ) -> None:
        if kind not in (None, *KINDS):
            raise ValueError(f"kind must be {' or '.join(KINDS)}, not {kind}")
        self.folder = None if folder is None else _indexed_spelling(snapshot, folder)
        holds_all = self.folder and len(list(roots_inside(snapshot.roots.values(), self.folder))) == len(snapshot.roots)
        self._folder = None if holds_all else self.folder
        self._kind = None if kind == "image" and not snapshot.has_videos else kind
        self._rows = rows

    @property
    def is_open(self) -> bool:
        return self._rows is None and self.is_listed

    @property
    def is_listed(self) -> bool:
        """Whether `listed` has its answer ready."""
        return self._folder is None and self._kind is None

    def passes(self, snapshot: Snapshot, row: int) -> bool:
        """The test of one row, for when listing them all would take longer."""
        if self._rows is not None and row not in self._rows:
            return False
        digest, folder = snapshot.digest_of(row) or b"", self._folder
        if not digest or (self._kind and (len(snapshot.rows_of(digest)) > 1) != (self._kind == "video")):
            return False
        return not folder or any(
            relative_to(folder, snapshot.location(file)) is not None for file in snapshot.files_of(digest)
        )

    def listed(self, snapshot: Snapshot) -> set[int]:
        """The searchable rows that pass a filter that is not open, as they were at the first call."""
        if self._folder:
            self._narrow({row for file in files_at(snapshot, self._folder) for row in snapshot.rows_of(file.digest)})
        if self._kind:
            self._narrow(_rows_of_kind(snapshot, self._kind))
        self._folder = self._kind = None
        return self._rows or set()

    def _narrow(self, rows: set[int]) -> None:
        self._rows = rows if self._rows is None else self._rows & rows


def _rows_of_kind(snapshot: Snapshot, kind: str) -> set[int]:
    unlinked, members = set(snapshot.tables["unlinked"].keys()), snapshot.shelved("members").items()
    wanted = (rows for digest, rows in members if (len(rows) > 8) == (kind == "video") and digest not in unlinked)
    return set(unpack_rows(b"".join(wanted)).tolist())


def _indexed_spelling(snapshot: Snapshot, folder: str | os.PathLike[str]) -> str:
    roots, forms = snapshot.roots.values(), spellings(folder)
    known = [form for form in forms if any(roots_around(roots, form)) or any(roots_inside(roots, form))]
    if not known or not (os.path.exists(known[0]) or any(files_at(snapshot, known[0]))):
        raise GoldsearchError(f"{forms[-1]} is not in the index")
    return known[0]
