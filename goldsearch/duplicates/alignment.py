"""Lay one picture on another: roughly from their sketches, then to a fraction of a pixel from their sheets."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from goldsearch.arrays import Floats, Pixels
from goldsearch.descriptors.resize import resized
from goldsearch.duplicates.sketch import ALIKE_AT_A_GLANCE, Sketch
from goldsearch.search.geometry import corners_of, mapped, match
from goldsearch.symmetry import ORIENTATIONS

_TOLERANCE = 0.012  # of the frame's side
_TRACKED_PER_SIDE = 9
_LEAST_TRACKED = 8
_LEAST_DOUBT, _MOST_DOUBT = 0.07, 1.5
_DOUBT_BY_CONTRAST = 0.002
_CONTRAST_WINDOW = (19, 19)
_FAINT = 3.0
# For each orientation, which corner of a picture goes to each corner, clockwise from the top left.
_CORNER_ORDERS = [o.apply(np.array([[0, 1], [3, 2]], np.uint8)).ravel()[[0, 1, 3, 2]] for o in ORIENTATIONS]
_FROM_CENTRES = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])


def by_keypoints(first: Sketch, second: Sketch) -> tuple[Floats, int] | None:
    """The map from the first sheet to the second, and its inliers."""
    found = match(first.keypoints, second.keypoints, _TOLERANCE * math.sqrt(second.frame[2] * second.frame[3]))
    return None if found is None else (found.transform, found.inliers)


def by_frames(first: Sketch, second: Sketch) -> Floats | None:
    """The map of one whole frame onto the other, if they look alike at a glance. It needs no keypoints."""
    correlations = first.glances @ second.glances[0]
    if correlations.max() < ALIKE_AT_A_GLANCE:
        return None
    sources = first.corners[_CORNER_ORDERS[correlations.argmax()]]
    affine = cv2.getAffineTransform(sources[:3].astype(np.float32), second.corners[:3].astype(np.float32))
    return np.vstack([affine, [0, 0, 1]])


def scale_of(transform: Floats) -> float:
    return math.sqrt(abs(transform[0, 0] * transform[1, 1] - transform[0, 1] * transform[1, 0]))


def scaling(across: float, down: float) -> Floats:
    return np.diag([across, down, 1.0])


def shared_area(first: Floats, second: Floats) -> float:
    """Of two convex outlines."""
    hulls = (cv2.convexHull(outline.astype(np.float32)) for outline in (first, second))
    return float(cv2.intersectConvexConvex(next(hulls), next(hulls))[0])


def between_centres(transform: Floats) -> Floats:
    """(2, 3): the map as OpenCV wants it, which counts from the centre of the first pixel and not from its corner."""
    return np.asarray(np.linalg.inv(_FROM_CENTRES) @ transform @ _FROM_CENTRES)[:2]


def drawn(pixels: Pixels, transform: Floats, size: tuple[int, int]) -> Pixels:
    """The pixels on a canvas of that size, reduced first so that fine detail does not alias."""
    height, width = pixels.shape
    across, down = np.minimum(np.hypot(*transform[:2, :2]) / 0.7, 1)
    small = resized(pixels, max(1, round(width * across)), max(1, round(height * down)))
    to_canvas = transform @ scaling(width / small.shape[1], height / small.shape[0])
    return np.asarray(cv2.warpAffine(small, between_centres(to_canvas), size, borderMode=cv2.BORDER_REPLICATE))


def covered(outline: Floats, size: tuple[int, int], margin: float) -> Pixels:
    """1 where a canvas lies at least `margin` inside a parallelogram. A negative margin reaches beyond it."""
    sides = outline[[1, 3]] - outline[0]
    steps = margin * sides / np.maximum(np.hypot(*sides.T), 2 * margin + 1e-6)[:, None]
    inset = outline + np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]]) @ steps
    mask = np.zeros(size[::-1], np.uint8)
    cv2.fillConvexPoly(mask, np.rint((inset - 0.5) * 16).astype(np.int32), 1, shift=4)
    return mask


class Correction(NamedTuple):
    transform: Floats
    """Moves the second canvas onto the first."""
    drift: float
    """How far the typical patch still lies from its partner, in units of `doubt`. Parallax raises it."""
    doubt: float
    """How far, in pixels, noise alone moves the typical patch. It is high in soft and faint pictures."""


def correction(first: Pixels, second: Pixels, valid: Pixels) -> Correction | None:
    """Track patches from one canvas to the other (Lucas and Kanade, 1981), and fit an affine map to them."""
    points, doubts = _trackable(first, second, valid)
    if len(points) < _LEAST_TRACKED:
        return None
    criteria = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.02)
    moved, found, _ = cv2.calcOpticalFlowPyrLK(
        _equalised(first), _equalised(second), points, points.copy(), winSize=(16, 16), maxLevel=1, criteria=criteria
    )
    is_found = found.ravel() == 1
    targets, sources, doubts = points[is_found] + 0.5, np.asarray(moved, np.float32)[is_found] + 0.5, doubts[is_found]
    if len(sources) < _LEAST_TRACKED:
        return None
    doubt = float(np.median(doubts))
    affine, _ = cv2.estimateAffine2D(sources, targets, ransacReprojThreshold=3 * doubt + 0.2, maxIters=200)
    if affine is None or not 0.8 < scale_of(transform := np.vstack([affine, [0, 0, 1]])) < 1.25:
        return None
    return Correction(transform, float(np.median(np.hypot(*(mapped(transform, sources) - targets).T) / doubts)), doubt)


def _trackable(first: Pixels, second: Pixels, valid: Pixels) -> tuple[Floats, Floats]:
    """In each cell of a grid, the place that is most a corner in both canvases, and how well it can be located."""
    strength = np.minimum(*(cv2.cornerMinEigenVal(cv2.pyrDown(grey), 7) for grey in (first, second)))
    strength *= cv2.erode(valid[::2, ::2].copy(), np.ones((5, 5), np.uint8))
    cell = max(2, round(math.sqrt(strength.size) / _TRACKED_PER_SIDE))
    rows, columns = (side // cell for side in strength.shape)
    blocks = strength[: rows * cell, : columns * cell].reshape(rows, cell, columns, cell).swapaxes(1, 2)
    cells = blocks.reshape(rows * columns, cell * cell)
    doubts = np.hypot(_LEAST_DOUBT, _DOUBT_BY_CONTRAST / np.sqrt(np.maximum(cells.max(axis=1), 1e-12)))
    corner = np.array(np.divmod(np.arange(len(cells)), max(columns, 1))) * cell + np.divmod(cells.argmax(axis=1), cell)
    chosen = doubts < min(_MOST_DOUBT, 3 * np.percentile(doubts, 20))
    return (2 * corner[::-1].T[chosen]).astype(np.float32, order="C"), doubts[chosen]


def _equalised(grey: Pixels) -> Pixels:
    """Local contrast alone, so that tracking ignores changes of tone."""
    smooth = cv2.GaussianBlur(grey.astype(np.float32), (5, 5), 1.0)
    detail = smooth - cv2.blur(smooth, _CONTRAST_WINDOW)
    return np.asarray(
        cv2.convertScaleAbs(detail / (cv2.blur(np.abs(detail), _CONTRAST_WINDOW) + _FAINT), alpha=40, beta=128)
    )


def outline_of(pixels: Pixels) -> Floats:
    return corners_of(0, 0, pixels.shape[1], pixels.shape[0])
