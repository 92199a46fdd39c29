"""The space in which a collection is ranked: centred, with its strongest principal directions damped.

Directions that vary most across a collection say least about any one picture. Each of the 32 strongest is
scaled by (eigenvalue / 33rd eigenvalue) ** -damping, and the rest of the vector stays as it is.
Full whitening would find the same scene a little better, and the same kind of thing far worse.
"""

import io
import math
import mmap
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import BinaryIO, Self

import numpy as np
from numpy.typing import NDArray

from goldsearch.arrays import Floats
from goldsearch.encoders.normalise import l2_normalised
from goldsearch.recipes import DAMPING

_MOST_COMPONENTS = 256
_MOST_MATRIX_NUMBERS = 8_000_000
_MOST_SAMPLE_ROWS = 4096
_MOST_SAMPLE_NUMBERS = 100_000_000
_MOST_DAMPED = 32
# In a burst of near-identical shots, weak directions are noise; strong ones must not be damped down to them.
_LEAST_REFERENCE_VARIANCE = 1e-3
# Pulls the mean of a tiny collection towards zero, so that its pictures are not all opposite to each other.
_MEAN_PRIOR = 2


@dataclass(frozen=True)
class Pca:
    mean: Floats
    """(size,)"""
    codes: NDArray[np.int8]
    """(components, size): the principal directions, strongest first, each scaled to fill 8 bits."""
    scales: Floats
    """(damped,): the factors for the strongest directions."""

    @cached_property
    def components(self) -> Floats:
        directions = self.codes.astype(np.float32)
        directions /= np.maximum(np.sqrt(np.vecdot(directions, directions)), 1)[:, None]
        # Rounding left them only nearly orthogonal, and `similarities` needs the damped ones to be exactly so.
        damped = directions[: len(self.scales)]
        damped[:] = np.linalg.inv(np.linalg.cholesky(damped @ damped.T)) @ damped
        return directions

    @cached_property
    def _projected_mean(self) -> Floats:
        return self.components @ self.mean

    @property
    def _damped(self) -> Floats:
        return self.components[: len(self.scales)]

    def _damp(self, centred: Floats) -> Floats:
        return centred - ((centred @ self._damped.T) * (1 - self.scales)) @ self._damped

    def whitened(self, vectors: Floats) -> Floats:
        """Vectors in the ranking space, with length 1."""
        return l2_normalised(self._damp(vectors - self.mean))

    def project(self, vectors: Floats) -> Floats:
        """(count, components): what `compress(whitened(vectors))` gives, in one product."""
        short = vectors @ self.components.T - self._projected_mean
        short[:, : len(self.scales)] *= self.scales
        return l2_normalised(short)

    def compress(self, whitened: Floats) -> Floats:
        return l2_normalised(np.ascontiguousarray((self.components @ whitened.T).T))

    def similarities(self, whitened_queries: Floats) -> Callable[[Floats], Floats]:
        """A function from (count, size) stored vectors, which it overwrites, to (count, queries) cosines.

        Damping is symmetric, so it is applied to the few queries a second time and never to the many rows.
        """
        probes = np.concatenate([self._damp(whitened_queries), self._damped])

        def score(vectors: Floats) -> Floats:
            vectors -= self.mean
            products, strongest = np.split(vectors @ probes.T, [len(whitened_queries)], axis=1)
            squared_lengths = np.vecdot(vectors, vectors) - np.square(strongest) @ (1 - np.square(self.scales))
            return np.asarray(products / np.sqrt(np.maximum(squared_lengths, 1e-12))[:, None])

        return score

    def write(self, file: BinaryIO) -> None:
        for array in (self.mean, self.codes, self.scales):
            np.save(file, array, allow_pickle=False)

    @classmethod
    def unpack(cls, data: mmap.mmap) -> Self:
        stream = io.BytesIO(data)
        return cls(*(np.load(stream, allow_pickle=False) for _ in range(3)))


def sample_rows(size: int) -> int:
    """The most vectors of this size that a fit reads."""
    return min(_MOST_SAMPLE_ROWS, _MOST_SAMPLE_NUMBERS // size)


def fit_pca(
    blocks: Callable[[], Iterable[Floats]], count: int, size: int, *, population: int, damping: float = DAMPING
) -> Pca:
    """Fit on `count` vectors of a `population`, in random order, which each call of `blocks` streams again.

    Subspace iteration (Halko, Martinsson and Tropp, 2011), started from the sample's own first vectors.
    """
    damped = min(_MOST_DAMPED, count // 8)
    # A small collection is mostly rescored anyway, so it gets by with few components and a small file.
    kept = min(max(2 * math.isqrt(population), 1), _MOST_COMPONENTS, size, max(_MOST_MATRIX_NUMBERS // size, 1))
    total, directions = np.zeros(size, np.float32), np.empty((0, size), np.float32)
    for block in blocks():
        total += block.sum(axis=0)
        if lacking := max(kept, 2 * min(damped, kept)) - len(directions):
            directions = np.concatenate([directions, block[:lacking]])
    mean = total / np.float32(max(count, 1))
    directions -= mean
    # The first pass only has to point the right way, and a part of the sample is enough for that.
    for rows in (4 * len(directions), count):
        directions, energies = _refined(directions, _centred(blocks(), mean, rows))
    variances = np.append(energies / max(count, 1), 0)
    damped = min(damped, kept, len(energies))
    ratios = variances[:damped] / max(variances[damped], _LEAST_REFERENCE_VARIANCE)
    scales = (np.maximum(ratios, 1) ** -damping).astype(np.float32)
    if not len(directions):  # the vectors are all the same
        directions = np.ones((1, size), np.float32)
    codes = np.rint(directions[:kept] * (127 / np.abs(directions[:kept]).max(axis=1, keepdims=True)))
    return Pca(total / np.float32(count + _MEAN_PRIOR), codes.astype(np.int8), scales)


def _centred(blocks: Iterable[Floats], mean: Floats, rows: int) -> Iterator[Floats]:
    """Blocks less the mean, until at least `rows` rows have been given."""
    for block in blocks:
        yield block - mean
        if (rows := rows - len(block)) <= 0:
            return


def _refined(directions: Floats, centred_blocks: Iterable[Floats]) -> tuple[Floats, Floats]:
    """One pass over the data X: the singular directions and energies of Q'X, where Q spans X times `directions`."""
    gram = np.zeros((len(directions), len(directions)))
    images = np.zeros_like(directions)
    for block in centred_blocks:
        coordinates = block @ directions.T
        gram += coordinates.T.astype(np.float64) @ coordinates
        images += coordinates.T @ block
    sketch = _whitening(gram)[0] @ images
    whitening, energies = _whitening((sketch @ sketch.T).astype(np.float64))
    return whitening @ sketch, energies


def _whitening(gram: NDArray[np.float64]) -> tuple[Floats, Floats]:
    """The matrix that makes rows with this Gram matrix orthonormal, and its eigenvalues, strongest first."""
    values, vectors = np.linalg.eigh(gram)
    sound = np.flatnonzero(values > max(1e-5 * values.max(initial=0), 1e-10))[::-1]
    return (vectors[:, sound] / np.sqrt(values[sound])).T.astype(np.float32), values[sound].astype(np.float32)
