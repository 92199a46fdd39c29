"""Twenty colour numbers for each patch, in units that weigh about as much as RootSIFT's.

One Gaussian sees only linear relations. Hue and spread are not linear in Y, Cr and Cb, so they let it tell a
picture with red and green things from one that is all brown.
"""

import numpy as np

from goldsearch.arrays import Floats, Pixels
from goldsearch.descriptors.grid import PATCH_CELLS, PatchGrid, dct_basis, dct_reorientation, gathered
from goldsearch.symmetry import Orientation, SignedPermutation

_CHANNELS = 3
_FREQUENCIES = 3
_HUES = 8
SIZE = _FREQUENCIES * _CHANNELS + _HUES + _CHANNELS

# Y's middle is no 8-bit value, so that no blank picture gives all zeros.
_MIDDLES = np.array([[127.5], [128], [128]], np.float32)
_GAINS = np.array([[2], [4], [4]], np.float32)
_HUE_ANGLES = np.linspace(0, 2 * np.pi, _HUES, endpoint=False, dtype=np.float32)
_HUE_AXES = np.stack([np.cos(_HUE_ANGLES), np.sin(_HUE_ANGLES)], axis=1)
_HUE_REACH = 0.7  # the cosine of the angle at which a hue stops responding
_HUE_GAIN = 30
_SPREAD_GAIN = 20
_CENTRAL_MEAN = np.isin(np.arange(PATCH_CELLS), (5, 6, 9, 10)).astype(np.float32) / 4
_CELL_WEIGHTS = np.vstack([dct_basis(_FREQUENCIES) / 2, _CENTRAL_MEAN])


def colour_features(cells: Pixels, grid: PatchGrid) -> list[Floats]:
    """20 rows of (patches,), from the (cells, 3) mean Y, Cr, Cb: level and slopes, central hue, and spread."""
    channels = (cells.T.astype(np.float32, order="C") - _MIDDLES) * _GAINS
    patches = gathered(channels, grid.patch_cells, axis=1)
    sums = _CELL_WEIGHTS @ patches
    level_and_slopes, central = sums[:, :_FREQUENCIES], sums[:, _FREQUENCIES]
    return [*level_and_slopes, _hues(central[1:]), _spread(patches, sums[:, 0] / 2)]


def _hues(chroma: Floats) -> Floats:
    """(8, patches), from (2, patches): how strongly the colour leans to each of 8 hues."""
    saturation = np.sqrt(np.square(chroma).sum(axis=0))
    leaning = np.maximum(_HUE_AXES @ chroma - _HUE_REACH * saturation, 0)
    return np.asarray(_HUE_GAIN * np.sqrt(leaning))


def _spread(patches: Floats, means: Floats) -> Floats:
    """(3, patches), from (3, 16, patches): the root of each channel's standard deviation over the cells."""
    # The values are small whole numbers, so this difference is exact.
    variance = np.einsum("ckn,ckn->cn", patches, patches) / PATCH_CELLS - np.square(means)
    return np.asarray(_SPREAD_GAIN * np.sqrt(np.sqrt(variance)))


def colour_reorientation(orientation: Orientation) -> SignedPermutation:
    level_and_slopes = SignedPermutation.identity(_CHANNELS).outer(dct_reorientation(_FREQUENCIES, orientation))
    return SignedPermutation.joined(level_and_slopes, SignedPermutation.identity(_HUES + _CHANNELS))
