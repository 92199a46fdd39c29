"""Small JPEGs of any picture or video frame, made on demand. Those of indexed files are kept in the index's cache."""

import io
import operator
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

from PIL import Image

from goldsearch.arrays import Pixels
from goldsearch.descriptors.resize import resized
from goldsearch.media.decode import ImageLike
from goldsearch.media.picture import Sizing
from goldsearch.previews.catalogue import Catalogue
from goldsearch.search.originals import portion
from goldsearch.store.cache import Cache

SMALL, LARGE = 448, 1600
"""The long side, in pixels."""

Runner: TypeAlias = Callable[[Callable[[], Pixels]], Pixels]
"""Calls a function that decodes, perhaps in another process."""

_KEY = b"thumbnail1"
_QUALITY = 82


def thumbnail_of(image: ImageLike, side: int) -> bytes:
    """For a picture that need not be indexed."""
    return _jpeg(portion(image, None, fitting(side))[0], side)


def thumbnail(
    catalogue: Catalogue, cache: Cache, digest: bytes, side: int, time: float | None = None, run: Runner = operator.call
) -> bytes:
    """For an indexed content; of a video, the frame at `time`. It stays available while the file is offline."""
    catalogue.places(digest)  # the cache also holds what has left the index
    key = b"%b%b%d@%d" % (_KEY, digest, side, -1 if time is None else 1000 * time)
    if (jpeg := cache.get(key)) is None:
        cache.put(key, jpeg := _jpeg(pixels_of(catalogue, digest, side, time, run), side))
    return jpeg


def pixels_of(catalogue: Catalogue, digest: bytes, side: int, time: float | None, run: Runner) -> Pixels:
    """A picture has been decoded safely once, to index it. Most frames of a video have not, so they go to `run`."""
    path = catalogue.readable_path(digest)
    if catalogue.entry(digest).kind == "video":
        return run(partial(_frame, path, time, side))
    return portion(path, None, fitting(side))[0]


def _frame(path: str, time: float | None, side: int) -> Pixels:
    from goldsearch.media.video import frame_at

    return frame_at(path, time, fitting(side)).pixels


def fitting(side: int) -> Sizing:
    """The sizing that fits a picture into a square, and never enlarges it."""

    def size(width: int, height: int) -> tuple[int, int]:
        scale = min(1, side / max(width, height))
        return max(1, round(width * scale)), max(1, round(height * scale))

    return size


def _jpeg(pixels: Pixels, side: int) -> bytes:
    height, width = pixels.shape[:2]
    jpeg = io.BytesIO()
    Image.fromarray(resized(pixels, *fitting(side)(width, height))).save(jpeg, "JPEG", quality=_QUALITY)
    return jpeg.getvalue()
