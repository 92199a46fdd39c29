"""Dense SIFT in 8 bits, square-rooted (RootSIFT: Arandjelović and Zisserman, 2012).

Of a descriptor's histograms h, RootSIFT is sqrt(h / sum(h)). So each cell's roots serve all patches that share it.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from goldsearch.arrays import Floats, Pixels
from goldsearch.descriptors import sift
from goldsearch.descriptors.grid import PATCH_CELLS, PatchGrid, dct_basis, dct_reorientation, gathered, transposed
from goldsearch.descriptors.sift import DIRECTIONS
from goldsearch.symmetry import Orientation, SignedPermutation

CELL_PIXELS = 4
LENGTH = 512
"""The length of a full descriptor of a patch with contrast."""

# The gain keeps weak gradients from being rounded away, and clips strong ones, as SIFT does.
_GAIN_DOUBLINGS = 2
_DIRECTION_SCALES = np.array([[1], [np.sqrt(2)]] * (DIRECTIONS // 2), np.float32) / 2**_GAIN_DOUBLINGS
# Added to each cell's sum, in grey levels, so that the noise of a flat patch is not stretched to full length.
_CONTRAST_FLOOR = 1.0


def cell_histograms(scales: Sequence[Pixels]) -> Floats:
    """(8, cells): mean gradient in each direction round each cell of 4x4 pixels, through all grey pictures in turn."""
    histograms = np.concatenate([_cell_levels(grey) for grey in scales], axis=1, dtype=np.float32)
    histograms *= _DIRECTION_SCALES
    return histograms


def _cell_levels(grey: Pixels) -> Pixels:
    rows, columns = grey.shape[0] // CELL_PIXELS, grey.shape[1] // CELL_PIXELS
    # The margin lets the planes be filtered as one tall image without bleeding into each other.
    padded = cv2.copyMakeBorder(grey, 3, 3, 4, 4, cv2.BORDER_REFLECT)
    towards = sift.gradients(cv2.GaussianBlur(padded, (3, 3), 0))
    stacked = towards.reshape(1, -1)
    for _ in range(_GAIN_DOUBLINGS):
        cv2.add(stacked, stacked, stacked)
    # Between two halvings, a tent of half the size does for a quarter of the work.
    halved = cv2.resize(sift.direction_planes(towards).reshape(-1, padded.shape[1]), None, None, 0.5, 0.5)
    tents = sift.tent_means(halved, CELL_PIXELS // 2)
    cells = np.empty((DIRECTIONS, (rows + 1) * columns), np.uint8)
    cv2.resize(tents[1:-1, 2:-2], None, cells.reshape(-1, columns)[:-1], 0.5, 0.5)
    return cells[:, :-columns]


def root_sift(histograms: Floats, grid: PatchGrid, frequencies: int) -> Floats:
    """(frequencies, 8, patches), from (8, cells): RootSIFT in the lowest cosine frequencies of its cells.

    With all 16 frequencies it is the full descriptor in another orthonormal basis.
    """
    spectrum = grid.pool(transposed(np.sqrt(histograms)), dct_basis(frequencies))
    totals = gathered(histograms.sum(axis=0), grid.patch_cells).sum(axis=0) + PATCH_CELLS * _CONTRAST_FLOOR
    by_direction = transposed(spectrum.reshape(-1, DIRECTIONS)).reshape(DIRECTIONS, frequencies, -1)
    by_direction *= LENGTH / np.sqrt(totals)
    return by_direction.swapaxes(0, 1)


def sift_reorientation(frequencies: int, orientation: Orientation) -> SignedPermutation:
    directions = np.arange(DIRECTIONS)
    # Each step reflects the compass, and is undone here in reverse order.
    for applied, axis in ((orientation.transpose, 2), (orientation.flip, 0), (orientation.mirror, 4)):
        if applied:
            directions = (axis - directions) % DIRECTIONS
    return dct_reorientation(frequencies, orientation).outer(SignedPermutation.unsigned(directions))
