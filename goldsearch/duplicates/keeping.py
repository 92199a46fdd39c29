"""Which of two copies is the one to keep, and why."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from goldsearch.duplicates.judge import Item
from goldsearch.duplicates.verdict import COPY, Verdict
from goldsearch.search.originals import Place

_CLEARLY_MORE = 1.1
_FORMAT_RANKS = {"RAW": 2, "GIF": -1}
_LOSSLESS = ("PNG", "TIFF", "BMP", "PPM", "DIB")
_SECOND = 1_000_000_000


class Preference(NamedTuple):
    is_first: bool
    reason: str


def preference(first: Item, second: Item, verdict: Verdict) -> Preference:
    for reason, ours, theirs in _merits(first, second, verdict):
        if ours != theirs:
            return Preference(ours > theirs, reason)
    return Preference(min(first.places) < min(second.places), "first by name")


def _merits(first: Item, second: Item, verdict: Verdict) -> Iterator[tuple[str, float, float]]:
    """In order of weight: a reason, and how far it holds for each."""
    ours, theirs, contents = verdict.first, verdict.second, (first.content, second.content)
    yield "no caption or watermark", not ours.overlaid, not theirs.overlaid
    yield "no border or surroundings", not ours.framed, not theirs.framed
    yield "uncropped", not ours.cropped, not theirs.cropped
    yield "in colour", not ours.faded, not theirs.faded
    if verdict.kind == COPY:
        yield "highest resolution", ours.resolution > _CLEARLY_MORE, theirs.resolution > _CLEARLY_MORE
    yield "best format", _FORMAT_RANKS.get(contents[0].format, 0), _FORMAT_RANKS.get(contents[1].format, 0)
    yield "has its capture time", contents[0].taken is not None, contents[1].taken is not None
    yield "sharpest", not ours.blurred, not theirs.blurred
    yield "highest resolution", contents[0].width * contents[0].height, contents[1].width * contents[1].height
    yield "lossless format", contents[0].format in _LOSSLESS, contents[1].format in _LOSSLESS
    sizes = first.places[0].stamp.size, second.places[0].stamp.size
    if contents[0].format == contents[1].format:
        yield "least compressed", sizes[0] > 1.3 * sizes[1], sizes[1] > 1.3 * sizes[0]
    yield "oldest", -_age(first), -_age(second)
    yield "largest file", *sizes


def _age(item: Item) -> int:
    return min(place.stamp.modified for place in item.places) // _SECOND


def best_first(places: list[Place]) -> list[Place]:
    """Among identical files: a real one that is online, then the oldest, then the shortest path."""

    def order(place: Place) -> tuple[bool, bool, int, int, str]:
        path = place.path
        return not os.path.exists(path), os.path.islink(path), place.stamp.modified // _SECOND, len(path), path

    return sorted(places, key=order)
