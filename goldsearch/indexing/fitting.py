"""Fit a recipe's background model to a bounded sample of pictures. The same pictures give the same model."""

import logging
import math
import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np

from goldsearch.arrays import Floats
from goldsearch.encoders.background import distinct_rows
from goldsearch.errors import ImageError, RecipeError
from goldsearch.indexing.reach import exclusion
from goldsearch.indexing.roots import Scope
from goldsearch.indexing.workers import WorkerPool
from goldsearch.media.walk import absolute, join, walk
from goldsearch.media.walk import pictures_in as pictures_in
from goldsearch.recipes import Recipe, RecipeLike, load_recipe
from goldsearch.store.store import Store

_LEAST_PICTURES = 5
_AMPLE_PICTURES = 50
_MOST_PICTURES = 300
_USUAL_SAMPLE = 50_000
_SAMPLE_MARGIN = 3
_log = logging.getLogger(__name__)


def pictures_of(store: Store, scopes: Iterable[Scope]) -> list[str]:
    """The pictures that a scan of these scopes would find."""
    with store.reading() as snapshot:
        roots = snapshot.roots
    paths = []
    for scope in scopes:
        root = roots[scope.root]
        if scope.names is None:
            listings = walk(root.location, scope.folder, excluded=exclusion(root))
            paths += [absolute(root.location, join(one.folder, name)) for one in listings for name in one.files]
        else:
            paths += [absolute(root.location, join(scope.folder, name)) for name in scope.names]
    return sorted(paths)


def fit_recipe(
    recipe: RecipeLike,
    pictures: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
    *,
    workers: int | None = None,
    timeout: float | None = None,
) -> Recipe:
    """Return the recipe fitted to a folder, or to a list of files. One that needs no fit is returned as it is."""
    recipe = load_recipe(recipe).with_model(b"")
    if not recipe.needs_fit:
        return recipe
    paths = pictures_in(pictures) if isinstance(pictures, str | os.PathLike) else list(map(os.path.abspath, pictures))
    return recipe.fitted_to(sample_for(recipe, paths, workers=workers, timeout=timeout))


def sample_size(recipe: Recipe) -> int:
    return max(_USUAL_SAMPLE, _SAMPLE_MARGIN * recipe.least_sample)


def sample_for(
    recipe: Recipe, paths: Sequence[str], *, workers: int | None = None, timeout: float | None = None
) -> Floats:
    """(count, size) descriptors in random order, enough to fit the recipe. Unreadable pictures are passed over."""
    random = np.random.default_rng(0)
    chosen = [paths[n] for n in random.permutation(len(paths))[:_MOST_PICTURES]]
    each = math.ceil(sample_size(recipe) / max(len(chosen), 1))
    pool = WorkerPool(recipe, workers, timeout)

    def sampled(path: str) -> Floats | None:
        try:
            return pool.sample(path, each)
        except ImageError:
            return None

    with ThreadPoolExecutor(pool.capacity) as threads, closing(pool):
        parts = [part for part in threads.map(sampled, chosen) if part is not None]
    remedy = "Give it more, name a folder of other pictures with --fit-on, or use photo or paper, which need no fit"
    if len(parts) < _LEAST_PICTURES:
        raise RecipeError(
            f"the recipe {recipe.name} needs at least {_LEAST_PICTURES} readable pictures to fit its background model,"
            f" and has {len(parts)}. {remedy}"
        )
    sample = random.permutation(np.concatenate(parts))
    if (distinct := len(distinct_rows(sample))) < recipe.least_sample:
        raise RecipeError(
            f"the recipe {recipe.name} needs {recipe.least_sample:,} distinct descriptors to fit its background model,"
            f" and {len(parts):,} pictures gave {distinct:,}. {remedy}"
        )
    if len(parts) < _AMPLE_PICTURES:
        _log.warning(f"The background model rests on only {len(parts)} pictures; `rebuild --fit-on` fits another.")
    return sample
