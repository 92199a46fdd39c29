"""Choose the few pairs that are worth comparing, without opening a picture."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from goldsearch.arrays import Floats, Integers, Pixels
from goldsearch.duplicates.sketch import ALIKE_AT_A_GLANCE, GLANCE_SIDE, glances_of
from goldsearch.search.pca import Pca, fit_pca, sample_rows
from goldsearch.search.shortlist import Neighbourhood
from goldsearch.store.store import Store

MOST_NEIGHBOURS = 24
_MOST_AT_A_GLANCE = 4
_TURN_PENALTY = 0.05
_MOST_FITTED = 2048


class Impression(NamedTuple):
    """What finds a picture where its stored vector would not."""

    glance: Pixels
    """Blind to colour, which a recipe may weigh heavily."""
    inner: Floats | None
    """The vector of its frame alone, if it has a border or lies on a page. Those can outweigh the picture."""


class Probe(NamedTuple):
    """What a new picture looks for."""

    views: Floats
    """(views, orientations, components)"""
    glance: Pixels


def pca_of(store: Store, rows: Integers) -> Pca:
    """Of rows in the order of their digests, which is random. The index's own PCA depends on its history."""
    size = store.recipe.size
    sample = rows[: min(_MOST_FITTED, sample_rows(size))]
    return fit_pca(
        lambda: (vectors for _, vectors in store.vector_blocks(sample)), len(sample), size, population=len(rows)
    )


class Neighbours:
    """Contents are numbered by digest. Rows follow the order in which workers finished, which no result may."""

    def __init__(self, store: Store, rows: Mapping[bytes, int]) -> None:
        self._digests = sorted(rows)
        self._numbers = {digest: number for number, digest in enumerate(self._digests)}
        ordered = np.array([rows[digest] for digest in self._digests], np.int64)
        numbers = {row: number for number, row in enumerate(ordered.tolist())}
        self.pca = pca_of(store, ordered)

        def blocks(some: Integers) -> Iterator[tuple[Integers, Floats]]:
            for found, vectors in store.vector_blocks(some):
                yield np.array([numbers[row] for row in found.tolist()], np.int64), self.pca.project(vectors)

        sample, rest = np.split(ordered, [Neighbourhood.sample_size(len(ordered))])
        sampled = list(blocks(sample))
        self._by_vector = Neighbourhood(np.concatenate([short for _, short in sampled]), len(ordered))
        for block in chain(sampled, blocks(rest)):
            self._by_vector.add(*block)
        self._glances: dict[int, Pixels] = {}

    def add(self, digest: bytes, impression: Impression) -> None:
        """All impressions are added before the first search."""
        self._glances[self._numbers[digest]] = impression.glance
        if impression.inner is not None:
            self._by_vector.add(np.array([self._numbers[digest]], np.int64), self.pca.project(impression.inner[None]))

    @cached_property
    def _by_glance(self) -> Neighbourhood:
        units = np.zeros((max(1, len(self._glances)), GLANCE_SIDE**2), np.float32)
        for unit, glance in zip(units, self._glances.values(), strict=False):
            unit[:] = glances_of(glance)[0]
        sample = np.random.default_rng(0).permutation(len(units))[: Neighbourhood.sample_size(len(units))]
        index = Neighbourhood(units[sample], len(units))
        index.add(np.fromiter(self._glances, np.int64), units[: len(self._glances)])
        return index

    def by_vector(self, probes: Sequence[Probe]) -> Iterator[list[bytes]]:
        """For each probe, the nearest contents, best first."""
        return self._nearest(self._by_vector, [probe.views for probe in probes], MOST_NEIGHBOURS + 1, -np.inf)

    def by_glance(self, probes: Sequence[Probe]) -> Iterator[list[bytes]]:
        glances = [glances_of(probe.glance)[None] for probe in probes]
        return self._nearest(self._by_glance, glances, _MOST_AT_A_GLANCE, ALIKE_AT_A_GLANCE - _TURN_PENALTY)

    def _nearest(
        self, index: Neighbourhood, views: Sequence[Floats], count: int, least: float
    ) -> Iterator[list[bytes]]:
        queries = np.concatenate(views, dtype=np.float32)
        rows, scores = (part.reshape(*queries.shape[:2], -1) for part in index.nearest(np.concatenate(queries), count))
        scores[:, 1:] -= _TURN_PENALTY
        ends = np.cumsum([len(each) for each in views])[:-1]
        for found, merits in zip(np.split(rows, ends), np.split(scores, ends), strict=True):
            is_near = (found >= 0) & (merits >= least)
            best_first = found[is_near][np.argsort(-merits[is_near], kind="stable")].tolist()
            yield [self._digests[number] for number in list(dict.fromkeys(best_first))[:count]]
