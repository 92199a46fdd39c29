"""The stages of dense SIFT (Lowe, 2004), in the order applied, for 8-bit and for float pictures.

    gradients -> direction planes -> tents round cells -> patches of 4x4 cells (in `grid`) -> normalisation

A descriptor is 4x4 histograms of 8 gradient directions. The sources in `dense` and `phow` choose the smoothing,
the lattices and the normalisation.
"""

from functools import cache
from typing import Any, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from goldsearch.arrays import Floats

DIRECTIONS = 8
_CLIP = 0.2

Planes: TypeAlias = NDArray[Any]
"""uint8, in which arithmetic saturates, or float32."""


def gradients(padded: Planes) -> Planes:
    """(4, height - 2, width): how much brighter the picture gets towards east, south, west and north.

    All rows are taken as one long row, so the first and last columns mean nothing.
    """
    width, flat = padded.shape[1], padded.reshape(1, -1)
    count = flat.size - 2 * width
    neighbours = [flat[:, start : start + count] for start in (width + 1, 2 * width, width - 1, 0)]
    towards = np.empty((4, 1, count), padded.dtype)
    for axis in range(4):
        cv2.subtract(neighbours[axis], neighbours[axis - 2], towards[axis])
    return towards.reshape(4, -1, width)


def stretch_to_squares(towards: Floats) -> None:
    """Map each circle of float gradients to a square, evenly by angle, in place.

    The larger component becomes the length, so that `direction_planes` splits the length in proportion to the angle.
    """
    east, south = towards[:2].reshape(2, 1, -1)
    lengths, eighths = (np.asarray(plane, np.float32) for plane in cv2.cartToPolar(east, south))
    eighths -= np.pi
    np.abs(eighths, out=eighths)
    eighths *= 4 / np.pi
    eighths -= 2  # now from 2 in the east to -2 in the west
    np.multiply(eighths.clip(-1, 1), lengths, out=east)
    np.subtract(2, np.abs(eighths, out=eighths), out=eighths)
    lengths *= eighths.clip(0, 1, out=eighths)
    np.copysign(lengths, south, out=south)
    np.negative(towards[:2], out=towards[2:])


def direction_planes(towards: Planes) -> Planes:
    """(8, height, width): each gradient split between its two nearest of 8 directions, clockwise from east.

    A gradient (x, y) with x > y > 0 is (x - y) times (1, 0) plus y times (1, 1), which needs no angle.
    """
    rows = list(towards.reshape(4, 1, -1))
    sideways = cv2.max(rows[1], rows[3]), cv2.max(rows[0], rows[2])
    planes = np.empty((DIRECTIONS, *rows[0].shape), towards.dtype)
    for axis, along in enumerate(rows):
        cv2.subtract(along, sideways[axis % 2], planes[2 * axis])
        cv2.min(along, rows[axis - 3], planes[2 * axis + 1])
    if planes.dtype.kind == "f":
        cv2.threshold(planes[:, 0], 0, 0, cv2.THRESH_TOZERO, planes[:, 0])
    return planes.reshape(DIRECTIONS, *towards.shape[1:])


def tent_means(planes: Planes, bin_size: int, kept: slice = slice(None)) -> Planes:
    """Means of (height, width, ...) round the `kept` rows and columns, under a tent that reaches the next cells."""
    if bin_size == 2:  # this tent is OpenCV's smallest Gaussian, which it computes in integers
        return cv2.GaussianBlur(planes, (3, 3), 0, borderType=cv2.BORDER_REPLICATE)[kept, kept]
    rows = cv2.filter2D(planes, -1, _tent(bin_size)[:, None], borderType=cv2.BORDER_REPLICATE)[kept]
    return cv2.filter2D(rows, -1, _tent(bin_size)[None], borderType=cv2.BORDER_REPLICATE)[:, kept]


@cache
def _tent(bin_size: int) -> Floats:
    return np.asarray((bin_size - np.abs(np.arange(1 - bin_size, bin_size))) / bin_size**2, np.float32)


def clip_normalise(values: Floats, kept: NDArray[np.bool_], least_length: float) -> None:
    """Lowe's normalisation, in place: to length 1, clip, and to length 1 again. What is not `kept` becomes zero."""
    np.minimum(values, _CLIP * np.sqrt(np.vecdot(values, values))[..., None], out=values)
    values *= (kept / (np.sqrt(np.vecdot(values, values)) + np.float32(least_length)))[..., None]
