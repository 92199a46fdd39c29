"""SIFT keypoints (Lowe, 2004) with RootSIFT descriptors (Arandjelovic and Zisserman, 2012), for matching pictures."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from goldsearch.arrays import Floats, Pixels
from goldsearch.descriptors.resize import resized, size_within
from goldsearch.symmetry import SignedPermutation

# The lowest cosine frequencies, down and across, of a descriptor's 4x4 cells. Half the numbers match twice as fast.
_FREQUENCIES = ((0, 0), (0, 1), (1, 0), (1, 1), (0, 2), (2, 0), (1, 2), (2, 1))
_DIRECTIONS = 8
_SIZE = len(_FREQUENCIES) * _DIRECTIONS
_WAVES = np.cos(np.pi * np.outer(np.arange(3), np.arange(4) + 0.5) / 4) * np.sqrt([[1 / 4], [1 / 2], [1 / 2]])
_BASIS = np.array([np.outer(_WAVES[down], _WAVES[across]).ravel() for down, across in _FREQUENCIES], np.float32)
# Seen in a mirror, a patch has its rows of cells upside down and its directions the other way round.
_MIRROR = SignedPermutation(
    np.arange(len(_FREQUENCIES)), np.array([(-1) ** down for down, _ in _FREQUENCIES], np.float32)
).outer(SignedPermutation.unsigned(-np.arange(_DIRECTIONS) % _DIRECTIONS))
_RECORD = np.dtype([("place", "<f4", 2), ("size", "<f4"), ("angle", "<f4"), ("code", np.int8, _SIZE)])
_LEAST_CONTRAST = 0.008  # low, so that haze and dusk have keypoints too; the strongest are kept anyway
_LEAST_SIDE = 8


@dataclass(frozen=True)
class Keypoints:
    records: np.ndarray

    def __len__(self) -> int:
        return len(self.records)

    @property
    def places(self) -> Floats:
        """(count, 2): x and y, from the corner of the picture and not from the centre of its first pixel."""
        return self.records["place"]

    @cached_property
    def descriptors(self) -> Floats:
        """(count, 64), each of length 1."""
        codes = self.records["code"].astype(np.float32)
        return np.asarray(codes / np.maximum(np.sqrt(np.vecdot(codes, codes)), 1)[:, None])

    @cached_property
    def mirrored_descriptors(self) -> Floats:
        return _MIRROR.apply(self.descriptors)

    def placed(self, scale: tuple[float, float], origin: tuple[float, float] = (0, 0)) -> Self:
        """The same keypoints, in the coordinates of a larger picture."""
        records = self.records.copy()
        records["place"] = records["place"] * scale + origin
        records["size"] *= math.sqrt(scale[0] * scale[1])
        return type(self)(records)

    def pack(self) -> bytes:
        return self.records.tobytes()

    @classmethod
    def unpack(cls, data: bytes) -> Self:
        return cls(np.frombuffer(data, _RECORD))


def grey_of(pixels: Pixels) -> Pixels:
    return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))


def keypoints_of(grey: Pixels, *, area: int, most: int, blur: float = 1.6) -> Keypoints:
    """The `most` strongest keypoints of the picture when scaled to `area` pixels, in its own coordinates.

    Less `blur` than Lowe's finds as many keypoints in fewer pixels.
    """
    height, width = grey.shape
    size = size_within(2 * width, 2 * height, area)  # a small picture is at most doubled
    if min(size) < _LEAST_SIDE:
        return Keypoints(np.empty(0, _RECORD))
    sift = cv2.SIFT.create(most, contrastThreshold=_LEAST_CONTRAST, sigma=blur)
    points, histograms = sift.detectAndCompute(resized(grey, *size), None)
    records = np.empty(min(len(points), most), _RECORD)
    if len(records):
        table = np.array([(*point.pt, point.size, point.angle) for point in points[:most]], np.float32)
        # OpenCV's doubling of the picture leaves its keypoints a quarter of a pixel off the pixels' centres.
        records["place"], records["size"], records["angle"] = table[:, :2] + 0.25, table[:, 2], np.radians(table[:, 3])
        counts = np.asarray(histograms[:most], np.float32)
        roots = np.sqrt(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))
        reduced = (_BASIS @ roots.reshape(len(roots), -1, _DIRECTIONS)).reshape(len(roots), _SIZE)
        records["code"] = np.rint(reduced * (127 / np.maximum(np.abs(reduced).max(axis=1, keepdims=True), 1e-6)))
    return Keypoints(records).placed((width / size[0], height / size[1]))
