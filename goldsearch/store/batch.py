"""Change the store, within one transaction, keeping its tables and its change log in step."""

import os
import struct
from itertools import takewhile

import numpy as np

from goldsearch.recipes import Recipe
from goldsearch.store.records import Description, File, Root, Skip, file_key, number_key, root_key, to_json
from goldsearch.store.snapshot import SHELF_TABLES, Snapshot
from goldsearch.store.tables import Tables


class Batch(Snapshot):
    def __init__(self, tables: Tables, *, spare_shelf: bool = False) -> None:
        super().__init__(tables, spare_shelf=spare_shelf)
        self._log: list[int] = []

    def set_setting(self, name: str, value: object) -> None:
        self.tables["settings"].put(name.encode(), to_json(value))

    def next_number(self, counter: str) -> int:
        """1, 2, 3, ... and never the same again."""
        number = int(self.setting(counter, 0)) + 1
        self.set_setting(counter, number)
        return number

    def put_root(self, root: Root) -> None:
        self.tables["roots"].put(root_key(root.id), root.pack())
        self.roots[root.id] = root

    def delete_root(self, root: int) -> None:
        self.tables["roots"].delete(root_key(root))
        self.roots.pop(root, None)

    def put_description(self, digest: bytes, description: Description, location: str) -> None:
        """Store a content that has no rows yet. It becomes searchable once a file holds it."""
        self.tables["contents"].put(digest, to_json(description.content))
        keys = [number_key(self.next_number("row")) for _ in description.rows]
        for key, row in zip(keys, description.rows, strict=True):
            self.shelved("rows").put(key, digest + (b"" if row.time is None else struct.pack("<d", row.time)))
            self.shelved("vectors").put(key, row.vector)
        if keys:
            self.shelved("members").put(digest, b"".join(keys))
        if self.is_linked(digest):
            self._record(digest, searchable=True)
        else:
            self.tables["unlinked"].put(digest, os.fsencode(location))

    def put_file(self, file: File) -> File | None:
        """Add or replace the record at a path, and return the one that was there."""
        key, previous = file.key, self.file(file.root, file.path)
        self.tables["files"].put(key, file.pack())
        self.tables["skips"].delete(key)
        if previous is None or previous.digest != file.digest:
            self.tables["links"].put(file.digest + key)
            if self.tables["unlinked"].delete(file.digest):
                self._record(file.digest, searchable=True)
            if previous:
                self._unlink(previous)
        return previous

    def delete_file(self, file: File) -> None:
        """Take a path out of the results. Its content and vectors stay."""
        if self.tables["files"].delete(file.key):
            self._unlink(file)

    def _unlink(self, file: File) -> None:
        self.tables["links"].delete(file.digest + file.key)
        if not self.is_linked(file.digest):
            self.tables["unlinked"].put(file.digest, os.fsencode(self.location(file)))
            self._record(file.digest, searchable=False)

    def move(self, entry: File | Skip, root: int, path: str) -> None:
        """File a record under another root."""
        if isinstance(entry, File):
            self.put_file(entry._replace(root=root, path=path))
            self.delete_file(entry)
        else:
            self.put_skip(entry._replace(root=root, path=path))
            self.delete_skip(entry)

    def put_skip(self, skip: Skip) -> None:
        self.tables["skips"].put(skip.key, skip.pack())

    def delete_skip(self, skip: Skip) -> None:
        self.tables["skips"].delete(file_key(skip.root, skip.path))

    def delete_content(self, digest: bytes) -> None:
        """Forget a content that no file holds, on both shelves."""
        self.delete_rows(digest)
        Batch(self.tables, spare_shelf=not self._spare_shelf).delete_rows(digest)
        self.tables["contents"].delete(digest)
        self.tables["unlinked"].delete(digest)

    def delete_rows(self, digest: bytes) -> None:
        if self.is_linked(digest):
            self._record(digest, searchable=False)
        for row in self.rows_of(digest):
            self.shelved("rows").delete(number_key(row))
            self.shelved("vectors").delete(number_key(row))
        self.shelved("members").delete(digest)

    def reset_shelf(self, recipe: Recipe | None) -> None:
        """Empty this batch's shelf, and say whose vectors it will hold."""
        for name in SHELF_TABLES:
            self.shelved(name).clear()
        self.set_setting(f"recipe{self.shelf}", recipe and recipe.to_table())
        self.set_setting(f"size{self.shelf}", recipe and recipe.size)
        if recipe and recipe.model:
            self.tables["models"].put(f"recipe{self.shelf}".encode(), recipe.model)
        else:
            self.tables["models"].delete(f"recipe{self.shelf}".encode())

    def switch_shelves(self) -> None:
        """Put the spare shelf to use, and empty the one that was."""
        self.reset_shelf(None)
        self.set_setting("shelf", self.shelf ^ 1)
        self.set_setting("derived", None)
        self.trim_log(self.next_number("change"))

    def trim_log(self, through: int) -> None:
        table = self.tables["changes"]
        for key in list(takewhile(number_key(through).__ge__, table.keys())):
            table.delete(key)

    def _record(self, digest: bytes, *, searchable: bool) -> None:
        if not self._spare_shelf:
            self._log += [row if searchable else -row for row in self.rows_of(digest)]

    def close_log(self) -> None:
        """Append this batch's entry to the change log: ids of rows that became searchable, negated if they ceased."""
        if self._log:
            self.tables["changes"].put(number_key(self.next_number("change")), np.array(self._log, "<i8").tobytes())
