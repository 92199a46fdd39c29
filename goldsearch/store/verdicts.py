"""The user's word that two contents are not duplicates. Each pair is kept in both orders, so `prune` spares both."""

from collections.abc import Iterable
from itertools import permutations

from goldsearch.media.fingerprint import DIGEST_BYTES
from goldsearch.store.batch import Batch
from goldsearch.store.snapshot import Snapshot

_DISTINCT = b"distinct"


def set_distinct(batch: Batch, digests: Iterable[bytes], *, distinct: bool) -> None:
    """A digest given twice stands for identical files that are all wanted."""
    for first, second in permutations(digests, 2):
        if distinct:
            batch.tables["verdicts"].put(first + second, _DISTINCT)
        else:
            batch.tables["verdicts"].delete(first + second)


def distinct_from(snapshot: Snapshot, digest: bytes) -> list[bytes]:
    return [key[DIGEST_BYTES:] for key, value in snapshot.tables["verdicts"].items(digest) if value == _DISTINCT]


def distinct_pairs(snapshot: Snapshot) -> set[tuple[bytes, bytes]]:
    entries = snapshot.tables["verdicts"].items()
    return {(key[:DIGEST_BYTES], key[DIGEST_BYTES:]) for key, value in entries if value == _DISTINCT}
