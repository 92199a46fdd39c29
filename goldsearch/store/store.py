"""Open or create a store, and hand out snapshots and batches."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import lru_cache
from json import loads
from pathlib import Path
from typing import TypeVar

import numpy as np

from goldsearch.arrays import Floats, Integers
from goldsearch.errors import RecipeError, StoreError
from goldsearch.recipes import PHOTO, Recipe, model_hash
from goldsearch.store.batch import Batch
from goldsearch.store.database import DATA_FILE, open_database
from goldsearch.store.disks import require_local
from goldsearch.store.snapshot import TABLES, Snapshot

FORMAT = 1
BACKUP_OF = "backup_of"
"""The setting that says which index a backup was made from. Any write ends it: the backup is then an index in use."""

_BLOCK_BYTES = 12 << 20
_SWEEP_BLOCKS = 2
_NEARBY_ROWS = 16
_Block = TypeVar("_Block")


class NoIndexError(StoreError):
    """The folder holds no index yet."""


class Store:
    def __init__(self, directory: Path, *, create: bool = False, recipe: Recipe | None = None) -> None:
        """Open the store in a folder. A given recipe must be the one it was made with, unless it is still empty."""
        self.directory = directory
        try:
            if create and not self.exists(directory):
                require_local(directory)
                directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            elif not self.exists(directory):
                raise self._absent()
            self.database = open_database(directory, TABLES)
        except OSError as error:
            cause = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
            raise StoreError(f"cannot open the index in {directory}: {cause}") from error
        if not self.database.has_table("settings"):
            if not create:
                raise self._absent()
            self.database.prepare_to_write()
        with self.reading() as snapshot:
            version = snapshot.setting("format")
        if version is None and not create:
            raise self._absent()
        if version not in (None, FORMAT):
            raise StoreError(f"the index in {directory} has format {version}, not {FORMAT}; upgrade goldsearch")
        if version is None or (recipe and not recipe.is_met_by(self.recipe)):
            self._adopt(recipe)

    @staticmethod
    def exists(directory: Path) -> bool:
        return (directory / DATA_FILE).is_file()

    def _absent(self) -> StoreError:
        return NoIndexError(f"there is no index in {self.directory}; make one with `goldsearch index FOLDER`")

    def _adopt(self, recipe: Recipe | None) -> None:
        with self.writing() as batch:
            current = batch.setting("format") and recipe_of(batch)
            if current and (recipe is None or recipe.is_met_by(current)):
                return
            if current and recipe and len(batch.tables["contents"]):
                raise RecipeError(
                    f"this index holds vectors of the recipe {current.name}, which differs from {recipe.name}"
                    f" ({'; '.join(current.differences(recipe)[:3])}). Use another --index, or describe everything"
                    " again with `goldsearch rebuild --recipe`"
                )
            batch.set_setting("format", FORMAT)
            batch.set_setting("derived", None)
            batch.reset_shelf(recipe or PHOTO)

    @property
    def recipe(self) -> Recipe:
        with self.reading() as snapshot:
            return recipe_of(snapshot)

    @contextmanager
    def reading(self, *, spare_shelf: bool = False) -> Iterator[Snapshot]:
        with self.database.reading() as tables:
            yield Snapshot(tables, spare_shelf=spare_shelf)

    @contextmanager
    def writing(self, *, spare_shelf: bool = False) -> Iterator[Batch]:
        with self.database.writing() as tables:
            batch = Batch(tables, spare_shelf=spare_shelf)
            batch.tables["settings"].delete(BACKUP_OF.encode())
            yield batch
            batch.close_log()

    def vector_blocks(self, rows: Integers) -> Iterator[tuple[Integers, Floats]]:
        """Stream rows and their vectors in bounded memory."""
        return (block for block in self.in_blocks(rows, Snapshot.vectors) if len(block[0]))

    def in_blocks(self, rows: Integers, read: Callable[[Snapshot, list[int]], _Block]) -> Iterator[_Block]:
        """What `read` makes of each block of rows and their vectors, with a short transaction for each."""
        step = max(1, _BLOCK_BYTES // (4 * self.recipe.size))
        # Rows lie in the file in about the order of their ids.
        is_a_sweep = len(rows) > _SWEEP_BLOCKS * step and (np.abs(np.diff(rows)) <= _NEARBY_ROWS).mean() > 0.5
        with self.database.reading_ahead() if is_a_sweep else nullcontext():
            for start in range(0, len(rows), step):
                with self.reading() as snapshot:
                    block = read(snapshot, rows[start : start + step].tolist())
                if len(rows) > step:
                    self.database.release_pages()
                yield block


def recipe_of(snapshot: Snapshot) -> Recipe:
    """The recipe of the snapshot's shelf."""
    key = f"recipe{snapshot.shelf}".encode()
    text = snapshot.tables["settings"].get(key) or b""
    return _parsed_recipe(text, snapshot.tables["models"].get(key) or b"")


@lru_cache(maxsize=8)
def _parsed_recipe(text: bytes, model: bytes) -> Recipe:
    table = loads(text)
    if table.get("model") != (model_hash(model) if model else None):
        raise StoreError("the index's background model is damaged; restore a backup, or index into a new folder")
    if table["encoder"]["kind"] == "mixture":
        table["encoder"].setdefault("prior", 0.0)  # the first release had no such key, and no prior
    try:
        return Recipe.from_table(table, model)
    except RecipeError as error:
        raise StoreError(f"this release cannot use the index's recipe ({error}); upgrade goldsearch") from error
