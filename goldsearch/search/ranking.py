"""Rank in two stages: a shortlist from FAISS, then exact scores from the stored vectors."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from goldsearch.arrays import Floats, Integers
from goldsearch.encoders.normalise import l2_normalised
from goldsearch.search.derived import Derived
from goldsearch.search.hits import SCORE_DIGITS, Candidate
from goldsearch.search.shortlist import Selection
from goldsearch.store.snapshot import Changes, Snapshot

_LEAST_SHORTLIST = 192
_SHORTLIST_PER_HIT = 3
_BLOCK_NUMBERS = 300_000
# A mirrored or turned match loses this share of its distance from 1. A true copy keeps its score, while chance
# resemblances, which get seven more tries, do not crowd out upright ones.
_TURN_PENALTY = 0.1
_UNLIKE_WEIGHT = 0.5
_EXPANSION_ROWS = 3
_EXPANSION_POWER = 2
_ROWS_PER_LOOK = 16
_MOST_SIEVED = 32
_SIEVE_PATIENCE = 8


@dataclass(frozen=True)
class Query:
    examples: Floats
    """(examples, orientations, size). The first orientation is the upright one."""
    own_rows: Sequence[int] = ()
    """The rows of those examples that are indexed. They are always scored."""
    unlike: Floats | None = None
    """(examples, size): what the hits should not look like."""
    unwanted_rows: Sequence[int] = ()


class RowFilter(Protocol):
    """Says which rows may be returned, one by one or all at once."""

    @property
    def is_listed(self) -> bool: ...

    def passes(self, snapshot: Snapshot, row: int) -> bool: ...

    def listed(self, snapshot: Snapshot) -> set[int]: ...


@dataclass(frozen=True)
class Ranker:
    """Ranks within one snapshot of the store."""

    snapshot: Snapshot
    derived: Derived
    pending: Changes
    within: RowFilter | None = None

    def rank(self, queries: Sequence[Query], top: int, *, expand: bool = False) -> Iterator[Iterator[Candidate]]:
        """For each query, some rows, best first. Fewer than `top` only if there are no more."""
        directions = [self._direction(query) for query in queries]
        if expand:
            first = self._rankings(queries, directions, _EXPANSION_ROWS)
            directions = [self._expanded(*parts) for parts in zip(queries, directions, first, strict=True)]
        for query, ranking in zip(queries, self._rankings(queries, directions, top), strict=True):
            yield self._candidates(query, *ranking)

    def _direction(self, query: Query) -> Floats:
        """(orientations, size): Rocchio's rule, towards the examples and away from the negative ones."""
        direction = l2_normalised(self.derived.pca.whitened(query.examples).sum(axis=0))
        if query.unlike is None:
            return direction
        away = l2_normalised(self.derived.pca.whitened(query.unlike).sum(axis=0))
        return l2_normalised(direction - _UNLIKE_WEIGHT * away)

    def _expanded(self, query: Query, direction: Floats, ranking: tuple[Integers, Floats]) -> Floats:
        """Weighted query expansion (Radenovic, Tolias and Chum, 2018): the best hits join in, the weaker less."""
        rows, scores = ranking
        best = np.flatnonzero(~np.isin(rows, query.own_rows))[:_EXPANSION_ROWS]
        hits = self.derived.pca.whitened(self.snapshot.vectors(rows[best].tolist())[1])
        return l2_normalised(direction + np.maximum(scores[best], 0) ** _EXPANSION_POWER @ hits)

    def _candidates(self, query: Query, rows: Integers, scores: Floats) -> Iterator[Candidate]:
        """Lazily, because most of a shortlist is never shown."""
        examples = query.examples.reshape(-1, query.examples.shape[-1])
        for start in range(0, len(rows), _ROWS_PER_LOOK):
            some = slice(start, start + _ROWS_PER_LOOK)
            cosines = (self.snapshot.vectors(rows[some].tolist())[1] @ examples.T).max(axis=1)
            for row, score, cosine in zip(rows[some].tolist(), scores[some].tolist(), cosines.tolist(), strict=True):
                yield Candidate(row, score, min(round(cosine, SCORE_DIGITS), 1.0))

    def _rankings(
        self, queries: Sequence[Query], directions: Sequence[Floats], top: int
    ) -> Iterator[tuple[Integers, Floats]]:
        all_forms = self.derived.pca.compress(np.concatenate(directions)).reshape(len(queries), len(directions[0]), -1)
        for query, direction, forms in zip(queries, directions, all_forms, strict=True):
            wanted = top + len(query.unwanted_rows)
            count = max(_LEAST_SHORTLIST, _SHORTLIST_PER_HIT * wanted)
            shortlist = self._shortlist(forms, count)
            # The keyframes of a few videos may fill a shortlist.
            while self.snapshot.has_videos and len(shortlist) == count and self._contents(shortlist) < 2 * wanted:
                count *= 3
                shortlist = self._shortlist(forms, count)
            candidates = {*shortlist, *filter(self._passes, self.pending.added.union(query.own_rows))}
            yield self._rescored(direction, sorted(candidates.difference(query.unwanted_rows)))

    def _contents(self, rows: list[int]) -> int:
        return len(set(map(self.snapshot.digest_of, rows)))

    def _passes(self, row: int) -> bool:
        return self.within is None or self.within.passes(self.snapshot, row)

    def _shortlist(self, forms: Floats, count: int) -> list[int]:
        if self.within is None:
            return self._nearest(forms, count)
        if not self.within.is_listed and (found := self._sieved(forms, count)):
            return found
        allowed = self.within.listed(self.snapshot)
        return list(allowed) if len(allowed) < count else self._nearest(forms, count, self._selection)

    def _sieved(self, forms: Floats, count: int) -> list[int] | None:
        """A filter that lets much through is costly to list, and cheap to try on the nearest rows."""
        # Where one row in this many passes, both take about as long.
        found, rarity = [], min(math.isqrt(self.derived.manifest.rows // count) + 1, _MOST_SIEVED)
        for tried, row in enumerate(self._nearest(forms, rarity * count)):
            if self._passes(row):
                found.append(row)
            if len(found) == count:
                return found
            if tried > rarity * (len(found) + _SIEVE_PATIENCE):
                break
        return None

    @cached_property
    def _selection(self) -> Selection | None:
        return Selection(np.fromiter(self.within.listed(self.snapshot), np.int64)) if self.within else None

    def _nearest(self, forms: Floats, count: int, only: Selection | None = None) -> list[int]:
        removed = self.pending.removed
        rows = self.derived.shortlist.nearest(forms, _handicaps(len(forms)), count + len(removed), only)
        return [row for row in rows if row not in removed][:count]

    def _rescored(self, direction: Floats, candidates: list[int]) -> tuple[Integers, Floats]:
        similarities = self.derived.pca.similarities(direction)
        step = max(1, _BLOCK_NUMBERS // direction.shape[-1])
        rows, scores = [np.empty(0, np.int64)], [np.empty(0, np.float32)]
        for start in range(0, len(candidates), step):
            found, vectors = self.snapshot.vectors(candidates[start : start + step])
            rows.append(found)
            scores.append(_penalised(similarities(vectors)).max(axis=1))
        all_scores = np.clip(np.concatenate(scores), -1, 1)
        order = np.argsort(-all_scores, kind="stable")
        return np.concatenate(rows)[order], all_scores[order]


def _handicaps(orientations: int) -> Floats:
    return np.array([0] + [_TURN_PENALTY] * (orientations - 1), np.float32)


def _penalised(scores: Floats) -> Floats:
    """Of (count, orientations) scores."""
    return np.asarray(scores - _handicaps(scores.shape[1]) * (1 - scores))
