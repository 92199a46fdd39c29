"""Open the pictures behind the vectors again, whole or in part."""

import math
import threading
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from typing import NamedTuple, TypeAlias, TypeVar

from goldsearch.arrays import Pixels
from goldsearch.errors import ImageError, ReadError
from goldsearch.media.decode import ImageLike, decode
from goldsearch.media.fingerprint import Stamp, current_stamp, fingerprint
from goldsearch.media.picture import Picture, Sizing
from goldsearch.store.snapshot import Snapshot

Box: TypeAlias = tuple[int, int, int, int]
"""Left, top, width and height, in pixels of the upright picture at its full size."""

_Read = TypeVar("_Read")
_giant = threading.Lock()


class Place(NamedTuple):
    """Where a content was seen."""

    path: str
    stamp: Stamp


def places_of(snapshot: Snapshot, digest: bytes) -> list[Place]:
    return [Place(snapshot.location(file), file.stamp) for file in snapshot.files_of(digest)]


def read_again(digest: bytes, places: Iterable[Place], read: Callable[[str], _Read]) -> _Read:
    """Read a content from the first file that still holds it."""
    for path, stamp in places:
        with suppress(ImageError):
            now, held = (stamp, digest) if current_stamp(path) == stamp else fingerprint(path)
            if held == digest:
                found = read(path)
                if current_stamp(path) == now:
                    return found
    raise ReadError("it is offline, or has changed since it was indexed")


def reopened(digest: bytes, places: Iterable[Place], sizing: Sizing) -> Picture:
    return read_again(digest, places, lambda path: _decoded(path, sizing))


def _decoded(image: ImageLike, sizing: Sizing) -> Picture:
    with ExitStack() as held:

        def wait_for_other_giants() -> None:
            held.enter_context(_giant)

        return decode(image, sizing, before_giant=wait_for_other_giants)


def portion(image: ImageLike, box: Box | None, sizing: Sizing) -> tuple[Pixels, Box]:
    """The pixels within a box, at no less than the size that `sizing` asks of it, and the box cut to the picture."""
    if box is None:
        picture = _decoded(image, sizing)
        return picture.pixels, (0, 0, picture.width, picture.height)
    left, top, width, height = box
    whole = _decoded(image, lambda *_: (1, 1))
    width, height = min(width, whole.width - left), min(height, whole.height - top)
    if min(width, height) < 1:
        raise ImageError(f"the box lies outside its {whole.width} x {whole.height} pixels")
    scale = min(1, max(sizing(width, height)) / max(width, height))
    long, short = (math.ceil(scale * side) for side in sorted((whole.width, whole.height), reverse=True))
    pixels = _decoded(image, lambda across, down: (long, short) if across >= down else (short, long)).pixels
    down, across = pixels.shape[0] / whole.height, pixels.shape[1] / whole.width
    rows = slice(int(top * down), math.ceil((top + height) * down))
    columns = slice(int(left * across), math.ceil((left + width) * across))
    return pixels[rows, columns].copy(), (left, top, width, height)
