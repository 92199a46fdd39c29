"""The default descriptor source: dense RootSIFT at several scales, with colour."""

import math
from dataclasses import dataclass
from typing import ClassVar

import cv2
import numpy as np

from goldsearch.arrays import Pixels
from goldsearch.descriptors import colour, root_sift, sift
from goldsearch.descriptors.grid import SYMMETRIC_FREQUENCY_COUNTS, lattice_side, patch_grid, transposed
from goldsearch.descriptors.local import LocalDescriptors
from goldsearch.descriptors.resize import at_sizes
from goldsearch.parameters import require, require_within
from goldsearch.symmetry import Orientation, SignedPermutation

_WIDEST_ASPECT = 32


@dataclass(frozen=True)
class DenseRootSift:
    kind: ClassVar[str] = "dense-rootsift"

    pixels: int = 256 * 192
    """Every picture is scaled to about this many pixels, so a panorama keeps its height."""
    bin_sizes: tuple[int, ...] = (4, 6, 8, 12)
    """The side of a cell at each scale, in those pixels. A patch is 4x4 cells."""
    step: int = 2
    """Cells from one patch to the next."""
    frequencies: int = 6
    """How many of the 16 cosine frequencies of the cells are kept, each for 8 directions."""
    colour: bool = True

    def __post_init__(self) -> None:
        require_within(self, "pixels", 16 * 16, 1024 * 768)
        require_within(self, "bin_sizes", 4, 64)
        require_within(self, "step", 1, 4)
        counts = SYMMETRIC_FREQUENCY_COUNTS
        require(self.frequencies in counts, "frequencies", f"one of {', '.join(map(str, counts))}")

    @property
    def size(self) -> int:
        return self.frequencies * sift.DIRECTIONS + self.colour * colour.SIZE

    def working_size(self, width: int, height: int) -> tuple[int, int]:
        aspect = min(max(width / height, 1 / _WIDEST_ASPECT), _WIDEST_ASPECT)
        return round(math.sqrt(self.pixels * aspect)), round(math.sqrt(self.pixels / aspect))

    def extract(self, pixels: Pixels) -> LocalDescriptors:
        width, height = self.working_size(pixels.shape[1], pixels.shape[0])
        lattices = tuple(
            (lattice_side(width / size, self.step), lattice_side(height / size, self.step)) for size in self.bin_sizes
        )
        grid = patch_grid(lattices, self.step)
        grey = np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.uint8)
        scales = at_sizes(
            grey, [(columns * root_sift.CELL_PIXELS, rows * root_sift.CELL_PIXELS) for columns, rows in lattices]
        )
        rows = list(root_sift.root_sift(root_sift.cell_histograms(scales), grid, self.frequencies))
        if self.colour:
            rows += colour.colour_features(_cell_colours(pixels, lattices), grid)
        return LocalDescriptors(transposed(np.concatenate(rows)), grid.positions)

    def reorientation(self, orientation: Orientation) -> SignedPermutation:
        shape = root_sift.sift_reorientation(self.frequencies, orientation)
        return SignedPermutation.joined(shape, colour.colour_reorientation(orientation)) if self.colour else shape


def _cell_colours(pixels: Pixels, lattices: tuple[tuple[int, int], ...]) -> Pixels:
    """(cells, 3): mean Y, Cr and Cb."""
    cells = np.concatenate([scale.reshape(1, -1, 3) for scale in at_sizes(pixels, lattices)], axis=1)
    return np.asarray(cv2.cvtColor(cells, cv2.COLOR_RGB2YCrCb)[0])
