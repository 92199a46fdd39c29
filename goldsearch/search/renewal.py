"""Keep the PCA and the shortlist level with the store, by folding changes in or by fitting them afresh."""

import logging
from collections.abc import Iterator
from functools import partial

import numpy as np

from goldsearch.arrays import Integers
from goldsearch.search.derived import Derived, basis_of, load, save, saved_segment
from goldsearch.search.manifest import Manifest
from goldsearch.search.pca import Pca, fit_pca, sample_rows
from goldsearch.search.tiers import LARGEST_SEGMENT, Block, Keep, Shortlist
from goldsearch.store.store import Store

QUICK_ROWS = 16_384
"""A search may spend the time to go over this many rows again. Anything longer is left to a writer."""
_log = logging.getLogger(__name__)


def for_search(store: Store, derived: Derived | None = None) -> Derived:
    """`derived` or the saved files if few changes are pending; otherwise a quick renewal, not yet saved."""
    return _caught_up(store, derived, lambda segment: segment, QUICK_ROWS)


def renew(store: Store, derived: Derived | None = None, *, refit: bool = False) -> Derived:
    """Do all that is due, and save it. The caller holds the run lock."""
    keep = partial(saved_segment, store)
    if not refit:
        # Changes are folded in even ahead of a long refit, so that the searches meanwhile need not each do it.
        derived = save(store, _caught_up(store, derived, keep, LARGEST_SEGMENT))
        if not derived.manifest.needs_refit:
            return derived
    return save(store, _refitted(store, keep))


def _caught_up(store: Store, derived: Derived | None, keep: Keep, most_merged: int) -> Derived:
    with store.reading() as snapshot:
        change, pending = snapshot.last_change, derived.pending(snapshot) if derived else None
    if derived is None or pending is None:
        derived = load(store)
        return _caught_up(store, derived, keep, most_merged) if derived else _refitted(store, keep)
    old = derived.manifest
    if not old.is_due(pending):
        return derived
    rows, is_small = old.rows + len(pending.added) - len(pending.removed), old.rows <= QUICK_ROWS
    manifest = old._replace(shortlist="", change=change, rows=rows, turnover=old.turnover + pending.size)
    if is_small and manifest.needs_refit:
        return _refitted(store, keep)
    added, removed = (np.sort(np.fromiter(rows, np.int64)) for rows in pending)
    projection = _Projection(store, derived.pca, added)
    shortlist = derived.shortlist.changed(projection, len(added), removed, keep, most=most_merged)
    manifest = manifest._replace(drift=old.drift + projection.drift)
    if is_small and manifest.needs_refit:
        return _refitted(store, keep)
    return Derived(derived.pca, shortlist, manifest, derived.basis)


def _refitted(store: Store, keep: Keep) -> Derived:
    with store.reading() as snapshot:
        basis, change, size = basis_of(snapshot), snapshot.last_change, snapshot.vector_size
        rows = snapshot.live_rows()
        sample = np.random.default_rng(0).permutation(snapshot.by_digest(rows))[: sample_rows(size)]
    if len(rows) > 4 * QUICK_ROWS:
        _log.warning("Fitting the search index to %s vectors.", f"{len(rows):,}")
    pca = fit_pca(
        lambda: (vectors for _, vectors in store.vector_blocks(sample)),
        len(sample),
        size,
        population=len(rows),
        damping=store.recipe.damping,
    )
    shortlist = Shortlist().changed(_Projection(store, pca, rows), len(rows), rows[:0], keep, most=0)
    return Derived(pca, shortlist, Manifest("", "", change, len(rows), fitted=len(rows)), basis)


class _Projection:
    """Streams rows with their compressed vectors."""

    def __init__(self, store: Store, pca: Pca, rows: Integers) -> None:
        self._store, self._pca, self._rows = store, pca, rows
        self._total = np.zeros_like(pca.mean)

    def __iter__(self) -> Iterator[Block]:
        for rows, vectors in self._store.vector_blocks(self._rows):
            self._total += vectors.sum(axis=0) - len(vectors) * self._pca.mean
            yield rows, self._pca.project(vectors)

    @property
    def drift(self) -> float:
        """The length of the sum of their differences from the mean."""
        return float(np.linalg.norm(self._total))
