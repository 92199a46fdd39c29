"""Read the store, within one transaction."""

import json
import os
import struct
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from goldsearch.arrays import Floats, Integers
from goldsearch.media.fingerprint import DIGEST_BYTES
from goldsearch.media.walk import absolute, is_within
from goldsearch.store.records import (
    Content,
    Description,
    File,
    Root,
    Row,
    Skip,
    file_key,
    folder_key,
    is_intact,
    number_key,
    root_key,
    unpack_rows,
    unpack_vectors,
)
from goldsearch.store.tables import Table, Tables

SHELF_TABLES = ("members", "rows", "vectors")
"""These exist twice. One shelf is in use; a change of recipe fills the other, and then switches."""
TABLES = (
    *("settings", "roots", "files", "skips", "links", "contents", "unlinked", "changes"),
    *("labels", "verdicts", "models"),
    *(f"{name}{shelf}" for name in SHELF_TABLES for shelf in (0, 1)),
)


class Changes(NamedTuple):
    """The net effect of a stretch of the change log, as row ids."""

    added: set[int]
    removed: set[int]

    @property
    def size(self) -> int:
        return len(self.added) + len(self.removed)


class Snapshot:
    def __init__(self, tables: Tables, *, spare_shelf: bool = False) -> None:
        self.tables = tables
        self._spare_shelf = spare_shelf

    def setting(self, name: str, default: Any = None) -> Any:
        value = self.tables["settings"].get(name.encode())
        return default if value is None else json.loads(value)

    @cached_property
    def shelf(self) -> int:
        return int(self.setting("shelf", 0)) ^ self._spare_shelf

    def shelved(self, name: str) -> Table:
        return self.tables[f"{name}{self.shelf}"]

    @cached_property
    def vector_size(self) -> int:
        return int(self.setting(f"size{self.shelf}"))

    @cached_property
    def roots(self) -> dict[int, Root]:
        return {root.id: root for root in (Root.unpack(*item) for item in self.tables["roots"].items())}

    def location(self, entry: File | Skip) -> str:
        return absolute(self.roots[entry.root].location, entry.path)

    def file_count(self) -> int:
        return len(self.tables["files"])

    def file(self, root: int, path: str) -> File | None:
        value = self.tables["files"].get(file_key(root, path))
        return None if value is None else File.unpack(root, value)

    def files_in(self, root: int, folder: str, most: int | None = None) -> list[File]:
        """The files directly in a folder."""
        items = islice(self.tables["files"].items(folder_key(root, folder)), most)
        return [File.unpack(root, value) for _, value in items]

    def files(self, root: int) -> Iterator[File]:
        """All files of a root, folder by folder, in no meaningful order."""
        return (File.unpack(root, value) for _, value in self.tables["files"].items(root_key(root)))

    def folders(self, root: int) -> Iterator[str]:
        """The folders that directly hold files, found without reading all of the files."""
        table, start = self.tables["files"], b""
        while item := next(table.items(root_key(root), start=start), None):
            folder = File.unpack(root, item[1]).path.rpartition("/")[0]
            yield folder
            start = item[0][: len(folder_key(root, folder))].ljust(len(item[0]) + 1, b"\xff")

    def files_under(self, root: int, path: str) -> Iterator[File]:
        """The file at a path, or all files below it."""
        if file := self.file(root, path):
            yield file
            return
        for folder in self.folders(root):
            if is_within(folder, path):
                yield from self.files_in(root, folder)

    def files_of(self, digest: bytes) -> Iterator[File]:
        for link, _ in self.tables["links"].items(digest):
            key = link[DIGEST_BYTES:]
            if value := self.tables["files"].get(key):
                yield File.unpack(int.from_bytes(key[:4]), value)

    def skips(self, root: int) -> list[Skip]:
        return [Skip.unpack(root, value) for _, value in self.tables["skips"].items(root_key(root))]

    def content(self, digest: bytes) -> Content | None:
        value = self.tables["contents"].get(digest)
        return None if value is None else Content(*json.loads(value))

    def is_linked(self, digest: bytes) -> bool:
        return next(self.tables["links"].items(digest), None) is not None

    def unlinked(self) -> Iterator[tuple[bytes, str]]:
        """The digest and last known path of each content that no file holds."""
        return ((digest, os.fsdecode(path)) for digest, path in self.tables["unlinked"].items())

    def is_labelled(self, digest: bytes) -> bool:
        """Whether the user has said anything of this content. Such keys begin with its digest."""
        return any(next(self.tables[name].items(digest), None) for name in ("labels", "verdicts"))

    def rows_of(self, digest: bytes) -> list[int]:
        """The content's rows; the first describes the whole of it. Empty if it has not been described."""
        rows: list[int] = unpack_rows(self.shelved("members").get(digest) or b"").tolist()
        return rows

    @cached_property
    def has_videos(self) -> bool:
        """A video is a content with several rows."""
        return len(self.shelved("rows")) > len(self.shelved("members"))

    def digest_of(self, row: int) -> bytes | None:
        value = self.shelved("rows").get(number_key(row))
        return value and value[:DIGEST_BYTES]

    def all_rows(self) -> Integers:
        """Ascending."""
        return np.fromiter(map(int.from_bytes, self.shelved("rows").keys()), np.int64)

    def live_rows(self) -> Integers:
        """The rows of contents that have a file, ascending."""
        rows = self.all_rows()
        dead = [row for digest in self.tables["unlinked"].keys() for row in self.rows_of(digest)]  # noqa: SIM118
        return rows[~np.isin(rows, dead)] if dead else rows

    def by_digest(self, rows: Integers) -> Integers:
        """The same rows in an order that depends on their contents alone, not on which was described first."""
        ordered = unpack_rows(b"".join(keys for _, keys in self.shelved("members").items()))
        return ordered[np.isin(ordered, rows)].astype(np.int64)

    def vectors(self, rows: Iterable[int]) -> tuple[Integers, Floats]:
        """Those of the rows that exist, and their (count, size) vectors."""
        table = self.shelved("vectors")
        found = [(row, packed) for row in map(int, rows) if (packed := table.get(number_key(row)))]
        vectors = unpack_vectors([packed for _, packed in found], self.vector_size)
        return np.array([row for row, _ in found], np.int64), vectors

    def description(self, digest: bytes) -> Description | None:
        """A content with its vectors as they are stored, or with none if any is absent or fails its checksum."""
        content, rows = self.content(digest), []
        for key in map(number_key, self.rows_of(digest)):
            record, vector = self.shelved("rows").get(key) or b"", self.shelved("vectors").get(key) or b""
            if record[:DIGEST_BYTES] != digest or not is_intact(vector, self.vector_size):
                return content and Description(content, [])
            rows.append(Row(vector, *struct.unpack("<d", time) if (time := record[DIGEST_BYTES:]) else ()))
        return content and Description(content, rows)

    @property
    def last_change(self) -> int:
        return int(self.setting("change", 0))

    def changes_since(self, number: int) -> Changes:
        """Replay the log. A row that came and went, or went and came back, is in neither set."""
        changes = Changes(set(), set())
        for _, value in self.tables["changes"].items(start=number_key(number + 1)):
            for entry in np.frombuffer(value, "<i8").tolist():
                record, undo = changes if entry > 0 else (changes.removed, changes.added)
                if abs(entry) in undo:
                    undo.remove(abs(entry))
                else:
                    record.add(abs(entry))
        return changes
