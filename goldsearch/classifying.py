"""`Collection.concepts`: teach, find and tag. Only training imports scikit-learn, which takes a second to load."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from goldsearch.concepts.finding import Finder
from goldsearch.concepts.scoring import all_scores, model_version
from goldsearch.errors import ConceptError, ImageError
from goldsearch.filters import Filter
from goldsearch.indexing.report import Progress, Skipped, no_progress
from goldsearch.search.hits import Hit
from goldsearch.store import labels as stored
from goldsearch.store.labels import concept_key
from goldsearch.store.store import Store

if TYPE_CHECKING:
    from goldsearch.concepts.lessons import Lesson
    from goldsearch.media.decode import ImageLike
    from goldsearch.tagging import Tagged

PathLike: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = PathLike | Iterable[PathLike]


@dataclass(frozen=True)
class Concept:
    name: str
    yes: int
    """Pictures that are said to show it."""
    no: int
    """Pictures that are said or implied not to."""
    average_precision: float | None
    """Cross-validated, from 0 to 1. None if there are too few examples to tell."""


@dataclass(frozen=True)
class TrainReport:
    concepts: list[Concept]
    solver: str
    """`batch` or `sgd`."""
    cost: float
    epochs: int
    skipped: list[Skipped] = field(default_factory=list)


class Concepts:
    """The concepts of one collection. Names are matched without regard to case."""

    def __init__(self, open_store: Callable[..., Store]) -> None:
        self._open_store = open_store

    def train(self, name: str, *, yes: Paths = (), no: Paths = (), progress: Progress = no_progress) -> TrainReport:
        """Add examples to a concept, new or not, and train it. They are files or folders, indexed or not."""
        from goldsearch.concepts.lessons import from_examples

        return self._teach(from_examples(name, _each(yes), _each(no)), progress)

    def train_folders(self, parent: PathLike, *, progress: Progress = no_progress) -> TrainReport:
        """Train a concept for each subfolder, with the other subfolders as its negatives."""
        from goldsearch.concepts.lessons import from_folders

        return self._teach(from_folders(parent), progress)

    def train_table(self, table: PathLike, *, progress: Progress = no_progress) -> TrainReport:
        """Train the concepts of a CSV file of paths and labels."""
        from goldsearch.concepts.intake import Memory
        from goldsearch.concepts.table import from_table

        with self._open_store(create=True).reading() as snapshot:
            memory = Memory(snapshot)
            lesson = from_table(table, lambda path: memory.digest_at(path) is not None)
        return self._teach(lesson, progress)

    def unlabel(self, name: str, *paths: PathLike) -> int:
        """Retract what is said of files or folders for one concept, and train it again. Return how many had a label."""
        from goldsearch.teaching import unlabel

        return unlabel(self._open_store(), self._keys([name])[0], paths)

    def remove(self, *names: str) -> None:
        """Delete concepts and their labels."""
        from goldsearch.concepts.labelling import forget

        keys = self._keys(names) if names else []
        with self._open_store().writing() as batch:
            for key in keys:
                forget(batch, key)

    def all(self) -> list[Concept]:
        """All concepts by name, as of their last training."""
        return self._described(self._keys(()))

    def find(self, name: str, *, top: int = 10, at_least: float = 0, under: PathLike | None = None) -> list[Hit]:
        """The files most likely to show a concept. A hit's score is its probability."""
        with self._finder(name, top, under) as finder:
            return finder.best(top, at_least)

    def suggest(self, name: str, *, top: int = 10, under: PathLike | None = None) -> list[Hit]:
        """The unlabelled pictures whose labels would teach a concept the most."""
        with self._finder(name, top, under) as finder:
            return finder.most_instructive(top)

    def rows_showing(self, names: Sequence[str]) -> set[int]:
        """The store's rows that show all of the concepts, for filtering a search."""
        sets = []
        for name in names:
            with self._finder(name, 1, None) as finder:
                sets.append(finder.rows_showing())
        return set.intersection(*sets)

    def are_trained(self, names: Sequence[str]) -> bool:
        """Whether using these concepts needs no `catch_up`."""
        return self._stale().isdisjoint(self._keys(names))

    def catch_up(self, names: Sequence[str]) -> list[str]:
        """Train those whose labels or recipe have changed without that, as any use of them does. Return their keys."""
        keys, stale = self._keys(names), self._stale()
        if stale.intersection(keys):
            from goldsearch.teaching import catch_up

            catch_up(self._open_store(), stale, needed=keys)
        return keys

    def tag(
        self, *images: ImageLike, concepts: Sequence[str] = (), threshold: float = 0.5
    ) -> Iterator[Tagged | ImageError]:
        """For each picture in turn, its probabilities, or the error that kept it from being read.

        `images` are files, folders, bytes, arrays or PIL images; by default, the whole collection.
        """
        from goldsearch.tagging import tag

        keys = self.catch_up([concepts] if isinstance(concepts, str) else concepts)
        if not keys:
            raise ConceptError("there are no concepts yet; teach one with `goldsearch concept train`")
        return tag(self._open_store(), images, keys, threshold)

    def export_tags(self, target: PathLike, results: Iterable[Tagged], *, overwrite: bool = False) -> int:
        """Write results of `tag` as CSV that is safe to open in a spreadsheet. Return their number."""
        from goldsearch.tagging import tag_rows, write_csv

        return write_csv(target, tag_rows(results), overwrite=overwrite)

    def labels(self) -> dict[Path, dict[str, bool]]:
        """For each labelled picture, under one of its paths, whether it shows each concept that is known of it."""
        from goldsearch.concepts.listing import labels_by_path

        with self._open_store().reading() as snapshot:
            return {Path(path): answers for path, answers in labels_by_path(snapshot).items()}

    def export_labels(self, target: PathLike, *, overwrite: bool = False) -> int:
        """Write all labels as the CSV that `train_table` reads. Return the number of pictures."""
        from goldsearch.tagging import write_csv

        names = [concept.name for concept in self.all()]
        words = {True: "yes", False: "no", None: "?"}
        rows = ([str(path), *(words[said.get(name)] for name in names)] for path, said in self.labels().items())
        return write_csv(target, chain([["path", *names]], rows), overwrite=overwrite)

    def _teach(self, lesson: Lesson, progress: Progress) -> TrainReport:
        from goldsearch.teaching import teach

        keys, trained, skipped = teach(self._open_store(create=True), lesson, progress)
        return TrainReport(self._described(keys), trained.solver, trained.cost, trained.epochs, skipped)

    def _keys(self, names: Sequence[str]) -> list[str]:
        """The keys of these concepts, or of all."""
        with self._open_store().reading() as snapshot:
            records = stored.concept_records(snapshot)
        for name in names:
            if concept_key(name) not in records:
                raise ConceptError(f"there is no concept named {name}; `goldsearch concept list` shows them")
        return list(dict.fromkeys(map(concept_key, names))) or list(records)

    def _stale(self) -> set[str]:
        with self._open_store().reading() as snapshot:
            records = stored.concept_records(snapshot)
            return {key for key, record in records.items() if record.trained != model_version(snapshot, record)}

    def _described(self, keys: Iterable[str]) -> list[Concept]:
        with self._open_store().reading() as snapshot:
            records = stored.concept_records(snapshot)
        return [Concept(r.name, r.yes, r.no, r.average_precision) for key in keys if (r := records.get(key))]

    @contextmanager
    def _finder(self, name: str, top: int, under: PathLike | None) -> Iterator[Finder]:
        if top < 1:
            raise ValueError(f"top must be more than 0, not {top}")
        store, keys = self._open_store(), self.catch_up([name])
        [scores] = all_scores(store, keys)
        with store.reading() as snapshot:
            within = Filter(snapshot, under)
            yield Finder(snapshot, keys[0], scores, within.folder, None if within.is_open else within.listed(snapshot))


def _each(paths: Paths) -> Iterable[PathLike]:
    return [paths] if isinstance(paths, str | os.PathLike) else paths
