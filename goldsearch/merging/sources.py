"""Open the indexes that are to be merged, and read them a little at a time while their owners may go on writing."""

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from goldsearch.errors import GoldsearchError, RecipeError, StoreError
from goldsearch.indexing.reach import spellings
from goldsearch.recipes import Recipe
from goldsearch.store.database import DATA_FILE, DisturbedError
from goldsearch.store.records import Root
from goldsearch.store.snapshot import Snapshot
from goldsearch.store.store import NoIndexError, Store, recipe_of


class Source:
    """Reading is in short transactions, so that the source does not swell under a writer, nor this process."""

    def __init__(self, directory: Path) -> None:
        self.directory, self._store = directory, Store(directory)
        with self._store.reading() as snapshot:
            self.recipe, self.roots = recipe_of(snapshot), snapshot.roots
            self.file_count, self.is_empty = snapshot.file_count(), not len(snapshot.tables["contents"])

    def reading_ahead(self) -> AbstractContextManager[None]:
        return self._store.database.reading_ahead()

    @contextmanager
    def reading(self) -> Iterator[Snapshot]:
        """Raises `DisturbedError` if files may have gone to roots that were not there at the start."""
        with self._store.database.reading_to_copy() as tables:
            snapshot = Snapshot(tables)
            if _locations(snapshot.roots) != _locations(self.roots) or recipe_of(snapshot) != self.recipe:
                raise DisturbedError(f"the folders or the recipe of {self.directory} changed; run the merge again")
            yield snapshot
        self._store.database.release_pages()


def _locations(roots: dict[int, Root]) -> dict[int, str]:
    return {number: root.location for number, root in roots.items()}


def open_sources(folders: Sequence[str | os.PathLike[str]], target: Path) -> list[Source]:
    if not folders:
        raise GoldsearchError("name at least one index to merge")
    directories = list(dict.fromkeys(Path(spellings(folder)[0]) for folder in folders))
    for directory in directories:
        if not Store.exists(directory):
            raise StoreError(f"there is no index in {directory}; `merge` takes the folders of indexes, not of pictures")
        if Store.exists(target) and (directory / DATA_FILE).samefile(target / DATA_FILE):
            raise GoldsearchError(f"{directory} is the index that is merged into; it cannot be merged with itself")
    return list(map(Source, directories))


def common_recipe(sources: Sequence[Source], target: Path, wanted: Recipe | None) -> Recipe:
    """The recipe of all of the sources, and of the target unless that is empty. Nothing is written."""
    parties = list(sources)
    with suppress(NoIndexError):
        if not (ours := Source(target)).is_empty:
            parties.insert(0, ours)
    first = min(parties, key=lambda party: party.is_empty)
    for party in parties:
        # An index without pictures may not have fitted its model yet.
        require_recipe(party.directory, party.recipe, str(first.directory), first.recipe)
    if wanted and not wanted.is_met_by(first.recipe):
        require_recipe(first.directory, first.recipe, "this collection", wanted)
    return first.recipe


def require_recipe(directory: Path, recipe: Recipe, other: str, expected: Recipe) -> None:
    if not recipe.is_met_by(expected):
        raise RecipeError(
            f"{directory} has the recipe {recipe.name}, which differs from {expected.name} of {other}"
            f" ({'; '.join(recipe.differences(expected)[:3])}). Their vectors cannot be mixed;"
            " `goldsearch rebuild --recipe` describes one of them again"
        )
