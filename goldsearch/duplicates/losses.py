"""What would be lost with a copy. One that is not shown to add nothing to the kept file stays."""

import math
import threading
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial

import numpy as np

from goldsearch.arrays import Floats
from goldsearch.duplicates.judge import VERSION, Item
from goldsearch.duplicates.packaging import packaging_of
from goldsearch.duplicates.reproduction import Sample, shortfall
from goldsearch.duplicates.verdict import COPY, IDENTICAL, Verdict
from goldsearch.errors import ImageError
from goldsearch.media.picture import Sizing
from goldsearch.search.originals import read_again, reopened
from goldsearch.store.cache import Cache
from goldsearch.store.records import Content

RAW = "it is a RAW file, or the companion of one"

_MORE_RESOLUTION = 1.02
_LARGE_PIXELS, _MOST_PIXELS = 4_000_000, 52_000_000
_LONGEST_SIDE = 32_000  # OpenCV warps nothing longer
_OVERSAMPLING = 4  # a decoder's reduction may shift the far edge by one of its pixels
_large = threading.Semaphore(2)


@dataclass(frozen=True)
class Assessor:
    """Safe to share between threads."""

    items: Mapping[bytes, Item]
    cache: Cache

    def loss(self, kept: bytes, other: bytes, verdict: Verdict) -> str | None:
        """Why the other content must stay, or None if it can go."""
        if verdict.kind == IDENTICAL:
            return None
        if plain := _evident_loss(self.items[kept].content, self.items[other].content, verdict):
            return plain
        key = b"loss" + VERSION + kept + other
        if (known := self.cache.get(key)) is not None:
            return known.decode() or None
        try:
            found = self._closer_look(kept, other, np.array(verdict.first.outline))
        except ImageError:
            return "it or the kept file cannot be examined"
        self.cache.put(key, (found or "").encode())
        return found

    def _closer_look(self, kept: bytes, other: bytes, outline: Floats) -> str | None:
        ours, theirs = self.items[kept].content, self.items[other].content
        side = math.ceil(_OVERSAMPLING * max(theirs.width, theirs.height) / np.ptp(outline, axis=0).min())
        is_large = max(theirs.width * theirs.height, min(side**2, ours.width * ours.height)) > _LARGE_PIXELS
        with _large if is_large else nullcontext():
            copy = self._sample(other, lambda *size: size)
            source = self._sample(kept, lambda across, down: (min(across, side), min(down, side)))
            if lacking := copy.packaging.holdings - source.packaging.holdings:
                return f"it has {min(lacking)}, which the kept file lacks"
            if ours.format == theirs.format != "JPEG" and (ours.width, ours.height) == (theirs.width, theirs.height):
                # Such a file does not tell how coarse it is, and a guess would excuse a second shot.
                copy = copy._replace(packaging=copy.packaging._replace(jpeg_options=None))
            return shortfall(source, copy, outline)

    def _sample(self, digest: bytes, sizing: Sizing) -> Sample:
        content, places = self.items[digest]
        pixels = reopened(digest, places, sizing).pixels
        return Sample(pixels, read_again(digest, places, partial(packaging_of, format=content.format)))


def _evident_loss(kept: Content, other: Content, verdict: Verdict) -> str | None:
    ours, theirs = verdict.first, verdict.second
    longest = max(kept.width, kept.height, other.width, other.height)
    objections = {
        "it is a similar shot, not a copy of the kept file": verdict.kind != COPY,
        "it has several frames, and not all of them were compared": other.multi_frame,
        RAW: "RAW" in (kept.format, other.format),
        "it shows more than the kept file": ours.cropped or theirs.busy,
        "it or the kept file has a caption or watermark": ours.overlaid or theirs.overlaid,
        "it has a higher resolution than the kept file": theirs.resolution > _MORE_RESOLUTION,
        "it is sharper than the kept file": ours.blurred,
        "it has colours that the kept file lacks": ours.faded,
        "it has its capture time, which the kept file lacks": other.taken is not None and kept.taken is None,
        "it is too large to compare pixel by pixel": other.width * other.height > _MOST_PIXELS
        or longest > _LONGEST_SIDE,
    }
    return next((objection for objection, holds in objections.items() if holds), None)
