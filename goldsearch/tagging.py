"""Give files a probability for each concept, and write the results out."""

import io
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np

from goldsearch.concepts import sidecars, spreadsheet
from goldsearch.concepts.scoring import log_odds, probability
from goldsearch.errors import GoldsearchError, ImageError
from goldsearch.export import replacing
from goldsearch.indexing.reach import files_at, spellings
from goldsearch.media.decode import ImageLike
from goldsearch.media.walk import pictures_in
from goldsearch.queries import examples_of
from goldsearch.store import labels as stored
from goldsearch.store.records import ONLINE
from goldsearch.store.store import Store

_FILES_PER_BATCH = 64
_SIGNIFICANT_DIGITS = 6


@dataclass(frozen=True)
class Tagged:
    path: Path | None
    """None for an image that was not given as a path."""
    scores: dict[str, float]
    """The model's probability for each concept."""
    tags: list[str]
    """The concepts that reach the threshold, most probable first. The user's own labels override the model."""

    def write_sidecar(self) -> Path | None:
        """Write the tags to PATH.xmp. Return None if there are no tags, no file, or a sidecar already."""
        if not (self.tags and self.path and self.path.is_file()):
            return None
        return sidecars.write_sidecar(self.path, self.tags)


def tag(store: Store, images: Sequence[ImageLike], keys: list[str], threshold: float) -> Iterator[Tagged | ImageError]:
    images = _expanded(store, images)
    with store.reading() as snapshot:
        records, weights = stored.concept_records(snapshot), np.array([stored.weights_of(snapshot, k) for k in keys])
    names, outcomes = [records[key].name for key in keys], examples_of(store, images)
    while some := list(islice(outcomes, _FILES_PER_BATCH)):
        examples = [outcome for outcome in some if not isinstance(outcome, ImageError)]
        vectors = np.array([example.vector for example in examples]).reshape(len(examples), weights.shape[1] - 1)
        with store.reading() as snapshot:
            sets, digests = stored.label_sets(snapshot), (e.rows and snapshot.digest_of(e.rows[0]) for e in examples)
            answers = [stored.labels_of(snapshot, digest).resolved(sets) if digest else {} for digest in digests]
        odds = log_odds(vectors, weights)
        for best, example in zip(odds, examples, strict=True):
            if example.timeline:
                np.maximum(best, log_odds(example.timeline.vectors, weights).max(axis=0), out=best)
        results = zip(probability(odds).tolist(), answers, strict=True)
        for outcome in some:
            if isinstance(outcome, ImageError):
                yield outcome
                continue
            chances, said = next(results)
            scores = {name: float(f"{p:.{_SIGNIFICANT_DIGITS}g}") for name, p in zip(names, chances, strict=True)}
            tags = [name for key, name in zip(keys, names, strict=True) if said.get(key, scores[name] >= threshold)]
            path = Path(outcome.paths[-1]) if outcome.paths else None
            yield Tagged(path, scores, sorted(tags, key=lambda name: -scores[name]))


def _expanded(store: Store, images: Sequence[ImageLike]) -> list[ImageLike]:
    """A folder stands for the pictures in it, offline ones too; no image at all, for the whole collection."""
    with store.reading() as snapshot:
        if not images:
            return [*sorted(snapshot.location(file) for root in snapshot.roots for file in snapshot.files(root))]
        expanded: list[ImageLike] = []
        for image in images:
            path = spellings(image)[0] if isinstance(image, str | os.PathLike) else None
            if path is None or (os.path.exists(path) and not os.path.isdir(path)):
                expanded.append(image)
                continue
            offline = (snapshot.location(file) for file in files_at(snapshot, path) if file.state != ONLINE)
            found = sorted({*(pictures_in(path, with_unreadable=True) if os.path.isdir(path) else ()), *offline})
            expanded += found if found or os.path.isdir(path) else [image]
        return expanded


def write_csv(target: str | os.PathLike[str], rows: Iterable[Sequence[str | float]], *, overwrite: bool) -> int:
    """Write a table whole or not at all, and return its number of rows below the header."""
    path = Path(os.path.abspath(os.path.expanduser(target)))
    if path.suffix.lower() != ".csv":
        raise GoldsearchError(f"the file to write must end in .csv, and {path} does not")
    # It may be a table of labels that somebody typed.
    if path.exists() and not overwrite:
        raise GoldsearchError(f"{path} exists; choose another name, or allow it to be overwritten")
    with replacing(path) as file:
        # The byte-order mark is what tells Excel that the file is UTF-8.
        text = io.TextIOWrapper(file, encoding="utf-8-sig", errors="surrogateescape", newline="")
        count = spreadsheet.write_rows(text, rows)
        text.detach()
    return count - 1


def tag_rows(results: Iterable[Tagged]) -> Iterator[Sequence[str | float]]:
    remaining = iter(results)
    first = list(islice(remaining, 1))
    yield ["path", "tags", *(first[0].scores if first else ())]
    for result in chain(first, remaining):
        yield [str(result.path or ""), "; ".join(result.tags), *result.scores.values()]
