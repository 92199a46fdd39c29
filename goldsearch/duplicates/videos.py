"""Find videos that are copies of each other, from their stored keyframes. No file is opened."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from goldsearch.arrays import Floats
from goldsearch.duplicates.judge import Item
from goldsearch.duplicates.ledger import Links
from goldsearch.duplicates.neighbours import pca_of
from goldsearch.duplicates.verdict import COPY, SIMILAR, UNRELATED, Side, Verdict
from goldsearch.search.pca import Pca
from goldsearch.search.timelines import Timeline, matches, timeline_from, timeline_of
from goldsearch.store.records import Description, unpack_vectors
from goldsearch.store.store import Store, recipe_of

_NEIGHBOURS = 12
_WHOLE = 0.85
_SURE_COURSE = 0.3  # two different videos that cut at the same moment come near this
_TRIMMED = 0.97


@dataclass(frozen=True)
class VideoJudge:
    store: Store
    items: Mapping[bytes, Item]
    unstored: Mapping[bytes, Description]
    """Videos that are not in the store."""

    def links(self, new: Sequence[bytes], among: Sequence[bytes]) -> Links:
        """Compare each new video with those most like it."""
        if not new or not among:
            return {}
        new, among = sorted(new), sorted(among)
        with self.store.reading() as snapshot:
            pooled = np.array([row for digest in among for row in snapshot.rows_of(digest)[:1]], np.int64)
        pca = pca_of(self.store, pooled)
        others = np.concatenate([self._compressed(digest, pca) for digest in among])
        lengths = np.array([self._log_length(digest) for digest in among])
        verdicts: Links = {}
        for digest in new:
            by_look = np.argsort(-others @ self._compressed(digest, pca)[0])
            # A copy in other colours looks different, but is usually as long as its original.
            as_long = by_look[np.abs(lengths[by_look] - self._log_length(digest)) < 1 - _TRIMMED]
            for number in {*by_look[: _NEIGHBOURS + 1].tolist(), *as_long[: _NEIGHBOURS + 1].tolist()}:
                if among[number] != digest and (among[number], digest) not in verdicts:
                    verdicts[digest, among[number]] = self.verdict(digest, among[number])
        return {pair: verdict for pair, verdict in verdicts.items() if verdict.is_related}

    def verdict(self, first: bytes, second: bytes) -> Verdict:
        """Copies share nearly all of both. An excerpt, or a version with much added, is only similar."""
        ours, theirs = self._timeline(first), self._timeline(second)
        if ours is None or theirs is None:
            return Verdict(UNRELATED)
        found = matches(self._turned_towards(ours, theirs), theirs)
        shared, (shorter, longer) = sum(match.seconds for match in found), sorted([ours.duration, theirs.duration])
        # A picture that never changes matches at any offset, so only the lengths can tell two such videos apart.
        course = max((match.course for match in found), default=0)
        is_sure = course >= _SURE_COURSE or (not course and shorter >= _TRIMMED * longer)
        if not (found and is_sure and shared >= _WHOLE * longer):
            return Verdict(SIMILAR if found and shared >= _WHOLE * shorter else UNRELATED)
        contents = self.items[first].content, self.items[second].content
        # Bars add to one side of the frame, so the other side shows the resolution.
        ratios = contents[0].width / contents[1].width, contents[0].height / contents[1].height
        ratio = min(ratios) if contents[0].barred else max(ratios)
        return Verdict(
            COPY,
            Side(cropped=ours.duration < _TRIMMED * theirs.duration, framed=contents[0].barred, resolution=ratio),
            Side(cropped=theirs.duration < _TRIMMED * ours.duration, framed=contents[1].barred, resolution=1 / ratio),
        )

    def _log_length(self, digest: bytes) -> float:
        return math.log1p(self.items[digest].content.duration or 0)

    def _timeline(self, digest: bytes) -> Timeline | None:
        with self.store.reading() as snapshot:
            if digest in self.unstored:
                return timeline_from(self.unstored[digest], snapshot.vector_size)
            return timeline_of(snapshot, digest)

    def _turned_towards(self, ours: Timeline, theirs: Timeline) -> Timeline:
        changes = [change for change in self.store.recipe.reorientations if change]
        means = ours.shares @ ours.vectors, theirs.shares @ theirs.vectors
        best = max(changes, key=lambda change: float(change.apply(means[0]) @ means[1]), default=None)
        return ours._replace(vectors=best.apply(ours.vectors)) if best else ours

    def _compressed(self, digest: bytes, pca: Pca) -> Floats:
        """(1, components): of the pooled vector, averaged over its orientations so that a mirrored copy is near."""
        with self.store.reading() as snapshot:
            changes = [change for change in recipe_of(snapshot).reorientations if change]
            if digest in self.unstored:
                pooled = unpack_vectors([self.unstored[digest].rows[0].vector], snapshot.vector_size)
            else:
                pooled = snapshot.vectors(snapshot.rows_of(digest)[:1])[1]
        return pca.project(np.mean([change.apply(pooled) for change in changes] or [pooled], axis=0))
