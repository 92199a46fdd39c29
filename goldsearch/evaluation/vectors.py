"""Describe a data set's items in float32 with several recipes at once, and keep the result in a folder."""

import json
import logging
import os
import shutil
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from goldsearch.arrays import Floats
from goldsearch.errors import GoldsearchError
from goldsearch.evaluation import variants
from goldsearch.evaluation.compaction import compacted, is_worth_compacting
from goldsearch.evaluation.datasets import DatasetError, Item
from goldsearch.evaluation.items import vectors_of
from goldsearch.export import replacing
from goldsearch.indexing.fitting import sample_for, sample_size
from goldsearch.indexing.report import Progress
from goldsearch.indexing.workers import usable_cores
from goldsearch.media.fingerprint import current_stamp, digest_of
from goldsearch.recipes import Recipe

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Describing:
    items: Sequence[Item]
    fit_paths: Sequence[str]
    """The pictures that a recipe is fitted to if it needs that."""
    folder: Path
    workers: int | None
    progress: Progress

    def vectors(self, recipes: Sequence[Recipe]) -> list[Floats]:
        """For each recipe, (items, numbers) with the inner products of its vectors, mapped from a file."""
        files = {recipe: self.folder / f"{self._key(recipe)}.npy" for recipe in recipes}
        lacking = [recipe for recipe, file in files.items() if not file.exists()]
        fresh: dict[Recipe, Floats] = {}
        for source in dict.fromkeys(recipe.source for recipe in lacking):
            alike = [recipe for recipe in lacking if recipe.source == source]
            fitted = self._fitted(alike)
            stems = variants.stems(fitted)
            tables, is_whole = self._described(list(dict.fromkeys(stems)))
            for recipe, variant, stem in zip(alike, fitted, stems, strict=True):
                vectors = self._finished(tables[stem], stem, variant)
                if is_whole:
                    with replacing(files[recipe]) as file:
                        np.save(file, vectors, allow_pickle=False)
                else:
                    fresh[recipe] = vectors
        return [fresh[r] if r in fresh else np.load(files[r], mmap_mode="r", allow_pickle=False) for r in recipes]

    def _key(self, recipe: Recipe) -> str:
        fit_paths = list(self.fit_paths) * recipe.needs_fit
        stamps = [current_stamp(path) for path in (*fit_paths, *(p for item in self.items for p in item.paths))]
        facts = [recipe.to_table() | {"name": ""}, self.items, fit_paths, stamps]
        return digest_of(json.dumps(facts).encode(), 16).hex()

    def _fitted(self, recipes: list[Recipe]) -> list[Recipe]:
        """Recipes of one source share a sample wherever each would have drawn the same."""
        neediest = {sample_size(r): r for r in sorted(recipes, key=lambda r: r.least_sample) if r.needs_fit}
        samples = {size: sample_for(r, self.fit_paths, workers=self.workers) for size, r in neediest.items()}
        return [r.fitted_to(samples[sample_size(r)]) if r.needs_fit else r for r in recipes]

    def _described(self, recipes: list[Recipe]) -> tuple[dict[Recipe, Floats], bool]:
        """The vectors, and whether every picture could be read. An item without any keeps zeros."""
        tables = [self._scratch(recipe.size) for recipe in recipes]

        def describe(number: int) -> list[str]:
            vectors, failures = vectors_of(self.items[number], recipes)
            for table, vector in zip(tables, vectors, strict=False):
                table[number] = vector
            return failures

        failures, pictures = [], sum(len(item.paths) for item in self.items)
        with ExitStack() as stack:
            stack.enter_context(threadpool_limits(1))
            threads = ThreadPoolExecutor(self.workers or usable_cores())
            stack.callback(threads.shutdown, cancel_futures=True)
            for done, found in enumerate(threads.map(describe, range(len(self.items))), start=1):
                self.progress(done, len(self.items))
                failures += found
        if 2 * len(failures) > pictures:
            raise DatasetError(f"{len(failures):,} of {pictures:,} pictures cannot be read, as {failures[0]}")
        for failure in failures:
            _log.warning(f"Taken as blank: {failure}")
        return dict(zip(recipes, tables, strict=True)), not failures

    def _finished(self, table: Floats, stem: Recipe, recipe: Recipe) -> Floats:
        panels = variants.panels(table, stem, recipe)
        if is_worth_compacting(len(table), recipe.size):
            return compacted(panels, len(table))
        if recipe == stem:
            return table
        vectors, start = self._scratch(recipe.size), 0
        for panel in panels:
            vectors[:, start : start + panel.shape[1]] = panel
            start += panel.shape[1]
        return vectors

    def _scratch(self, size: int) -> Floats:
        """Zeros in a file without a name, which goes when the array does."""
        needed, free = 4 * len(self.items) * size, shutil.disk_usage(self.folder).free
        if needed > free:
            raise GoldsearchError(
                f"the vectors need another {needed / 1e9:,.1f} GB in {self.folder}, which has {free / 1e9:,.1f} GB."
                " Name a folder on another disk with --cache, or evaluate fewer recipes at once"
            )
        with tempfile.TemporaryFile(dir=self.folder) as file:
            if hasattr(os, "posix_fallocate"):  # otherwise a full disk would be a SIGBUS later
                os.posix_fallocate(file.fileno(), 0, needed)
            return np.memmap(file, np.float32, "w+", shape=(len(self.items), size))
