"""Forget the vectors of pictures that have left the collection, and give their space back."""

import logging
from dataclasses import dataclass
from pathlib import Path

from goldsearch.errors import StoreError
from goldsearch.store import cache
from goldsearch.store.batch import Batch
from goldsearch.store.store import Store

_CONTENTS_PER_BATCH = 2000
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PruneReport:
    pruned: int
    """Pictures forgotten, or in a dry run those that would be."""
    kept: int
    """Pictures that have no file, and stay because they are labelled."""
    paths: list[Path]
    """Where each pruned picture was last seen."""
    freed_bytes: int = 0
    """How much smaller the index and its cache have become; in a dry run, an estimate without the cache."""


def prune(store: Store, *, dry_run: bool) -> PruneReport:
    """Offline files still hold their contents, so those are never candidates."""
    with store.reading() as snapshot:
        candidates = list(snapshot.unlinked())
        doomed = {digest for digest, _ in candidates if not snapshot.is_labelled(digest)}
        vector_bytes = snapshot.vector_size * sum(len(snapshot.rows_of(digest)) for digest in doomed)
    # The cache goes first: after a kill, nothing would say which of its entries are of pruned pictures.
    freed = 0
    if (store.directory / cache.FOLDER).is_dir() and not dry_run and not cache.discard_if_damaged(store.directory):
        freed = cache.Cache(store.directory).forget(doomed)
    paths, size = [], store.database.file_bytes
    for start in range(0, len(candidates), _CONTENTS_PER_BATCH):
        # Labels are looked at within the transaction that deletes, since labelling does not wait for the run lock.
        with store.reading() if dry_run else store.writing() as view:
            for digest, path in candidates[start : start + _CONTENTS_PER_BATCH]:
                if not view.is_labelled(digest) and not view.is_linked(digest):
                    paths.append(Path(path))
                    if isinstance(view, Batch):
                        view.delete_content(digest)
    freed += store.database.spare_bytes(deleting=vector_bytes) if dry_run else max(0, size - _compacted_size(store))
    return PruneReport(len(paths), len(candidates) - len(paths), sorted(paths), freed)


def _compacted_size(store: Store) -> int:
    try:
        store.database.compact()
    except (StoreError, OSError) as error:
        _log.warning("The index was not made smaller: %s. New pictures will use its free space.", error)
    return store.database.file_bytes
