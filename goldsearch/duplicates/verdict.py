"""What a comparison of two pictures found."""

import json
from collections.abc import Sequence
from typing import NamedTuple, Self

UNRELATED, SIMILAR, COPY, IDENTICAL = "unrelated", "similar", "copy", "identical"


class Side(NamedTuple):
    """How one picture of a pair of copies stands to the other."""

    cropped: bool = False
    """The other shows more of the scene."""
    framed: bool = False
    """It has a border, a page or other pictures around what they share."""
    busy: bool = False
    """What it has around that is no mere border or page."""
    overlaid: bool = False
    faded: bool = False
    """The other has colours that it lacks."""
    blurred: bool = False
    resolution: float = 1.0
    """Its pixels along a line of the scene, as a multiple of the other's."""
    outline: Sequence[Sequence[float]] = ()
    """The other's corners, clockwise from its top left, as shares of this one's width and height."""


class Verdict(NamedTuple):
    kind: str
    first: Side = Side()
    second: Side = Side()

    @property
    def is_related(self) -> bool:
        return self.kind != UNRELATED

    def swapped(self) -> "Verdict":
        return Verdict(self.kind, self.second, self.first)

    def pack(self) -> bytes:
        return json.dumps(self if self.kind == COPY else [self.kind]).encode()

    @classmethod
    def unpack(cls, data: bytes) -> Self:
        kind, *sides = json.loads(data)
        return cls(kind, *(Side(*side) for side in sides))
