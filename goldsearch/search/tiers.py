"""The shortlist of a changing collection: segments that never change, and the rows of theirs that have gone.

The first segment is built by a refit, and stands until the next. Additions form new ones, which are merged with their
like, so that there are only logarithmically many.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import TypeAlias

import numpy as np

from goldsearch.arrays import Floats, Integers
from goldsearch.search.shortlist import Segment, Selection

LARGEST_SEGMENT = 2_000_000
"""Building one takes about 1 KB of memory for each row."""
_GROWTH = 2

Block: TypeAlias = tuple[Integers, Floats]
Keep: TypeAlias = Callable[[Segment], Segment]
"""Gets each segment once it is built, and may exchange it for a mapped file."""


@dataclass(frozen=True)
class Shortlist:
    segments: tuple[Segment, ...] = ()
    gone: Integers = field(default_factory=lambda: np.empty(0, np.int64))

    def rows(self) -> Integers:
        """Ascending."""
        return np.setdiff1d(np.concatenate([self.gone, *(segment.rows() for segment in self.segments)]), self.gone)

    def changed(self, added: Iterable[Block], count: int, removed: Integers, keep: Keep, *, most: int) -> "Shortlist":
        """With up to `count` rows added, and others removed. Merges stop short of `most` rows."""
        kept, merged = list(self.segments), list[Segment]()
        while count and len(kept) > 1 and len(kept[-1]) <= min(_GROWTH * count, most - count):
            merged.append(kept.pop())
            count += len(merged[-1])
        gone, arrived = np.union1d(self.gone, removed), [np.empty(0, np.int64)]

        def noted(block: Block) -> Block:
            arrived.append(block[0])
            return block

        present = Selection(gone, excluding=True)
        survivors = (_selected(block, present) for segment in merged for block in segment.blocks())
        kept += map(keep, _segments_of(chain(survivors, map(noted, added)), count))
        # A row that has come back may now be in two segments, which does no harm.
        return Shortlist(tuple(kept), np.setdiff1d(gone, np.concatenate(arrived)) if len(gone) else gone)

    @cached_property
    def _present(self) -> Selection | None:
        return Selection(self.gone, excluding=True) if len(self.gone) else None

    def nearest(self, forms: Floats, handicaps: Floats, count: int, only: Selection | None = None) -> list[int]:
        """The `count` rows nearest to any of the (forms, size) forms of a query, best first, or all there are.

        Each form loses its share in `handicaps` of a score's distance from 1.
        """
        all_rows: list[Integers] = [np.empty(0, np.int64)]
        all_scores: list[Floats] = [np.empty(0, np.float32)]
        for segment in self.segments:
            rows, scores = segment.nearest(forms, handicaps, count, only or self._present)
            found = np.nonzero(rows >= 0)
            all_rows.append(rows[found])
            all_scores.append(scores[found] - handicaps[found[0]] * (1 - scores[found]))
        best_first = np.concatenate(all_rows)[np.argsort(-np.concatenate(all_scores), kind="stable")]
        return list(dict.fromkeys(best_first.tolist()))[:count]


def _selected(block: Block, selection: Selection) -> Block:
    admitted = selection.admits(block[0])
    return block[0][admitted], block[1][admitted]


def _segments_of(blocks: Iterable[Block], count: int) -> Iterator[Segment]:
    """Gather up to `count` rows into as few segments as may hold them, one at a time."""
    room = -(-count // max(-(-count // LARGEST_SEGMENT), 1))
    rows, vectors, filled = np.empty(room, np.int64), np.empty((0, 0), np.float16), 0
    for some_rows, some_vectors in blocks:
        if not len(vectors):
            vectors = np.empty((room, some_vectors.shape[1]), np.float16)
        while taken := min(len(some_rows), room - filled):
            rows[filled : filled + taken], vectors[filled : filled + taken] = some_rows[:taken], some_vectors[:taken]
            some_rows, some_vectors, filled = some_rows[taken:], some_vectors[taken:], filled + taken
            if filled == room:
                yield Segment.of(rows, vectors)
                filled = 0
    if filled:
        yield Segment.of(rows[:filled], vectors[:filled])
