"""Check a shortlist geometrically, and move up the pictures in which the query is found."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from goldsearch.arrays import Floats, Pixels
from goldsearch.descriptors.resize import size_within
from goldsearch.errors import ImageError
from goldsearch.media.decode import ImageLike
from goldsearch.search.geometry import corners_of, in_perspective, mapped, match
from goldsearch.search.hits import Candidate, is_offline
from goldsearch.search.keypoints import Keypoints, grey_of, keypoints_of
from goldsearch.search.originals import Box, Place, portion, reopened
from goldsearch.search.parallel import in_parallel
from goldsearch.store.cache import Cache
from goldsearch.store.store import Store

DEPTH = 64
"""How many pictures are checked for each query."""

_AREA = 480 * 360
_MOST_KEYPOINTS = 700
_KEY = b"keypoints1"
_TOLERANCE = 0.015  # of the picture's side
_CHANCE_INLIERS = 5
_HALFWAY_INLIERS = 15


class Pattern(NamedTuple):
    """What is looked for."""

    keypoints: Keypoints
    corners: Floats


class _Original(NamedTuple):
    digest: bytes
    places: list[Place]
    width: int
    height: int


def pattern_of(image: ImageLike, box: Box | None) -> Pattern:
    pixels, box = portion(image, box, _sizing)
    return Pattern(_keypoints(pixels, box), corners_of(*box))


def _sizing(width: int, height: int) -> tuple[int, int]:
    return size_within(width, height, _AREA)


def _keypoints(pixels: Pixels, box: Box) -> Keypoints:
    found = keypoints_of(grey_of(pixels), area=_AREA, most=_MOST_KEYPOINTS)
    return found.placed((box[2] / pixels.shape[1], box[3] / pixels.shape[0]), box[:2])


class Verifier:
    def __init__(self, store: Store, cache: Cache) -> None:
        self._store, self._cache = store, cache

    def reranked(self, patterns: Sequence[Pattern], candidates: Sequence[Candidate]) -> list[Candidate]:
        """All of the candidates, best first, with the first `DEPTH` checked."""
        jobs = [(candidate, self._original(candidate.row)) for candidate in candidates[:DEPTH]]
        checked = in_parallel(lambda job: self._checked(patterns, *job), jobs)
        return sorted([*checked, *candidates[DEPTH:]], key=lambda candidate: -candidate.score)

    def _original(self, row: int) -> _Original | None:
        """None unless the row is a picture with a file that is online."""
        with self._store.reading() as snapshot:
            digest = snapshot.digest_of(row)
            content = snapshot.content(digest) if digest else None
            if digest is None or content is None or content.kind != "image":
                return None
            files = [(file, snapshot.location(file)) for file in snapshot.files_of(digest)]
        places = [Place(path, file.stamp) for file, path in files if not is_offline(file, path)]
        return _Original(digest, places, content.width, content.height) if places else None

    def _checked(self, patterns: Sequence[Pattern], candidate: Candidate, original: _Original | None) -> Candidate:
        if original is None or (keypoints := self._keypoints_of(original)) is None:
            return candidate
        tolerance = _TOLERANCE * math.sqrt(original.width * original.height)
        matches = [
            (in_perspective(found, pattern.corners, tolerance), pattern)
            for pattern in patterns
            if (found := match(pattern.keypoints, keypoints, tolerance))
        ]
        if not matches:
            return replace(candidate, inliers=0)
        best, pattern = max(matches, key=lambda pair: pair[0].inliers)
        outline = tuple((x, y) for x, y in (np.round(mapped(best.transform, pattern.corners), 1) + 0.0).tolist())
        return replace(candidate, score=_raised(candidate.score, best.inliers), inliers=best.inliers, outline=outline)

    def _keypoints_of(self, original: _Original) -> Keypoints | None:
        if (packed := self._cache.get(_KEY + original.digest)) is not None:
            return Keypoints.unpack(packed)
        with suppress(ImageError):
            picture = reopened(original.digest, original.places, _sizing)
            keypoints = _keypoints(picture.pixels, (0, 0, picture.width, picture.height))
            self._cache.put(_KEY + original.digest, keypoints.pack())
            return keypoints
        return None


def _raised(score: float, inliers: int) -> float:
    """Move a score towards 1, so that checked and unchecked pictures stay on one scale."""
    evidence = inliers - _CHANCE_INLIERS
    return score + (1 - score) * evidence / (evidence + _HALFWAY_INLIERS)
