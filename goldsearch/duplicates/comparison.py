"""Tell a copy from a second shot.

A copy lies wholly within its original or around it, is related to it by a flat map without parallax, and differs
in fine detail only under an overlay. No threshold here depends on the recipe or on the rest of the collection.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from goldsearch.arrays import Floats, Pixels
from goldsearch.duplicates import alignment
from goldsearch.duplicates.alignment import covered, drawn, outline_of, scale_of, scaling, shared_area
from goldsearch.duplicates.difference import Difference, difference
from goldsearch.duplicates.frames import commonest_level
from goldsearch.duplicates.margins import Margin, margin_of
from goldsearch.duplicates.sketch import PAGE_GROUND, SHEET_AREA, Sheet, Sketch
from goldsearch.duplicates.verdict import COPY, SIMILAR, UNRELATED, Side, Verdict
from goldsearch.search.geometry import mapped
from goldsearch.store.records import Content

_SIMILAR_INLIERS = 10
_SIMILAR_OVERLAP = 0.3
_ROUGHLY_WITHIN = 0.75
_ROUGH_SKEW = 0.12
_LEAST_SHARE = 0.1
"""A crop must keep this much of the picture."""
_CANVAS_SHARE = 0.6  # of a sheet's area
_LEAST_CANVAS_SIDE = 16
_EDGE = 4
_MOST_DRIFT = 2.2
_LEAST_SHAKE, _MOST_SHAKE = 5, 0.03  # in units of doubt, and as a share of the side
_MOST_PEAK, _MOST_RESAMPLED_PEAK = 0.2, 0.45
_MOST_SKEW = 0.01
_LEAST_TEXTURED = 12
_NO_RESIDUAL, _MOST_RESIDUAL = 0.015, 0.15
_MOST_OVERLAID = 0.35
_CLOSE_LOOK_GROUND = 0.35
_CLOSE_LOOK_AREA = 3_000_000
_SCREEN_SHIFT = 0.02
_FADED = 0.4
_BLURRED = 0.7


class Subject(NamedTuple):
    """One picture of a pair."""

    content: Content
    sketch: Sketch
    sheet: Callable[[int], Sheet]
    """Its pixels, reduced to an area. Raises `ImageError` if they cannot be had."""


class Overlay(NamedTuple):
    """Two sheets laid on each other."""

    transform: Floats
    drift: float
    doubt: float
    difference: Difference
    ground: float
    """The share of plain ground, which is high in pages, screenshots and drawings."""


def compare(first: Subject, second: Subject) -> Verdict:
    found, whole = alignment.by_keypoints(first.sketch, second.sketch), alignment.by_frames(first.sketch, second.sketch)
    is_similar = bool(
        found and found[1] >= _SIMILAR_INLIERS and _overlaps(first, second, found[0])[0] >= _SIMILAR_OVERLAP
    )
    guesses = [guess for guess in (found and found[0], whole) if guess is not None]
    if len(guesses) == 2 and _agree(first, second, *guesses):
        guesses.pop()
    times = first.content.taken, second.content.taken
    for guess in guesses if None in times or times[0] == times[1] else ():
        most, least = _overlaps(first, second, guess)
        if most >= _ROUGHLY_WITHIN and least >= _LEAST_SHARE and _skew(guess) <= _ROUGH_SKEW:
            verdict = _by_pixels(first, second, guess, only_copies=is_similar)
            if verdict and verdict.kind == COPY:
                return verdict
            is_similar |= verdict is not None
    return Verdict(SIMILAR if is_similar and not _are_screens(first, second, guesses[0]) else UNRELATED)


def _are_screens(first: Subject, second: Subject, transform: Floats) -> bool:
    """Pages of one app share their bars and margins, at most scrolled. No hand holds a camera that still."""
    if not (first.sketch.is_page and second.sketch.is_page) or first.content.taken or second.content.taken:
        return False
    corners = first.sketch.corners
    return bool(np.abs(mapped(transform, corners) - corners)[:, 0].max() < _SCREEN_SHIFT * first.sketch.size[0])


def _overlaps(first: Subject, second: Subject, transform: Floats) -> tuple[float, float]:
    """What the frames have in common, as a share of the smaller and of the larger."""
    ours, theirs = first.sketch.frame, second.sketch.frame
    smaller, larger = sorted([ours[2] * ours[3] * scale_of(transform) ** 2, theirs[2] * theirs[3]])
    shared = shared_area(mapped(transform, first.sketch.corners), second.sketch.corners)
    return shared / smaller, shared / larger


def _agree(first: Subject, second: Subject, one: Floats, other: Floats) -> bool:
    gap = np.abs(mapped(one, first.sketch.corners) - mapped(other, first.sketch.corners)).max()
    return bool(gap < 0.01 * max(second.sketch.size))


def _skew(transform: Floats) -> float:
    """How far from a right angle the axes of either picture meet in the other. Edits turn and stretch, but keep it."""
    linear = transform[:2, :2]
    return min(abs(float(x @ y)) / (math.hypot(*x) * math.hypot(*y)) for x, y in (linear, linear.T))


def _by_pixels(first: Subject, second: Subject, guess: Floats, *, only_copies: bool) -> Verdict | None:
    """A copy, or a shot so alike that its detail lines up, or else None."""
    sheets = first.sheet(SHEET_AREA), second.sheet(SHEET_AREA)
    overlay = _overlay(sheets, guess, SHEET_AREA, only_flat=only_copies)
    if overlay is None or overlay.difference.textured < _LEAST_TEXTURED or overlay.difference.residual > 0.5:
        return None
    if not _shows_the_same(overlay, (first.content, second.content)):
        return Verdict(SIMILAR)
    outlines = (
        mapped(np.linalg.inv(overlay.transform), outline_of(sheets[1].grey)),
        mapped(overlay.transform, outline_of(sheets[0].grey)),
    )
    margins = (
        margin_of(sheets[0].grey, first.sketch, outlines[0]),
        margin_of(sheets[1].grey, second.sketch, outlines[1]),
    )
    if margins[0].protrudes and margins[1].protrudes:
        return Verdict(SIMILAR)
    if not (margins[0].is_added or margins[1].is_added) and _is_shaken(first, second, overlay):
        return Verdict(SIMILAR)
    if overlay.ground >= _CLOSE_LOOK_GROUND and not _same_up_close(first, second, overlay):
        return Verdict(SIMILAR)
    found = overlay.difference
    zoom = scale_of(overlay.transform) * _reduction(second) / _reduction(first)
    return Verdict(
        COPY,
        _side(
            first,
            second,
            margins,
            outlines[0],
            overlaid=found.overlaid == 0,
            sharpness=found.sharpness,
            resolution=1 / zoom,
        ),
        _side(
            second,
            first,
            margins[::-1],
            outlines[1],
            overlaid=found.overlaid == 1,
            sharpness=1 / found.sharpness,
            resolution=zoom,
        ),
    )


def _shows_the_same(overlay: Overlay, contents: tuple[Content, Content]) -> bool:
    found = overlay.difference
    if not _is_flat(overlay.transform, overlay.drift, found.residual) or found.residual > _MOST_RESIDUAL:
        return False
    if not found.changed:
        return True
    # On a page, added lettering is other content. A camera may take several frames within one second.
    is_burst = contents[0].taken is not None and contents[0] == contents[1]
    return (
        found.overlaid is not None and found.changed <= _MOST_OVERLAID and overlay.ground < PAGE_GROUND and not is_burst
    )


def _is_flat(transform: Floats, drift: float, residual: float = 0) -> bool:
    # A change of tone moves soft edges a little, which tracking takes for drift although the detail agrees.
    return drift <= _MOST_DRIFT * (2 if residual < _NO_RESIDUAL else 1) and _skew(transform) <= _MOST_SKEW


def _is_shaken(first: Subject, second: Subject, overlay: Overlay) -> bool:
    """Two pictures of one size whose views differ by a hair come from a hand, not from an editor."""
    if not _have_one_size(first, second):
        return False
    corners = first.sketch.corners
    shift = np.hypot(*(mapped(overlay.transform, corners) - corners).T).mean()
    return bool(_LEAST_SHAKE * overlay.doubt < shift < _MOST_SHAKE * max(first.sketch.size))


def _same_up_close(first: Subject, second: Subject, overlay: Overlay) -> bool:
    """One changed word does not show on a small sheet."""
    if overlay.difference.overlaid is not None:
        return True
    sheets = first.sheet(_CLOSE_LOOK_AREA), second.sheet(_CLOSE_LOOK_AREA)
    ours, theirs = (
        scaling(sheet.grey.shape[1] / subject.sketch.size[0], sheet.grey.shape[0] / subject.sketch.size[1])
        for sheet, subject in zip(sheets, (first, second), strict=True)
    )
    close = _overlay(sheets, theirs @ overlay.transform @ np.linalg.inv(ours), _CLOSE_LOOK_AREA)
    most = _MOST_PEAK if _have_one_size(first, second) and overlay.ground >= PAGE_GROUND else _MOST_RESAMPLED_PEAK
    return close is not None and not close.difference.changed and close.difference.peak <= most


def _overlay(sheets: tuple[Sheet, Sheet], transform: Floats, area: int, *, only_flat: bool = False) -> Overlay | None:
    """Draw what the sheets have in common on two canvases, no finer than the coarser sheet, and compare those."""
    outlines = outline_of(sheets[0].grey), outline_of(sheets[1].grey)
    seen = np.clip(mapped(np.linalg.inv(transform), outlines[1]), 0, outlines[0][2])
    origin, extent = seen.min(axis=0), np.ptp(seen, axis=0)
    zoom = min(0.85, 0.85 * scale_of(transform), math.sqrt(_CANVAS_SHARE * area / max(extent.prod(), 1)))
    size = int(extent[0] * zoom), int(extent[1] * zoom)
    if min(size) < _LEAST_CANVAS_SIDE:
        return None
    ours = np.array([[zoom, 0, -zoom * origin[0]], [0, zoom, -zoom * origin[1]], [0, 0, 1]])
    theirs = ours @ np.linalg.inv(transform)

    def valid() -> Pixels:
        return covered(mapped(ours, outlines[0]), size, _EDGE) & covered(mapped(theirs, outlines[1]), size, _EDGE)

    canvas = drawn(sheets[0].grey, ours, size)
    correction = alignment.correction(canvas, drawn(sheets[1].grey, theirs, size), valid())
    if correction is None:
        return None
    theirs = correction.transform @ theirs
    transform = np.linalg.inv(theirs) @ ours
    if only_flat and not _is_flat(transform, correction.drift):
        return None
    canvases = canvas, drawn(sheets[1].grey, theirs, size)
    shared = valid()
    found = difference(canvases, (drawn(sheets[0].ink, ours, size), drawn(sheets[1].ink, theirs, size)), shared)
    if found is None:
        return None
    ground = min(commonest_level(grey[::2, ::2][shared[::2, ::2] > 0])[1] for grey in canvases)
    return Overlay(transform, correction.drift, correction.doubt / zoom, found, ground)


def _have_one_size(first: Subject, second: Subject) -> bool:
    return (first.content.width, first.content.height) == (second.content.width, second.content.height)


def _reduction(subject: Subject) -> float:
    return subject.content.width / subject.sketch.size[0]


def _side(
    subject: Subject,
    other: Subject,
    margins: tuple[Margin, ...],
    outline: Floats,
    *,
    overlaid: bool,
    sharpness: float,
    resolution: float,
) -> Side:
    return Side(
        cropped=margins[1].continues_scene,
        framed=margins[0].is_added,
        busy=margins[0].is_busy,
        overlaid=overlaid,
        faded=subject.sketch.colourfulness + 1 < _FADED * (other.sketch.colourfulness + 1),
        blurred=sharpness < _BLURRED,
        resolution=round(resolution, 3),
        outline=np.round(outline / subject.sketch.size, 5).tolist(),
    )
