"""Copy contents with their vectors, byte for byte."""

import os
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from goldsearch.concepts.labelling import revise
from goldsearch.store.batch import Batch
from goldsearch.store.labels import label_sets, labels_of
from goldsearch.store.records import Description
from goldsearch.store.snapshot import Snapshot

_BATCH_BYTES = 24 << 20
_BATCH_ENTRIES = 5000


class Parcel(NamedTuple):
    """A stretch of one of the source's tables, with the contents that it names and the target lacks."""

    entries: list[tuple[bytes, bytes]]
    lacking: dict[bytes, tuple[Description | None, str]]
    """Each with a path where it is or was."""

    @property
    def next_key(self) -> bytes:
        return self.entries[-1][0] + b"\0"

    def is_damaged(self, digest: bytes) -> bool:
        return digest in self.lacking and not ((description := self.lacking[digest][0]) and description.rows)


def pack(
    theirs: Snapshot,
    ours: Snapshot,
    entries: Iterator[tuple[bytes, bytes]],
    digests_in: Callable[[bytes, bytes], Iterable[bytes]],
) -> Parcel:
    """Take as many entries as make one commit."""
    parcel, size, members = Parcel([], {}), 0, ours.shelved("members")
    for entry in islice(entries, _BATCH_ENTRIES):
        parcel.entries.append(entry)
        for digest in digests_in(*entry):
            if digest not in parcel.lacking and digest not in members:
                description = theirs.description(digest)
                parcel.lacking[digest] = description, path_of(theirs, digest)
                size += sum(len(row.vector) for row in description.rows) if description else 0
        if size >= _BATCH_BYTES:
            break
    return parcel


def unpack(batch: Batch, parcel: Parcel) -> int:
    """Store the contents, after the files that hold them. Return how many gained vectors."""
    copied, members, labels = [], batch.shelved("members"), batch.tables["labels"]
    for digest, (description, path) in parcel.lacking.items():
        if description is None or digest in members:
            continue
        if description.rows:
            batch.put_description(digest, description, path)
            copied.append(digest)
        elif batch.is_labelled(digest) and digest not in batch.tables["contents"]:
            batch.put_description(digest, description, path)  # so that its labels have a path
    # An example that had lost its vector teaches again.
    if examples := [digest for digest in copied if digest in labels]:
        sets = label_sets(batch)
        revise(batch, {key for digest in examples for key in labels_of(batch, digest).resolved(sets)}, {})
    return len(copied)


def path_of(snapshot: Snapshot, digest: bytes) -> str:
    """Where a content is, or last was."""
    if (last := snapshot.tables["unlinked"].get(digest)) is not None:
        return os.fsdecode(last)
    return next(map(snapshot.location, snapshot.files_of(digest)), "")
