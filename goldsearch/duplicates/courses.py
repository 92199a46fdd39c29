"""A short signature of how a video changes over time. Other colours shift all its vectors together, and leave that."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from goldsearch.arrays import Floats
from goldsearch.encoders.normalise import l2_normalised
from goldsearch.search.timelines import Timeline
from goldsearch.symmetry import SignedPermutation

_MOMENTS, _FREQUENCIES, _BUCKETS = 64, 4, 256
SIZE = _FREQUENCIES * _BUCKETS
_PHASES = (np.arange(_MOMENTS) + 0.5) / _MOMENTS
_WAVES = np.cos(np.pi * np.outer(np.arange(1, _FREQUENCIES + 1), _PHASES)).astype(np.float32)


def courses_of(line: Timeline, changes: Sequence[SignedPermutation]) -> Floats:
    """(1 + changes, SIZE), of length 1: the slowest cosine frequencies but the constant, as it is and turned."""
    spectrum = _WAVES @ line.vectors[line.at(_PHASES * line.duration)]
    turned = np.stack([spectrum, *(change.apply(spectrum) for change in changes)])
    # A count sketch (Charikar, Chen and Farach-Colton, 2002) keeps inner products, and needs no matrix.
    signed = np.pad(turned * _signs(turned.shape[2]), ((0, 0), (0, 0), (0, -turned.shape[2] % _BUCKETS)))
    return l2_normalised(signed.reshape(len(turned), _FREQUENCIES, -1, _BUCKETS).sum(axis=2).reshape(-1, SIZE))


@cache
def _signs(size: int) -> Floats:
    return np.random.default_rng(0).choice(np.array([-1, 1], np.float32), size)
