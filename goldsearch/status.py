"""Describe the state of an index, and verify it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from goldsearch.indexing.relocation import is_in_place
from goldsearch.indexing.report import Skipped
from goldsearch.media.fingerprint import current_stamp
from goldsearch.media.walk import absolute
from goldsearch.search.manifest import FOLDER
from goldsearch.store import cache, verify
from goldsearch.store.records import Root
from goldsearch.store.snapshot import Snapshot
from goldsearch.store.store import FORMAT, Store, recipe_of


@dataclass(frozen=True)
class RootInfo:
    path: Path
    files: int
    offline: bool
    excludes: list[str]
    removed: list[Path]


@dataclass(frozen=True)
class Info:
    index: Path
    format: int
    recipe: str
    parameters: dict[str, Any]
    dimensions: int
    files: int
    """Searchable paths, offline ones included."""
    pictures: int
    """Distinct contents among them."""
    missing: int
    """Pictures whose vectors are kept although no file holds them."""
    disk_bytes: int
    roots: list[RootInfo]
    skipped: list[Skipped]


@dataclass(frozen=True)
class CheckReport:
    files: int
    repaired: list[str]
    problems: list[str]
    """What is still wrong, each with its remedy."""

    @property
    def ok(self) -> bool:
        return not self.problems


def info_of(store: Store) -> Info:
    with store.reading() as snapshot:
        recipe, missing = recipe_of(snapshot), len(snapshot.tables["unlinked"])
        skips = (skip for root in snapshot.roots for skip in snapshot.skips(root))
        return Info(
            index=store.directory,
            format=FORMAT,
            recipe=recipe.name,
            parameters=recipe.to_table(),
            dimensions=recipe.size,
            files=snapshot.file_count(),
            pictures=len(snapshot.tables["contents"]) - missing,
            missing=missing,
            disk_bytes=_disk_bytes(store.directory),
            roots=[_root_info(snapshot, root) for root in snapshot.roots.values()],
            skipped=sorted((Skipped(Path(snapshot.location(s)), s.reason) for s in skips), key=lambda s: s.path),
        )


def _disk_bytes(directory: Path) -> int:
    stamps = (current_stamp(str(path)) for path in (*directory.glob("*.mdb"), *(directory / FOLDER).glob("*")))
    return sum(stamp.size for stamp in stamps if stamp)


def _root_info(snapshot: Snapshot, root: Root) -> RootInfo:
    files = snapshot.file_count() if len(snapshot.roots) == 1 else sum(1 for _ in snapshot.files(root.id))
    return RootInfo(
        path=Path(root.location),
        files=files,
        offline=bool(files) and not is_in_place(snapshot, root),
        excludes=[glob for _, glob in root.excludes],
        removed=[Path(absolute(root.location, path)) for path in sorted(root.removed)],
    )


def check(store: Store) -> CheckReport:
    """Verify everything, and mend what can be. The caller holds the run lock, if the store is writable."""
    if faults := store.database.structural_problems():
        raise store.database.damaged(faults[0])
    with store.reading() as snapshot:
        files, links_are_wrong = snapshot.file_count(), any(verify.link_faults(snapshot))
    damaged = verify.damaged_contents(store)
    mendable = ["the links from contents to files"] if links_are_wrong else []
    if not _derived_is_sound(store):
        mendable.append("the PCA and the FAISS index")
    problems = [f"{len(damaged):,} pictures have no sound vector; `goldsearch index` describes them again"] * bool(
        damaged
    )
    if not store.database.writable:
        return CheckReport(
            files, [], problems + [f"{part} need rebuilding; the index is read-only" for part in mendable]
        )
    with store.writing() as batch:
        if links_are_wrong:
            verify.mend_links(batch)
        for digest in damaged:
            verify.drop_damaged(batch, digest)
    from goldsearch.search import derived, renewal

    if mendable or damaged:
        renewal.renew(store, refit=True)
    derived.delete_unused(store)
    if cache.discard_if_damaged(store.directory):
        mendable.append("the cache")
    return CheckReport(files, mendable, problems)


def _derived_is_sound(store: Store) -> bool:
    from goldsearch.search import derived

    saved = derived.load(store, distrust=True)
    with store.reading() as snapshot:
        pending = saved.pending(snapshot) if saved else None
        if saved is None or pending is None:
            return False
        added, removed = (np.fromiter(rows, np.int64) for rows in pending)
        return np.array_equal(np.union1d(np.setdiff1d(saved.shortlist.rows(), removed), added), snapshot.live_rows())
