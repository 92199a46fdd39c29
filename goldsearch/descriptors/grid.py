"""Where dense descriptors lie: patches of 4x4 cells, on one lattice of cells for each scale.

Patches overlap, so whatever can be computed for a cell is computed once, and patches only gather it.
"""

import math
from dataclasses import dataclass
from functools import cache, lru_cache

import cv2
import numpy as np

from goldsearch.arrays import Floats, Integers
from goldsearch.symmetry import Orientation, SignedPermutation

PATCH_SIDE = 4
PATCH_CELLS = PATCH_SIDE**2

_FREQUENCIES = sorted(np.ndindex(PATCH_SIDE, PATCH_SIDE), key=lambda pair: (sum(pair), max(pair)))
SYMMETRIC_FREQUENCY_COUNTS = tuple(
    count
    for count in range(1, PATCH_CELLS + 1)
    if all(pair[::-1] in _FREQUENCIES[:count] for pair in _FREQUENCIES[:count])
)
"""The counts of lowest frequencies that treat the two axes alike."""
_DOWN, _ACROSS = np.divmod(np.arange(PATCH_CELLS), PATCH_SIDE)


@dataclass(frozen=True)
class Lattice:
    """Cells, numbered row by row, and the patches on them, also row by row."""

    columns: int
    rows: int
    step: int
    """From one patch to the next."""
    spacing: int = 1
    """From one cell of a patch to the next. It is more than 1 where a cell is centred on every pixel."""
    margin: int = 0
    """Before the first patch."""

    def _starts(self, side: int) -> Integers:
        return np.arange(self.margin, side - (PATCH_SIDE - 1) * self.spacing, self.step)

    def thinned(self) -> tuple["Lattice", slice]:
        """The same patches without the rows and columns that none can use, and which rows and columns those leave."""
        stride = math.gcd(self.step, self.spacing)
        margin, first = divmod(self.margin, stride)
        columns, rows = (len(range(first, side, stride)) for side in (self.columns, self.rows))
        return Lattice(columns, rows, self.step // stride, self.spacing // stride, margin), slice(first, None, stride)

    def patch_cells(self) -> Integers:
        """(patches, 16): the cells of each patch, row by row."""
        top_row = self._starts(self.columns)[:, None] + (_DOWN * self.columns + _ACROSS) * self.spacing
        return np.reshape(self._starts(self.rows)[:, None] * self.columns + top_row.ravel(), (-1, PATCH_CELLS))

    def positions(self) -> Floats:
        """(patches, 2): x and y of the centres, from 0 to 1."""
        x, y = ((self._starts(side) + 1.5 * self.spacing + 0.5) / side for side in (self.columns, self.rows))
        centres = np.empty((len(y), len(x), 2), np.float32)
        centres[..., 0], centres[..., 1] = x, y[:, None]
        return centres.reshape(-1, 2)


def gathered(cells: Floats, patch_cells: Integers, *, axis: int = 0, out: Floats | None = None) -> Floats:
    """Replace the `axis` of the cells by the axes of `patch_cells`."""
    # No number wraps, but this mode is the fastest, and does not write to a copy of `out` first.
    return cells.take(patch_cells, axis, out, "wrap")


def transposed(matrix: Floats) -> Floats:
    """A contiguous copy, which OpenCV makes three times faster than NumPy."""
    return np.asarray(cv2.transpose(matrix), np.float32)


@dataclass(frozen=True)
class PatchGrid:
    """The patches of several lattices, whose cells are numbered through all lattices in turn."""

    patch_cells: Integers
    """(16, patches)"""
    positions: Floats

    def pool(self, cells: Floats, weights: Floats) -> Floats:
        """Weighted sums over each patch: (cells, channels) and (sums, 16) give (sums, patches, channels)."""
        patches = gathered(cells, self.patch_cells).reshape(PATCH_CELLS, -1)
        return (weights @ patches).reshape(len(weights), -1, cells.shape[1])


def lattice_side(cells: float, step: int) -> int:
    """The nearest number of cells that patches `step` cells apart cover exactly, so that mirroring keeps the grid."""
    return PATCH_SIDE + max(0, round((cells - PATCH_SIDE) / step)) * step


@lru_cache(maxsize=32)
def patch_grid(shapes: tuple[tuple[int, int], ...], step: int) -> PatchGrid:
    """Patches every `step` cells, on lattices given as (columns, rows)."""
    lattices = [Lattice(columns, rows, step) for columns, rows in shapes]
    firsts = np.cumsum([0, *(columns * rows for columns, rows in shapes[:-1])])
    cells = np.concatenate([first + lattice.patch_cells() for first, lattice in zip(firsts, lattices, strict=True)])
    return PatchGrid(np.ascontiguousarray(cells.T), np.concatenate([lattice.positions() for lattice in lattices]))


@cache
def dct_basis(count: int) -> Floats:
    """(count, 16): the lowest orthonormal 2-D cosine frequencies of a patch's cells. The first is constant."""
    waves = np.cos(np.pi / PATCH_SIDE * np.outer(np.arange(PATCH_SIDE), np.arange(PATCH_SIDE) + 0.5))
    waves /= np.linalg.norm(waves, axis=1, keepdims=True)
    return np.array([np.outer(waves[down], waves[across]).ravel() for down, across in _FREQUENCIES[:count]], np.float32)


def dct_reorientation(count: int, orientation: Orientation) -> SignedPermutation:
    """Transposing swaps the axes' frequencies; reversing an axis negates its odd ones."""
    sources = [pair[::-1] if orientation.transpose else pair for pair in _FREQUENCIES[:count]]
    signs = [(-1) ** (down * orientation.flip + across * orientation.mirror) for down, across in sources]
    return SignedPermutation(np.array([_FREQUENCIES.index(pair) for pair in sources]), np.array(signs, np.float32))
