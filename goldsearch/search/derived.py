"""Load and save what is fitted to the collection: the PCA and the FAISS shortlist.

None of it is precious. Whatever is absent, damaged or stale is computed again from the stored vectors.
"""

import io
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from goldsearch.errors import StoreError
from goldsearch.search import sealed
from goldsearch.search.manifest import FOLDER, Manifest, manifest_of
from goldsearch.search.pca import Pca
from goldsearch.search.shortlist import Segment
from goldsearch.search.tiers import Shortlist
from goldsearch.store.snapshot import Changes, Snapshot
from goldsearch.store.store import Store

_OWN_FILE = re.compile(r"[0-9a-f]{32}\.(pca|faiss|gone)(\.part)?")


@dataclass(frozen=True)
class Derived:
    pca: Pca
    shortlist: Shortlist
    manifest: Manifest
    """Its names are empty for the parts that are not saved."""
    basis: tuple[int, Manifest | None]
    """The store's shelf and manifest that this stands for. While they last, the log reaches back far enough."""

    @property
    def is_saved(self) -> bool:
        return self.basis[1] == self.manifest

    def pending(self, snapshot: Snapshot) -> Changes | None:
        """What changed since this was built, or None if the store has moved on to other derived files."""
        return snapshot.changes_since(self.manifest.change) if self.basis == basis_of(snapshot) else None


def basis_of(snapshot: Snapshot) -> tuple[int, Manifest | None]:
    return snapshot.shelf, manifest_of(snapshot)


def load(store: Store, *, distrust: bool = False) -> Derived | None:
    """The saved files, unless one is absent or damaged. With `distrust`, all are hashed, however large."""
    while True:
        with store.reading() as snapshot:
            basis = basis_of(snapshot)
        manifest = basis[1]
        if manifest is None:
            return None
        if parts := _parts(store, manifest, distrust):
            return Derived(*parts, manifest, basis)
        with store.reading() as snapshot:
            if basis == basis_of(snapshot):  # otherwise a writer replaced the files just now
                return None


def _parts(store: Store, manifest: Manifest, distrust: bool) -> tuple[Pca, Shortlist] | None:
    segments, gone = [], Shortlist().gone
    for path in manifest.paths(store.directory):
        if (memory := sealed.mapped(path, distrust=distrust)) is None:
            return None
        if path.suffix == ".pca":
            pca = Pca.unpack(memory)
        elif path.suffix == ".gone":
            gone = np.load(io.BytesIO(memory), allow_pickle=False)
        else:
            segments.append(Segment.within(memory, path.name))
    return pca, Shortlist(tuple(segments), gone)


def saved_segment(store: Store, segment: Segment) -> Segment:
    """The same segment, mapped from its file. The caller holds the run lock."""
    if segment.name and (store.directory / FOLDER / segment.name).is_file():
        return segment
    name = _write(store, ".faiss", segment.write)
    if (memory := sealed.mapped(store.directory / FOLDER / name)) is None:
        raise StoreError(f"cannot read back {store.directory / FOLDER / name}. The vectors are kept")
    return Segment.within(memory, name)


def save(store: Store, derived: Derived) -> Derived:
    """Write what is new, switch the store to it in one commit, and delete the rest. The caller holds the run lock."""
    with store.reading() as snapshot:
        if derived.basis != basis_of(snapshot):
            return derived
    folder = store.directory / FOLDER
    if derived.is_saved and all(path.is_file() for path in derived.manifest.paths(store.directory)):
        return derived
    pca, gone = derived.manifest.pca, derived.shortlist.gone
    if not (folder / pca).is_file():
        pca = _write(store, ".pca", derived.pca.write)
    segments = tuple(saved_segment(store, segment) for segment in derived.shortlist.segments)
    names = [segment.name for segment in segments]
    if len(gone):
        names.append(_write(store, ".gone", lambda file: np.save(file, gone, allow_pickle=False)))
    manifest = derived.manifest._replace(pca=pca, shortlist=" ".join(names))
    with store.writing() as batch:
        batch.set_setting("derived", manifest)
        batch.trim_log(manifest.change)
    delete_unused(store)
    return Derived(derived.pca, Shortlist(segments, gone), manifest, (derived.basis[0], manifest))


def delete_unused(store: Store) -> None:
    """Delete outdated files, and what a killed run left. The caller holds the run lock."""
    with store.reading() as snapshot:
        used = manifest.paths(store.directory) if (manifest := manifest_of(snapshot)) else []
    for path in (store.directory / FOLDER).glob("*"):
        if (_OWN_FILE.fullmatch(path.name) or path.name == sealed.PART) and path not in used:
            with suppress(OSError):  # Windows keeps a file while it is mapped; a later save gets it
                path.unlink()


def _write(store: Store, suffix: str, fill: Callable[[BinaryIO], object]) -> str:
    folder = store.directory / FOLDER
    try:
        folder.mkdir(exist_ok=True)
        return sealed.write(folder, suffix, fill)
    except OSError as error:
        path = error.filename2 or error.filename or folder
        raise StoreError(f"cannot write to {path}: {error.strerror or error}. The vectors are kept") from error
