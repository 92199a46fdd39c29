"""Answer searches on one store, keeping its derived files loaded and fresh."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from typing import NamedTuple

import numpy as np

from goldsearch.errors import StoreError
from goldsearch.filters import Filter
from goldsearch.indexing.lock import run_lock
from goldsearch.probes import Probe
from goldsearch.queries import Example
from goldsearch.search import derived, renewal
from goldsearch.search.derived import Derived
from goldsearch.search.hits import Candidate, Hit, hits_of
from goldsearch.search.ranking import Query, Ranker
from goldsearch.search.threads import ONE_BLAS_THREAD
from goldsearch.store.snapshot import Changes, Snapshot
from goldsearch.store.store import Store


class Request(NamedTuple):
    """All that is asked of a search, but for its examples."""

    top: int
    within: Filter
    unlike: Sequence[Example] = ()
    expand: bool = False
    min_score: float | None = None
    verify: bool = False


class Searcher:
    """Safe to share between threads."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._derived: Derived | None = None
        self._renewing = threading.Lock()

    def renew(self, *, refit: bool = False) -> None:
        """Bring the derived files up to date. The caller holds the run lock."""
        # Other threads go on searching the old files meanwhile.
        renewed = renewal.renew(self._store, self._derived, refit=refit)
        with self._renewing:
            self._derived = renewed

    def _current(self) -> Derived:
        with self._renewing:
            previous, self._derived = self._derived, renewal.for_search(self._store, self._derived)
            if self._derived is not previous and not self._derived.is_saved:
                # Saving spares the next search this work, but no search waits for it or fails over it.
                with suppress(StoreError, OSError), run_lock(self._store, "search", wait=False):
                    self._derived = derived.save(self._store, self._derived)
            return self._derived

    @contextmanager
    def view(self) -> Iterator[tuple[Snapshot, Derived, Changes]]:
        """A snapshot, with derived data and the changes that bring them level with it."""
        while True:
            current = self._current()
            with self._store.reading() as snapshot:
                pending = current.pending(snapshot)
                if pending is not None:
                    yield snapshot, current, pending
                    return

    def search(self, queries: Sequence[Sequence[Probe]], request: Request) -> list[list[Hit]]:
        """The hits for each query, which is one or more examples."""
        if not request.verify:
            with self.view() as view, ONE_BLAS_THREAD:
                return _hits(view[0], queries, _candidates(*view, queries, request, request.top), request)
        from goldsearch.search.verification import DEPTH, Verifier
        from goldsearch.store.cache import Cache

        depth = max(request.top, DEPTH)
        with self.view() as view, ONE_BLAS_THREAD:
            shortlists = [list(islice(found, depth)) for found in _candidates(*view, queries, request, depth)]
        # Opening pictures may take long, so no transaction is held meanwhile.
        with Cache(self._store.directory) as cache:
            reranked = [
                Verifier(self._store, cache).reranked([probe.pattern for probe in probes if probe.pattern], shortlist)
                for probes, shortlist in zip(queries, shortlists, strict=True)
            ]
        with self._store.reading() as snapshot:
            return _hits(snapshot, queries, reranked, request)


def _candidates(
    snapshot: Snapshot,
    current: Derived,
    pending: Changes,
    queries: Sequence[Sequence[Probe]],
    request: Request,
    count: int,
) -> Iterator[Iterator[Candidate]]:
    examples = [*request.unlike, *(probe.example for probes in queries for probe in probes)]
    if any(len(example.vector) != snapshot.vector_size for example in examples):
        raise StoreError("the index changed its recipe during this search; try again")
    unlike = np.stack([example.vector for example in request.unlike]) if request.unlike else None
    unwanted = [row for example in request.unlike for row in example.rows]
    asked = [
        Query(
            np.stack([probe.orientations for probe in probes]),
            [row for probe in probes for row in probe.example.rows],
            unlike,
            unwanted,
        )
        for probes in queries
    ]
    ranker = Ranker(snapshot, current, pending, None if request.within.is_open else request.within)
    for probes, query, ranking in zip(queries, asked, ranker.rank(asked, count, expand=request.expand), strict=True):
        clip = probes[0].example.timeline if len(probes) == 1 else None
        if clip or snapshot.has_videos:
            from goldsearch.search.clips import ranked_with_videos

            ranking = ranked_with_videos(ranker, query, ranking, clip, count)
        yield (found for found in ranking if request.min_score is None or found.similarity >= request.min_score)


def _hits(
    snapshot: Snapshot, queries: Sequence[Sequence[Probe]], rankings: Iterable[Iterable[Candidate]], request: Request
) -> list[list[Hit]]:
    own_paths = [{path for probe in probes for path in probe.example.paths} for probes in queries]
    return [
        hits_of(snapshot, ranking, top=request.top, under=request.within.folder, own_paths=own)
        for ranking, own in zip(rankings, own_paths, strict=True)
    ]
