"""The runs that describe pictures: a scan, and a change of recipe."""

import logging
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from goldsearch.errors import RecipeError
from goldsearch.indexing import roots
from goldsearch.indexing.lock import run_lock
from goldsearch.indexing.redescribe import redescribe
from goldsearch.indexing.report import IndexReport, Progress
from goldsearch.indexing.scan import Deferral, Scan
from goldsearch.indexing.workers import Describer, WorkerPool
from goldsearch.recipes import Recipe
from goldsearch.store.store import Store, recipe_of

_RENEWAL_SECONDS = 15
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Updater:
    store: Store
    renew: Callable[[], None]
    """Brings the derived files up to date if they are due."""
    progress: Progress
    workers: int | None = None
    timeout: float | None = None
    fit_on: str | os.PathLike[str] | None = None
    """The folder that a background model is fitted to, in place of the collection."""
    scheduler: str | None = None
    """The address of the Dask cluster that describes the files, in place of this machine."""

    def index(
        self,
        paths: Sequence[str | os.PathLike[str]] = (),
        *,
        exclude: Sequence[str] = (),
        clear_excludes: bool = False,
        retry: bool = False,
    ) -> IndexReport:
        with run_lock(self.store, "index"):
            return self.scan(*self.register(paths, exclude, clear_excludes), retry=retry)

    def register(
        self, paths: Sequence[str | os.PathLike[str]], exclude: Sequence[str], clear_excludes: bool
    ) -> tuple[list[roots.Scope], set[int]]:
        """Return the scopes to scan, and the roots that were found at a new place. The caller holds the run lock."""
        if self.scheduler is not None:
            from goldsearch.indexing.cluster import connect

            connect(self.scheduler).close()  # a wrong address should not show only after the walk
        if self.fit_on is not None:
            self._fit_on_folder()
        with self.store.writing() as batch:
            known = dict(batch.roots)
            scopes = roots.register(batch, paths) if paths else list(map(roots.whole, batch.roots.values()))
            if exclude or clear_excludes:
                scopes = roots.set_excludes(batch, scopes, exclude, clear=clear_excludes)
            return scopes, {n for n, root in batch.roots.items() if root.location != known.get(n, root).location}

    def scan(
        self,
        scopes: list[roots.Scope],
        relocated: set[int] | None = None,
        *,
        retry: bool = False,
        describer: Callable[[], Describer] | None = None,
        defers: Deferral | None = None,
    ) -> IndexReport:
        """The caller holds the run lock."""
        renewed = time.monotonic()

        def renew_now_and_then() -> None:
            nonlocal renewed
            if time.monotonic() > renewed + _RENEWAL_SECONDS:
                self.renew()
                renewed = time.monotonic()

        describer = describer or partial(self.describer, scopes)
        scan = Scan(self.store, describer, self.progress, renew_now_and_then, retry, defers)
        report = scan.run(scopes, relocated or set())
        self.renew()
        return report

    def describer(self, scopes: list[roots.Scope]) -> Describer:
        """For the index's recipe. If that still needs a fit, it gets one from the pictures of these scopes."""
        if (recipe := self.store.recipe).needs_fit:
            self._adopt(self._fitted(recipe, scopes))
        return self._pool(self.store.recipe)

    def change_recipe(self, recipe: Recipe, *, drop_examples: bool) -> int:
        """Return the number of pictures described."""
        if self.fit_on is not None:
            recipe = self._fitted(recipe)
        replace(self, fit_on=None).index()
        with run_lock(self.store, "rebuild"):
            if recipe.needs_fit:
                recipe = self._resumed_or_fitted(recipe)
            return redescribe(self.store, recipe, self._pool(recipe), self.progress, drop_examples=drop_examples)

    def _fit_on_folder(self) -> None:
        with self.store.reading() as snapshot:
            recipe, is_in_use = recipe_of(snapshot), bool(len(snapshot.tables["contents"]))
        if recipe.model and is_in_use:
            _log.warning("The index keeps the background model that it has; `rebuild --fit-on` fits another.")
        else:
            self._adopt(self._fitted(recipe))

    def _resumed_or_fitted(self, recipe: Recipe) -> Recipe:
        """An interrupted change of recipe goes on with the model that it began with."""
        with self.store.reading(spare_shelf=True) as snapshot:
            if snapshot.setting(f"recipe{snapshot.shelf}") and recipe.is_met_by(begun := recipe_of(snapshot)):
                return begun
            scopes = list(map(roots.whole, snapshot.roots.values()))
        return self._fitted(recipe, scopes)

    def _fitted(self, recipe: Recipe, scopes: Sequence[roots.Scope] = ()) -> Recipe:
        from goldsearch.indexing.fitting import fit_recipe, pictures_of

        if not recipe.least_sample:
            raise RecipeError(f"the recipe {recipe.name} is fitted to nothing, so it has no use for --fit-on")
        pictures = pictures_of(self.store, scopes) if self.fit_on is None else self.fit_on
        return fit_recipe(recipe, pictures, workers=self.workers, timeout=self.timeout)

    def _adopt(self, recipe: Recipe) -> None:
        """For an index that has no vectors yet."""
        with self.store.writing() as batch:
            batch.reset_shelf(recipe)

    def _pool(self, recipe: Recipe) -> Describer:
        if self.scheduler is None:
            return WorkerPool(recipe, self.workers, self.timeout)
        from goldsearch.indexing.cluster import Cluster

        return Cluster(self.scheduler, recipe, self.timeout)
