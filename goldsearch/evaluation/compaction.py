"""Fewer numbers with the same inner products: n vectors span at most n dimensions, however long they are."""

from collections.abc import Iterable

import numpy as np

from goldsearch.arrays import Floats

_MOST_VECTORS = 12_000
_JITTER = 1e-5  # lets identical pictures pass the Cholesky factorisation


def is_worth_compacting(count: int, size: int) -> bool:
    return size > 2 * count and count <= _MOST_VECTORS


def compacted(panels: Iterable[Floats], count: int) -> Floats:
    """(count, count), from the vectors' columns in panels of (count, any). Zeros stay zeros."""
    gram, along, is_zero = np.zeros((count, count)), np.zeros(count), np.ones(count, bool)
    for panel in panels:
        is_zero &= ~panel.any(axis=1)
        # Rounding errors then scale with the differences between the vectors, not with what they have in common.
        mean = panel.mean(axis=0)
        centred = panel - mean
        along += (centred @ mean).astype(np.float64) + float(mean @ mean) / 2
        gram += centred @ centred.T
    gram += along
    gram += along[:, None]
    gram.flat[:: count + 1] += _JITTER * gram.diagonal().max() + 1e-30
    coordinates = np.linalg.cholesky(gram).astype(np.float32)
    coordinates[is_zero] = 0
    return coordinates
