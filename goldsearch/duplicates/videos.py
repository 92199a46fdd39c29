"""Find videos that are copies of each other, from their stored keyframes. No file is opened."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from goldsearch.arrays import Floats
from goldsearch.duplicates.courses import SIZE, courses_of
from goldsearch.duplicates.judge import Item, recipe_key
from goldsearch.duplicates.ledger import Links
from goldsearch.duplicates.neighbours import pca_of
from goldsearch.duplicates.verdict import COPY, SIMILAR, UNRELATED, Side, Verdict
from goldsearch.search.pca import Pca
from goldsearch.search.timelines import Timeline, matches, timeline_from, timeline_of
from goldsearch.store.cache import Cache
from goldsearch.store.records import Description, pack_vector, unpack_vectors
from goldsearch.store.store import Store
from goldsearch.symmetry import SignedPermutation

_NEIGHBOURS = 12
_WHOLE = 0.85
_SURE_COURSE = 0.3  # two different videos that cut at the same moment come near this
_LIKE_COURSE = 0.12  # four times what chance gives
_TRIMMED = 0.97
_WITNESSES = 2


@dataclass(frozen=True)
class VideoJudge:
    store: Store
    cache: Cache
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
        looks = np.concatenate([self._compressed(digest, pca) for digest in among])
        courses = np.array([self._course(digest) for digest in among])
        verdicts: Links = {}
        for digest in new:
            by_look = np.argsort(-looks @ self._compressed(digest, pca)[0])[: _NEIGHBOURS + 1]
            # A copy in other colours looks different, but it changes alike.
            likeness = (courses @ self._courses(digest).T).max(axis=1)
            by_course = np.argsort(-likeness)[: _NEIGHBOURS + 1]
            for number in {*by_look.tolist(), *by_course[likeness[by_course] > _LIKE_COURSE].tolist()}:
                pair = min(digest, among[number]), max(digest, among[number])
                if among[number] != digest and pair not in verdicts:
                    verdicts[pair] = self.verdict(*pair)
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
        return self._as_copies(first, second)

    def vouched(self, links: Links) -> Links:
        """Two versions that were degraded in different ways may not match each other, but share other copies."""
        copies: dict[bytes, list[bytes]] = defaultdict(list)
        for (first, second), verdict in links.items():
            is_whole = verdict.kind == COPY and not (verdict.first.cropped or verdict.second.cropped)
            if is_whole and self.items[first].content.kind == "video":
                copies[first].append(second)
                copies[second].append(first)
        witnesses = Counter(pair for versions in copies.values() for pair in combinations(sorted(versions), 2))
        return {pair: self._as_copies(*pair) for pair, count in witnesses.items() if count >= _WITNESSES}

    def _as_copies(self, first: bytes, second: bytes) -> Verdict:
        contents = self.items[first].content, self.items[second].content
        ours, theirs = (content.duration or 0 for content in contents)
        # Bars add to one side of the frame, so the other side shows the resolution.
        ratios = contents[0].width / contents[1].width, contents[0].height / contents[1].height
        ratio = min(ratios) if contents[0].barred else max(ratios)
        return Verdict(
            COPY,
            Side(cropped=ours < _TRIMMED * theirs, framed=contents[0].barred, resolution=ratio),
            Side(cropped=theirs < _TRIMMED * ours, framed=contents[1].barred, resolution=1 / ratio),
        )

    @cached_property
    def _changes(self) -> list[SignedPermutation]:
        return [change for change in self.store.recipe.reorientations if change]

    @cached_property
    def _course_key(self) -> bytes:
        return b"course" + recipe_key(self.store.recipe)

    def _courses(self, digest: bytes) -> Floats:
        line = self._timeline(digest)
        return courses_of(line, self._changes) if line else np.zeros((1, SIZE), np.float32)

    def _course(self, digest: bytes) -> Floats:
        """Upright. It is cached, since it takes all of a video's keyframes."""
        if not (packed := self.cache.get(self._course_key + digest)):
            self.cache.put(self._course_key + digest, packed := pack_vector(self._courses(digest)[0]))
        return unpack_vectors([packed], SIZE).reshape(-1)

    def _timeline(self, digest: bytes) -> Timeline | None:
        with self.store.reading() as snapshot:
            if digest in self.unstored:
                return timeline_from(self.unstored[digest], snapshot.vector_size)
            return timeline_of(snapshot, digest)

    def _turned_towards(self, ours: Timeline, theirs: Timeline) -> Timeline:
        means = ours.shares @ ours.vectors, theirs.shares @ theirs.vectors
        best = max(self._changes, key=lambda change: float(change.apply(means[0]) @ means[1]), default=None)
        return ours._replace(vectors=best.apply(ours.vectors)) if best else ours

    def _compressed(self, digest: bytes, pca: Pca) -> Floats:
        """(1, components): of the pooled vector, averaged over its orientations so that a mirrored copy is near."""
        with self.store.reading() as snapshot:
            if digest in self.unstored:
                pooled = unpack_vectors([self.unstored[digest].rows[0].vector], snapshot.vector_size)
            else:
                pooled = snapshot.vectors(snapshot.rows_of(digest)[:1])[1]
        return pca.project(np.mean([change.apply(pooled) for change in self._changes] or [pooled], axis=0))
