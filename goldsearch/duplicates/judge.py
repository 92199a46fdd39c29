"""Give verdicts on pairs of contents, opening each picture seldom and comparing each pair once."""

from collections import OrderedDict
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Generic, NamedTuple, TypeVar

from goldsearch.arrays import Pixels
from goldsearch.descriptors.resize import size_within
from goldsearch.duplicates.comparison import Subject, compare
from goldsearch.duplicates.sketch import SHEET_AREA, Look, Sheet, Sketch, look_of, sheet_of, sheet_pixels, sketch_of
from goldsearch.duplicates.verdict import Verdict
from goldsearch.errors import ImageError
from goldsearch.media.fingerprint import digest_of
from goldsearch.recipes import Recipe
from goldsearch.search.keypoints import grey_of
from goldsearch.search.originals import Place, reopened
from goldsearch.store.cache import Cache
from goldsearch.store.records import Content, to_json

VERSION = b"3"
"""Part of each key in the cache. It goes up whenever sketches or verdicts would come out differently."""

_SHEETS_IN_MEMORY = 1024
_SKETCHES_IN_MEMORY = 2048
_Value = TypeVar("_Value")


def recipe_key(recipe: Recipe) -> bytes:
    """In place of `VERSION`, for what also depends on the recipe."""
    return VERSION + digest_of(to_json(recipe.to_table()), 8)


class Item(NamedTuple):
    """A content, and the files that hold it."""

    content: Content
    places: list[Place]


class Judge:
    """Safe to share between threads."""

    def __init__(self, items: Mapping[bytes, Item], cache: Cache) -> None:
        self._items, self._cache = items, cache
        self._sheets = _Recent[Sheet](_SHEETS_IN_MEMORY)
        self._sketches = _Recent[Sketch](_SKETCHES_IN_MEMORY)
        self.unreadable: set[bytes] = set()

    def pixels(self, digest: bytes, area: int = SHEET_AREA) -> Pixels:
        try:
            return sheet_pixels(reopened(digest, self._items[digest].places, partial(size_within, area=area)), area)
        except ImageError:
            self.unreadable.add(digest)
            raise

    def look(self, digest: bytes) -> tuple[Pixels, Look]:
        """Open a picture that may never be compared."""
        pixels = self.pixels(digest)
        return pixels, look_of(grey_of(pixels))

    def study(self, digest: bytes) -> tuple[Pixels, Sketch]:
        """Open a picture, and keep what comparisons will need of it."""
        pixels = self.pixels(digest)
        sheet = self._sheets.put(digest, sheet_of(pixels))
        sketch = self._sketches.put(digest, sketch_of(pixels, sheet.grey))
        self._cache.put(b"sketch" + VERSION + digest, sketch.pack())
        return pixels, sketch

    def verdict(self, first: bytes, second: bytes) -> Verdict | None:
        """None if it needs a picture that cannot be read just now."""
        if first > second:
            verdict = self.verdict(second, first)
            return verdict and verdict.swapped()
        key = b"verdict" + VERSION + first + second
        if packed := self._cache.get(key):
            return Verdict.unpack(packed)
        with suppress(ImageError):
            verdict = compare(self._subject(first), self._subject(second))
            self._cache.put(key, verdict.pack())
            return verdict
        return None

    def _subject(self, digest: bytes) -> Subject:
        return Subject(self._items[digest].content, self._sketch(digest), partial(self._sheet, digest))

    def _sheet(self, digest: bytes, area: int) -> Sheet:
        if area != SHEET_AREA:
            return sheet_of(self.pixels(digest, area))
        return self._sheets.get(digest) or self._sheets.put(digest, sheet_of(self.pixels(digest)))

    def _sketch(self, digest: bytes) -> Sketch:
        if sketch := self._sketches.get(digest):
            return sketch
        packed = self._cache.get(b"sketch" + VERSION + digest)
        return self._sketches.put(digest, Sketch.unpack(packed)) if packed else self.study(digest)[1]


class _Recent(Generic[_Value]):
    """The values that were put in last."""

    def __init__(self, most: int) -> None:
        self._values: OrderedDict[bytes, _Value] = OrderedDict()
        self._most = most
        self.get = self._values.get

    def put(self, key: bytes, value: _Value) -> _Value:
        self._values[key] = value
        if len(self._values) > self._most:
            self._values.popitem(last=False)
        return value
