"""The two reductions of a picture that comparisons use: a sketch that is cached, and a sheet of pixels that is not."""

import struct
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import cv2
import numpy as np

from goldsearch.arrays import Floats, Pixels
from goldsearch.descriptors.resize import resized, size_within
from goldsearch.duplicates.frames import commonest_level, frame_of
from goldsearch.encoders.normalise import l2_normalised
from goldsearch.media.picture import Picture
from goldsearch.search.geometry import corners_of
from goldsearch.search.keypoints import Keypoints, grey_of, keypoints_of
from goldsearch.search.originals import Box
from goldsearch.symmetry import ORIENTATIONS

SHEET_AREA = 384 * 288
GLANCE_SIDE = 12
ALIKE_AT_A_GLANCE = 0.88
PAGE_GROUND = 0.5

_KEYPOINT_AREA = 144 * 104
_MOST_KEYPOINTS = 160
_KEYPOINT_BLUR = 1.25
_HEADER = struct.Struct("<6If?")
_INK_MARGIN = 20
_GLANCE_ORDERS = np.array(
    [turn.apply(np.arange(GLANCE_SIDE**2, dtype=np.uint8).reshape(GLANCE_SIDE, -1)).ravel() for turn in ORIENTATIONS]
)


class Sheet(NamedTuple):
    grey: Pixels
    ink: Pixels
    """255 where a channel is near its limit, as in white, black and the pure colours of lettering."""


def sheet_pixels(picture: Picture, area: int = SHEET_AREA) -> Pixels:
    return resized(picture.pixels, *size_within(picture.width, picture.height, area))


def sheet_of(pixels: Pixels) -> Sheet:
    midtones = cv2.inRange(pixels, np.full(3, _INK_MARGIN), np.full(3, 255 - _INK_MARGIN))
    return Sheet(grey_of(pixels), ~np.asarray(midtones, np.uint8))


@dataclass(frozen=True)
class Look:
    """The cheap part of a sketch, which is enough to find a picture. All coordinates are those of its sheet."""

    size: tuple[int, int]
    frame: Box
    glance: Pixels
    """The frame, as a tiny square."""

    @property
    def framed_share(self) -> float:
        return self.frame[2] * self.frame[3] / (self.size[0] * self.size[1])

    def inside(self, pixels: Pixels) -> Pixels:
        return _cut(pixels, self.frame)


def look_of(grey: Pixels) -> Look:
    frame = frame_of(grey)
    return Look((grey.shape[1], grey.shape[0]), frame, resized(_cut(grey, frame), GLANCE_SIDE, GLANCE_SIDE))


@dataclass(frozen=True)
class Sketch(Look):
    colourfulness: float
    is_page: bool
    """Whether most of its frame is plain ground."""
    keypoints: Keypoints
    """Of the frame alone."""

    @cached_property
    def glances(self) -> Floats:
        return glances_of(self.glance)

    @cached_property
    def corners(self) -> Floats:
        return corners_of(*self.frame)

    def pack(self) -> bytes:
        return (
            _HEADER.pack(*self.size, *self.frame, self.colourfulness, self.is_page)
            + self.glance.tobytes()
            + self.keypoints.pack()
        )

    @classmethod
    def unpack(cls, data: bytes) -> Self:
        width, height, *frame, colourfulness, is_page = _HEADER.unpack_from(data)
        glance = np.frombuffer(data, np.uint8, GLANCE_SIDE**2, _HEADER.size).reshape(GLANCE_SIDE, GLANCE_SIDE)
        keypoints = Keypoints.unpack(data[_HEADER.size + glance.size :])
        return cls((width, height), tuple(frame), glance, colourfulness, is_page, keypoints)


def sketch_of(pixels: Pixels, grey: Pixels) -> Sketch:
    look = look_of(grey)
    inside = look.inside(grey)
    keypoints = keypoints_of(inside, area=_KEYPOINT_AREA, most=_MOST_KEYPOINTS, blur=_KEYPOINT_BLUR)
    sample = look.inside(pixels)[::8, ::8].reshape(-1, 3).astype(np.float32)
    # The spread of colours, and not their strength, so that sepia counts for as little as grey.
    spread = np.linalg.eigvalsh(np.cov(sample.T, bias=True))[:2].sum()
    is_page = commonest_level(inside[::3, ::3])[1] >= PAGE_GROUND
    colourfulness = float(np.sqrt(max(spread, 0)))
    return Sketch(look.size, look.frame, look.glance, colourfulness, is_page, keypoints.placed((1, 1), look.frame[:2]))


def glances_of(glance: Pixels) -> Floats:
    """(orientations, pixels), of length 1. Bands of sky and ground, which many pictures share, are toned down."""
    levels = glance.reshape(GLANCE_SIDE, GLANCE_SIDE).astype(np.float32)
    levels -= levels.mean()
    levels -= 0.7 * (levels.mean(axis=0) + levels.mean(axis=1, keepdims=True))
    return l2_normalised(levels.ravel()).take(_GLANCE_ORDERS)


def _cut(pixels: Pixels, box: Box) -> Pixels:
    left, top, width, height = box
    return np.ascontiguousarray(pixels[top : top + height, left : left + width])
