"""Carry labels and verdicts across an edit that changes a file's bytes but not its picture, such as a rating."""

from collections.abc import Iterable

import numpy as np

from goldsearch.arrays import Floats
from goldsearch.store.batch import Batch
from goldsearch.store.labels import labels_of, put_labels
from goldsearch.store.records import File
from goldsearch.store.snapshot import Snapshot
from goldsearch.store.verdicts import distinct_from, set_distinct

# The same pixels give the same vector, but for rounding that differs between machines and releases.
_SAME_PICTURE = 0.9995
_EXCERPT = 64


class Inheritance:
    """Use `note` as files are recorded, and `retire` once vanished ones have been settled."""

    def __init__(self, snapshot: Snapshot, vanished: Iterable[File]) -> None:
        labelled = {file.digest for file in vanished if snapshot.is_labelled(file.digest)}
        excerpts = {digest: found[0] for digest in sorted(labelled) if len(found := _excerpt(snapshot, digest))}
        self._vanished, self._excerpts = list(excerpts), np.array(list(excerpts.values()))
        self._inherited: set[bytes] = set()

    def note(self, batch: Batch, file: File, previous: File | None, *, is_new: bool) -> None:
        """The file's earlier self is what was at its path or, for a new content, a vanished file of that vector."""
        renamed_from = self._nearest_vanished(batch, file.digest) if is_new and self._vanished else None
        for earlier in (previous and previous.digest, renamed_from):
            if (
                earlier
                and earlier != file.digest
                and batch.is_labelled(earlier)
                and _is_same_picture(batch, earlier, file.digest)
            ):
                old, new = labels_of(batch, earlier), labels_of(batch, file.digest)
                new.said, new.sets = new.said | old.said, sorted({*old.sets, *new.sets})
                put_labels(batch, file.digest, new)
                for other in set(distinct_from(batch, earlier)) - {file.digest}:
                    set_distinct(batch, (file.digest, other), distinct=True)
                    if other == earlier:  # identical files, all wanted, which may all be edited alike
                        set_distinct(batch, (file.digest, file.digest), distinct=True)
                self._inherited.add(earlier)

    def _nearest_vanished(self, batch: Batch, digest: bytes) -> bytes:
        gaps = self._excerpts - _excerpt(batch, digest)
        return self._vanished[int(np.vecdot(gaps, gaps).argmin())]

    def retire(self, batch: Batch) -> None:
        """Labels that were passed on would otherwise count twice, and outlive an `unlabel`."""
        for digest in self._inherited:
            if not batch.is_linked(digest):
                batch.tables["labels"].delete(digest)
                for other in distinct_from(batch, digest):
                    set_distinct(batch, (digest, other), distinct=False)


def _excerpt(snapshot: Snapshot, digest: bytes) -> Floats:
    """A few of a content's numbers, which are enough to tell the one picture that may be the same."""
    return snapshot.vectors(snapshot.rows_of(digest)[:1])[1][:, :: snapshot.vector_size // _EXCERPT + 1].copy()


def _is_same_picture(snapshot: Snapshot, first: bytes, second: bytes) -> bool:
    _, vectors = snapshot.vectors(snapshot.rows_of(first)[:1] + snapshot.rows_of(second)[:1])
    return len(vectors) == 2 and bool(vectors[0] @ vectors[1] >= _SAME_PICTURE)
