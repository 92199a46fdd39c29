"""Dense SIFT as VLFeat's `vl_phow` computes it (Vedaldi and Fulkerson, 2008), with float descriptors of length 1.

For each bin size: smooth, split each gradient between two of 8 directions, sum under a tent round each cell,
weight the 4x4 cells by the flat window, scale to length 1, clip at 0.2, and scale again.
"""

import math
from dataclasses import dataclass
from functools import cache
from typing import ClassVar

import cv2
import numpy as np
from numpy.typing import NDArray

from goldsearch.arrays import Floats, Pixels
from goldsearch.descriptors import sift
from goldsearch.descriptors.grid import PATCH_CELLS, PATCH_SIDE, Lattice, gathered, transposed
from goldsearch.descriptors.local import LocalDescriptors
from goldsearch.descriptors.resize import shrunk, size_within
from goldsearch.descriptors.sift import DIRECTIONS
from goldsearch.parameters import require, require_one_of, require_within
from goldsearch.symmetry import Orientation

SIZE = PATCH_CELLS * DIRECTIONS
_MAGNIFICATION = 6
_WINDOW_CELLS = 1.5
_LEAST_LENGTH = 1e-7
_MOST_NUMBERS = 500_000_000
_BAND_PATCHES = 1000  # described at a time, so that they stay in the cache
_ONES = np.ones(SIZE, np.float32)
_LUMA = np.array([0.2989, 0.587, 0.114])
_INTENSITY = np.array([0.3, 0.59, 0.11])
# A little intensity in the opponent channels gives grey regions a direction.
_OPPONENTS = np.array([[1, -1, 0], [1, 1, -2]]) / np.sqrt([[2], [6]]) + 0.01 * _INTENSITY
COLOUR_SPACES = {"grey": _LUMA[None], "rgb": np.eye(3), "opponent": np.vstack([_INTENSITY, _OPPONENTS])}


@dataclass(frozen=True)
class Phow:
    kind: ClassVar[str] = "phow"

    pixels: int = 640 * 480
    """Larger pictures are scaled down to about this many pixels."""
    bin_sizes: tuple[int, ...] = (4, 6, 8, 10)
    step: int = 3
    """Pixels from one patch to the next."""
    colour_space: str = "grey"
    contrast: float = 0.005
    """Descriptors of patches with a weaker mean gradient are zero. White is 1."""

    def __post_init__(self) -> None:
        require_within(self, "pixels", 16 * 16, 4096 * 4096)
        require_within(self, "bin_sizes", 2, 64)
        require_within(self, "step", 1, 64)
        require_one_of(self, "colour_space", COLOUR_SPACES)
        require_within(self, "contrast", 0, 1)
        numbers = self.pixels // self.step**2 * len(self.bin_sizes) * self.size
        require(numbers <= _MOST_NUMBERS, "step", f"larger: one picture's descriptors would take {numbers * 4:,} bytes")

    @property
    def size(self) -> int:
        return SIZE * len(COLOUR_SPACES[self.colour_space])

    def working_size(self, width: int, height: int) -> tuple[int, int]:
        return size_within(width, height, self.pixels)

    def channels(self, pixels: Pixels) -> Floats:
        """(channels, height, width), from 0 to 1. A picture too small for the largest patch is stretched to hold it."""
        pixels = shrunk(pixels, self.pixels, least_side=PATCH_SIDE * max(self.bin_sizes))
        mix = (COLOUR_SPACES[self.colour_space] / 255).astype(np.float32)
        return np.asarray(mix @ pixels.reshape(-1, 3).T.astype(np.float32)).reshape(-1, *pixels.shape[:2])

    def extract(self, pixels: Pixels) -> LocalDescriptors:
        channels = self.channels(pixels)
        height, width = channels.shape[1:]
        # The margins give all scales the same patch centres.
        lattices = [
            Lattice(width, height, self.step, size, 3 * (max(self.bin_sizes) - size) // 2) for size in self.bin_sizes
        ]
        positions = [lattice.positions() for lattice in lattices]
        bounds = np.cumsum([len(centres) for centres in positions])
        values, is_zero = np.empty((len(channels), bounds[-1], SIZE), np.float32), []
        for lattice, scale in zip(lattices, np.split(values, bounds[:-1], axis=1), strict=True):
            is_zero += self._describe(channels, lattice, scale)
        joined = values.swapaxes(0, 1).reshape(bounds[-1], -1)
        return LocalDescriptors(joined, np.concatenate(positions), is_zero=np.concatenate(is_zero))

    def _describe(self, channels: Floats, lattice: Lattice, values: Floats) -> list[NDArray[np.bool_]]:
        """Fill (channels, patches, 128) `values` for one scale. Return which lack contrast, band by band."""
        bin_size, (thinned, kept) = lattice.spacing, lattice.thinned()
        pooled = (sift.tent_means(_direction_planes(channel, bin_size), bin_size, kept) for channel in channels)
        histograms, cells, is_flat = [means.reshape(-1, DIRECTIONS) for means in pooled], thinned.patch_cells(), []
        unit = 2 / bin_size**2  # VLFeat sums half differences, where these are means of whole ones
        least_mass = unit * self.contrast * (3 * bin_size + 1) ** 2
        for start in range(0, len(cells), _BAND_PATCHES):
            band = values[:, start : start + _BAND_PATCHES]
            for source, patches in zip(histograms, band, strict=True):
                gathered(source, cells[start : start + _BAND_PATCHES], out=patches.reshape(-1, PATCH_CELLS, DIRECTIONS))
                patches *= _flat_window(bin_size)[: len(patches)]
            masses = (band if self.colour_space == "rgb" else band[:1]) @ _ONES
            is_flat.append(masses.sum(axis=0) < least_mass * len(masses))
            sift.clip_normalise(band, ~is_flat[-1], unit * _LEAST_LENGTH)
        return is_flat

    def reorientation(self, orientation: Orientation) -> None:
        """The grid starts from the top left corner, so a mirrored picture has other patches."""


def _smoothed(channel: Floats, bin_size: int) -> Floats:
    sigma = bin_size / _MAGNIFICATION
    taps = 2 * math.ceil(3 * sigma) + 1
    return np.asarray(cv2.GaussianBlur(channel, (taps, taps), sigma, borderType=cv2.BORDER_REPLICATE))


def _direction_planes(channel: Floats, bin_size: int) -> Floats:
    """(height, width, 8): twice each gradient's length, split by angle between its two nearest directions."""
    padded = cv2.copyMakeBorder(_smoothed(channel, bin_size), 1, 1, 1, 1, cv2.BORDER_REFLECT_101)
    for lines in (padded, padded.T):  # continuing the slope gives the border one-sided differences
        lines[0], lines[-1] = 2 * lines[1] - lines[0], 2 * lines[-2] - lines[-1]
    towards = sift.gradients(padded)
    sift.stretch_to_squares(towards)
    planes = transposed(sift.direction_planes(towards).reshape(DIRECTIONS, -1))
    return planes.reshape(len(channel), -1, DIRECTIONS)[:, 1:-1]


@cache
def _flat_window(bin_size: int) -> Floats:
    """(patches of a band, 128): in place of SIFT's Gaussian window, its mean over each cell."""
    offsets = np.arange(1 - bin_size, bin_size) / bin_size + np.arange(PATCH_SIDE)[:, None] - 1.5
    means = np.exp(-0.5 * (offsets / _WINDOW_CELLS) ** 2).mean(axis=1)
    return np.tile(np.outer(means, means).repeat(DIRECTIONS).astype(np.float32), (_BAND_PATCHES, 1))
