"""Make a copy again from the kept picture, and see whether anything but its compression sets the two apart.

Comparison is lenient, so that every edit joins its group. This is strict, since what passes may be deleted.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from goldsearch.arrays import Floats, Pixels
from goldsearch.duplicates.alignment import between_centres, correction, covered, outline_of, scaling
from goldsearch.duplicates.packaging import Packaging
from goldsearch.search.geometry import mapped
from goldsearch.search.keypoints import grey_of

DIFFERS = "it differs from the kept file by more than its size and compression"
IS_SOURCE = "the kept file seems to have been made from it"

_WHOLE_FRAME = 0.01  # of a side
_WHOLE_PIXEL, _SAME_SCALE = 0.3, 2.0  # pixels
_MOST_SHIFT = 0.15  # pixels
_EDGE = 4
_GREY = 2
_WINDOW, _REACH = (3, 3), np.ones((9, 9), np.uint8)
_BLOCK, _MIDDLE_SIDE = 8, 384
_SHIFT_TILES = 3
_MARKED = 0.65


class Sample(NamedTuple):
    pixels: Pixels
    packaging: Packaging


class _Allowance(NamedTuple):
    """How much energy a difference may have."""

    noise: float
    """As a multiple of what the copy's compression adds."""
    detail: float
    """As a share of the detail, which each way of resizing renders a little differently."""
    rounding: float


# In the mean, and then at any one place.
_PIXEL_FOR_PIXEL = _Allowance(1.1, 0, 0.05), _Allowance(3, 0, 6)
_RESAMPLED = _Allowance(2, 0.03, 0.5), _Allowance(3, 0.1, 12)
# In the mean, and at full size.
_ENLARGED = _Allowance(1.3, 0, 0.2)


def shortfall(kept: Sample, copy: Sample, outline: Floats) -> str | None:
    """Why `kept` does not stand in for the copy, or None if it does.

    `outline` is roughly where the copy's corners lie in `kept`, as shares of its sides.
    """
    transform = _placement(kept.pixels, copy.pixels, outline)
    if transform is None:
        return DIFFERS
    made = _redrawn(kept.pixels, transform, copy.pixels)
    is_exact = np.array_equal(transform, np.rint(transform))
    if is_exact and np.array_equal(made, copy.pixels):
        return None
    if cv2.norm(copy.pixels, _without_colour(copy.pixels), cv2.NORM_INF) <= _GREY:
        made = _without_colour(made)
    if _differ(made, copy, _PIXEL_FOR_PIXEL if is_exact else _RESAMPLED):
        return DIFFERS
    is_enlarged = not is_exact and _is_whole(outline) and _is_enlargement(kept, copy.pixels, transform)
    return IS_SOURCE if is_enlarged or _bears_marks(made, copy.packaging) else None


def _is_whole(outline: Floats) -> bool:
    return bool(np.abs(outline - np.clip(np.rint(outline), 0, 1)).max() < _WHOLE_FRAME)


def _without_colour(pixels: Pixels) -> Pixels:
    return np.asarray(cv2.cvtColor(grey_of(pixels), cv2.COLOR_GRAY2RGB))


def _placement(kept: Pixels, copy: Pixels, outline: Floats) -> Floats | None:
    """The map from `kept` onto the copy. An editor keeps to whole frames and whole pixels, and a camera does not."""
    is_whole = _is_whole(outline)
    corners = (np.rint(outline) if is_whole else outline) * outline_of(kept)[2]
    affine = cv2.getAffineTransform(corners[:3].astype(np.float32), outline_of(copy)[:3].astype(np.float32))
    transform = np.vstack([affine, [0, 0, 1]])
    if not is_whole:
        shared = covered(mapped(transform, outline_of(kept)), _size(copy), _EDGE)
        found = correction(grey_of(copy), _warped(grey_of(kept), transform, _size(copy)), shared)
        if found is None or kept.shape == copy.shape:
            return None
        transform = found.transform @ transform
    slips = mapped(np.rint(transform), corners) - mapped(transform, corners)
    if np.abs(slips).max() < _WHOLE_PIXEL:
        return np.asarray(np.rint(transform))
    is_only_shifted = np.ptp(slips, axis=0).max() < _SAME_SCALE
    return None if is_only_shifted and not is_whole else transform


def _size(pixels: Pixels) -> tuple[int, int]:
    return pixels.shape[1], pixels.shape[0]


def _warped(pixels: Pixels, transform: Floats, size: tuple[int, int]) -> Pixels:
    width, height = _size(pixels)
    across, down = np.minimum(np.hypot(*transform[:2, :2]), 1)
    small = cv2.resize(
        pixels, (math.ceil(width * across - 0.01), math.ceil(height * down - 0.01)), interpolation=cv2.INTER_AREA
    )
    rest = between_centres(transform @ scaling(width / small.shape[1], height / small.shape[0]))
    method = cv2.INTER_NEAREST if np.allclose(rest, np.rint(rest), atol=1e-5) else cv2.INTER_CUBIC
    return np.asarray(cv2.warpAffine(small, rest, size, flags=method, borderMode=cv2.BORDER_REPLICATE))


def _redrawn(kept: Pixels, transform: Floats, copy: Pixels) -> Pixels:
    """Whatever the copy has around the picture is drawn as one plain colour."""
    made = _warped(kept, transform, _size(copy))
    within = np.ones(kept.shape[:2], np.uint8)
    beyond = cv2.warpAffine(within, between_centres(transform), _size(copy), flags=cv2.INTER_NEAREST) == 0
    if beyond.any():
        made[beyond] = np.median(copy[beyond][:: 1 + beyond.size // 10_000], axis=0)
    return made


def _differ(made: Pixels, copy: Sample, allowances: tuple[_Allowance, _Allowance]) -> bool:
    ours, theirs, compressed = map(_halved, (made, copy.pixels, copy.packaging.compressed(made)))
    difference, noise = _energy(theirs - ours), _energy(compressed - ours)
    detail = _energy(ours - cv2.blur(ours, _WINDOW))
    overall, anywhere = allowances
    if _shift(ours, theirs) > _MOST_SHIFT:
        return True
    if difference.mean() > overall.noise * noise.mean() + overall.detail * detail.mean() + overall.rounding:
        return True
    # The noise of compression may fall anywhere in its block.
    allowed = anywhere.noise * cv2.dilate(noise, _REACH) + anywhere.detail * detail + anywhere.rounding
    return bool((difference > allowed).any())


def _shift(ours: Floats, theirs: Floats) -> float:
    """How far, in pixels before halving, its parts have moved. A soft picture hardly differs for that."""
    first, second = (cv2.cvtColor(halved, cv2.COLOR_RGB2GRAY) for halved in (ours, theirs))
    across, down = (cv2.Sobel(first, -1, *way, ksize=1, scale=0.25) for way in ((1, 0), (0, 1)))
    explained = 0.0
    for band in np.array_split(np.stack([across, down, second - first]), _SHIFT_TILES, axis=1):
        for tile in np.array_split(band, _SHIFT_TILES, axis=2):
            products = (flat := tile.reshape(3, -1)) @ flat.T
            explained += products[2, :2] @ np.linalg.lstsq(products[:2, :2], products[2, :2])[0]
    return math.sqrt(2 * abs(explained) / (np.vdot(across, across) + np.vdot(down, down) + 1))


def _halved(pixels: Pixels) -> Floats:
    """In fixed point until it is small, which halves the memory."""
    return np.multiply(cv2.pyrDown(np.multiply(pixels, 256, dtype=np.uint16)), 1 / 256, dtype=np.float32)


def _energy(values: Floats) -> Floats:
    """The mean square about each pixel, over the three colours."""
    return np.asarray(cv2.blur(cv2.transform(values * values, np.full((1, 3), 1 / 3)), _WINDOW))


def _middle(pixels: Pixels) -> tuple[slice, slice]:
    """A part that starts on JPEG's grid."""
    top, left = (max(0, side - _MIDDLE_SIDE) // (2 * _BLOCK) * _BLOCK for side in pixels.shape[:2])
    return slice(top, top + _MIDDLE_SIDE), slice(left, left + _MIDDLE_SIDE)


def _is_enlargement(kept: Sample, copy: Pixels, transform: Floats) -> bool:
    """Whether the copy gives all of the kept picture again, too."""
    rows, columns = _middle(kept.pixels)
    middle = kept.pixels[rows, columns]
    back = np.array([[1, 0, -columns.start], [0, 1, -rows.start], [0, 0, 1]]) @ np.linalg.inv(transform)
    made = _warped(copy, back, _size(middle))
    difference, noise = (
        cv2.norm(grey_of(made), grey_of(other), cv2.NORM_L2SQR) / math.prod(_size(made))
        for other in (middle, kept.packaging.compressed(made))
    )
    return difference <= _ENLARGED.noise * noise + _ENLARGED.rounding


def _bears_marks(made: Pixels, packaging: Packaging) -> bool:
    """Whether it has been through this very compression, which then changes it far less than on a shifted grid."""
    middle = made[_middle(made)]
    on_grid, off_grid = (
        np.square(_halved(grey_of(packaging.compressed(part))) - _halved(grey_of(part))).mean()
        for part in (middle, middle[_BLOCK // 2 :, _BLOCK // 2 :])
    )
    return bool(on_grid < _MARKED * off_grid)
