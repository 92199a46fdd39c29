"""Compare new pictures with their nearest neighbours."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

import numpy as np

from goldsearch.arrays import Floats, Pixels
from goldsearch.duplicates.judge import Judge, recipe_key
from goldsearch.duplicates.ledger import Links
from goldsearch.duplicates.neighbours import MOST_NEIGHBOURS, Impression, Neighbours, Probe
from goldsearch.duplicates.sketch import GLANCE_SIDE, Look
from goldsearch.duplicates.verdict import Verdict
from goldsearch.errors import ImageError, ReadError
from goldsearch.indexing.report import Progress
from goldsearch.recipes import Recipe
from goldsearch.search.parallel import in_parallel
from goldsearch.store.cache import Cache
from goldsearch.store.records import pack_vector, unpack_vectors
from goldsearch.store.store import Store

_FIRST_NEIGHBOURS = 3
_FURTHER_NEIGHBOURS = 2
_FRAMED_BELOW = 0.9
_PER_BATCH = 512


@dataclass(frozen=True)
class Examination:
    store: Store
    recipe: Recipe
    cache: Cache
    judge: Judge
    rows: Mapping[bytes, int]
    """The contents among which neighbours are sought."""
    unstored: Mapping[bytes, bytes]
    """The packed vectors of any other contents."""
    workers: int | None
    progress: Progress
    _verdicts: dict[tuple[bytes, bytes], Verdict | None] = field(default_factory=dict)

    def run(self, new: Sequence[bytes]) -> tuple[Links, set[bytes]]:
        """The related pairs, and those of the new contents that could not be finished."""
        neighbours, probes = self._neighbours, {}  # made here, before threads ask for it
        unread = [digest for digest in sorted(self.rows.keys() - set(new)) if not self._recall(digest)]
        jobs = [(digest, True) for digest in sorted(new)] + [(digest, False) for digest in unread]
        for done, found in enumerate(in_parallel(lambda job: self._study(*job), jobs, self.workers)):
            digest = jobs[done][0]
            if found and digest in self.rows:
                neighbours.add(digest, found[0])
            if found and found[1]:
                probes[digest] = found[1]
            self.progress(done + 1, len(jobs) + len(new))
        unfinished, waiting, done = set(new) - probes.keys(), iter(probes), len(jobs)
        while batch := {digest: probes[digest] for digest in islice(waiting, _PER_BATCH)}:
            self._compare_with_neighbours(batch)
            self.progress(done := done + len(batch), len(jobs) + len(new))
        # A pair that was put off is found again by its unreadable member, once that can be read.
        put_off = (pair for pair, verdict in self._verdicts.items() if verdict is None)
        unfinished.update(digest for pair in put_off for digest in pair if digest in self.judge.unreadable)
        return {pair: verdict for pair, verdict in self._verdicts.items() if verdict and verdict.is_related}, unfinished

    @cached_property
    def _neighbours(self) -> Neighbours:
        return Neighbours(self.store, self.rows)

    @cached_property
    def _impression_key(self) -> bytes:
        return b"impression" + recipe_key(self.recipe)

    def _recall(self, digest: bytes) -> bool:
        if packed := self.cache.get(self._impression_key + digest):
            glance, inner = np.frombuffer(packed, np.uint8, GLANCE_SIDE**2).copy(), packed[GLANCE_SIDE**2 :]
            vector = unpack_vectors([inner], self.recipe.size)[0] if inner else None
            self._neighbours.add(digest, Impression(glance, vector))
        return bool(packed)

    def _study(self, digest: bytes, is_new: bool) -> tuple[Impression, Probe | None] | None:
        with suppress(ImageError):
            pixels, look = (self.judge.study if is_new else self.judge.look)(digest)
            inner = self.recipe.encode(look.inside(pixels)) if look.framed_share < _FRAMED_BELOW else None
            packed = b"" if inner is None else pack_vector(inner)
            self.cache.put(self._impression_key + digest, look.glance.tobytes() + packed)
            return Impression(look.glance, inner), self._probe(digest, pixels, look, inner) if is_new else None
        return None

    def _probe(self, digest: bytes, pixels: Pixels, look: Look, inner: Floats | None) -> Probe:
        views = [self._turned(self._vector(digest), pixels)]
        if inner is not None:
            views.append(self._turned(inner, look.inside(pixels)))
        short = self._neighbours.pca.project(np.concatenate(views)).astype(np.float16)
        return Probe(short.reshape(len(views), -1, short.shape[-1]), look.glance)

    def _turned(self, vector: Floats, pixels: Pixels) -> Floats:
        """The vector, then those of the turned picture.

        A recipe without a map for that describes only the mirror image. The glance finds whole pictures however turned.
        """
        if changes := [change for change in self.recipe.reorientations[1:] if change]:
            return np.stack([vector, *(change.apply(vector) for change in changes)])
        return np.stack([vector, self.recipe.encode(np.ascontiguousarray(pixels[:, ::-1]))])

    def _vector(self, digest: bytes) -> Floats:
        if digest in self.unstored:
            return unpack_vectors([self.unstored[digest]], self.recipe.size).reshape(-1)
        with self.store.reading() as snapshot:
            found, vectors = snapshot.vectors([self.rows[digest]])
        if not len(found):
            raise ReadError("it left the index meanwhile")
        return vectors.reshape(-1)

    def _compare_with_neighbours(self, probes: Mapping[bytes, Probe]) -> None:
        """Go down each list for as long as it yields related pictures: copies and bursts can crowd out a crop."""
        alike = zip(probes, self._neighbours.by_glance(list(probes.values())), strict=True)
        self._compare((digest, other) for digest, others in alike for other in others if other != digest)
        nearest = zip(probes, self._neighbours.by_vector(list(probes.values())), strict=True)
        queues = {digest: [other for other in others if other != digest] for digest, others in nearest}
        start = 0
        for stop in range(_FIRST_NEIGHBOURS, MOST_NEIGHBOURS + 1, _FURTHER_NEIGHBOURS):
            self._compare((digest, other) for digest, others in queues.items() for other in others[start:stop])
            queues = {
                digest: others
                for digest, others in queues.items()
                if any(self._is_related(digest, other) for other in others[stop - _FURTHER_NEIGHBOURS : stop])
            }
            start = stop

    def _compare(self, pairs: Iterable[tuple[bytes, bytes]]) -> None:
        fresh = [pair for pair in dict.fromkeys(_ordered(*pair) for pair in pairs) if pair not in self._verdicts]
        verdicts = in_parallel(lambda pair: self.judge.verdict(*pair), fresh, self.workers)
        self._verdicts.update(zip(fresh, verdicts, strict=True))

    def _is_related(self, first: bytes, second: bytes) -> bool:
        verdict = self._verdicts[_ordered(first, second)]
        return verdict is not None and verdict.is_related


def _ordered(first: bytes, second: bytes) -> tuple[bytes, bytes]:
    return min(first, second), max(first, second)
