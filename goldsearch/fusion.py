"""Late fusion (section 6.3 of the GOLD paper): average the scores that several indexes give the same files."""

import logging
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import TypeGuard

from goldsearch.collection import Collection, PathLike
from goldsearch.errors import GoldsearchError, ImageError
from goldsearch.filters import Filter
from goldsearch.indexing.fitting import pictures_in
from goldsearch.indexing.reach import indexed_file
from goldsearch.media.decode import ImageLike
from goldsearch.probes import Probe, probes_of
from goldsearch.search.hits import SCORE_DIGITS, Hit
from goldsearch.searching import Request, Searcher
from goldsearch.store.labels import concept_key
from goldsearch.store.store import Store
from goldsearch.tagging import Tagged

_LEAST_DEPTH = 100
_DEPTH_PER_HIT = 3
_log = logging.getLogger(__name__)


class Fusion:
    """Two or more indexes, as folders or collections. Only files that are in all of them are listed."""

    def __init__(self, *indexes: Collection | PathLike) -> None:
        self.collections = [index if isinstance(index, Collection) else Collection(index) for index in indexes]
        if len({collection.directory.resolve() for collection in self.collections}) < max(len(indexes), 2):
            raise GoldsearchError("fusion needs two or more indexes, each named once")
        self._stores = [Store(collection.directory) for collection in self.collections]
        self._searchers = list(map(Searcher, self._stores))
        if len({len(collection) for collection in self.collections}) > 1:
            _log.warning("The indexes hold different numbers of files; only those in all of them can be listed.")

    def search(self, *examples: ImageLike, top: int = 10, under: PathLike | None = None) -> list[Hit]:
        """The files with the best mean score. Each index proposes its best, and every index then scores them all."""
        if top < 1 or not examples:
            raise ValueError("a search needs an example, and a top of more than 0")
        members = [
            (s, searcher, _probes(s, examples)) for s, searcher in zip(self._stores, self._searchers, strict=True)
        ]
        depth, proposed = max(_LEAST_DEPTH, _DEPTH_PER_HIT * top), set[Path]()
        for store, searcher, probes in members:
            with store.reading() as snapshot:
                within = Filter(snapshot, under)
            proposed.update(hit.path for hit in searcher.search([probes], Request(depth, within))[0])
        lists = []
        for store, searcher, probes in members:
            with store.reading() as snapshot:
                files = [file for path in proposed if (file := indexed_file(snapshot, str(path)))]
                within = Filter(snapshot, under, {row for file in files for row in snapshot.rows_of(file.digest)})
                copies = sum(len(list(snapshot.files_of(digest))) for digest in {file.digest for file in files})
            lists.append(searcher.search([probes], Request(copies, within))[0] if files else [])
        if not (hits := _averaged(lists, top)) and proposed:
            raise GoldsearchError("the indexes have none of their best matches in common; index the same files in each")
        return hits

    def find(self, name: str, *, top: int = 10, under: PathLike | None = None) -> list[Hit]:
        """The files with the highest mean probability of a concept, which each index must have been taught."""
        if top < 1:
            raise ValueError(f"top must be more than 0, not {top}")
        self._shared_concepts([name])
        return _averaged([c.concepts.find(name, top=max(len(c), 1), under=under) for c in self.collections], top)

    def tag(
        self, *images: ImageLike, concepts: Sequence[str] = (), threshold: float = 0.5
    ) -> Iterator[Tagged | ImageError]:
        """For each picture or folder's pictures, the mean probabilities; by default of the concepts that all know."""
        names = self._shared_concepts([concepts] if isinstance(concepts, str) else concepts)
        if not images:
            raise ValueError("name the pictures or folders to tag")
        # A folder is listed here, so that every index is asked about the very same pictures.
        images = tuple(found for image in images for found in (pictures_in(image) if _is_folder(image) else [image]))
        for outcomes in zip(
            *(c.concepts.tag(*images, concepts=names) for c in self.collections if images), strict=True
        ):
            results = [outcome for outcome in outcomes if isinstance(outcome, Tagged)]
            if len(results) < len(outcomes):
                yield next(outcome for outcome in outcomes if isinstance(outcome, ImageError))
                continue
            scores = dict(zip(names, map(fmean, zip(*(r.scores.values() for r in results), strict=True)), strict=True))
            tags = sorted((name for name in names if scores[name] >= threshold), key=lambda name: -scores[name])
            yield Tagged(results[0].path, scores, tags)

    def _shared_concepts(self, wanted: Sequence[str]) -> list[str]:
        known = [{concept_key(one.name): one.name for one in c.concepts.all()} for c in self.collections]
        for name in wanted:
            for collection, names in zip(self.collections, known, strict=True):
                if concept_key(name) not in names:
                    raise GoldsearchError(f"the index in {collection.directory} has no concept named {name}")
        keys = dict.fromkeys(map(concept_key, wanted)) or [key for key in known[0] if all(key in k for k in known)]
        if not keys:
            raise GoldsearchError("the indexes share no concept; run the same `goldsearch concept train` on each")
        return [known[0][key] for key in keys]


def _is_folder(image: ImageLike) -> TypeGuard[PathLike]:
    return isinstance(image, str | os.PathLike) and os.path.isdir(os.path.expanduser(image))


def _probes(store: Store, examples: Sequence[ImageLike]) -> list[Probe]:
    probes = []
    for outcome in probes_of(store, examples, None, verify=False):
        if isinstance(outcome, ImageError):
            raise outcome
        probes.append(outcome)
    return probes


def _averaged(lists: Sequence[Sequence[Hit]], top: int) -> list[Hit]:
    """Among equals, the first index's order holds."""
    by_path = [{hit.path: hit for hit in hits} for hits in lists]
    shared = ([hits[hit.path] for hits in by_path] for hit in lists[0] if all(hit.path in hits for hits in by_path))
    best = sorted(shared, key=lambda same: -fmean(hit.score for hit in same))[:top]
    return [
        replace(
            same[0],
            rank=rank,
            score=round(fmean(hit.score for hit in same), SCORE_DIGITS),
            similarity=round(fmean(hit.similarity for hit in same), SCORE_DIGITS),
        )
        for rank, same in enumerate(best, start=1)
    ]
