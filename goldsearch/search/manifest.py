"""The store's record of its derived files, and when they are due for renewal. Reading it needs no FAISS."""

from pathlib import Path
from typing import NamedTuple

from goldsearch.store.snapshot import Changes, Snapshot

FOLDER = "derived"
_MOST_PENDING = 256
# The fit is renewed once the collection's mean may have moved this far. Vectors have length 1.
_MOST_DRIFT = 0.08


class Manifest(NamedTuple):
    pca: str
    """The name of the PCA's file."""
    shortlist: str
    """The names of the shortlist's files, with spaces between them."""
    change: int
    """The last entry of the change log that the shortlist includes."""
    rows: int
    """How many searchable rows it holds."""
    fitted: int
    """How many rows the collection had when the PCA was fitted."""
    turnover: int = 0
    """How many rows have come or gone between that fit and `change`."""
    drift: float = 0.0
    """A bound on how far the sum of the rows that came has strayed from the fitted mean."""

    def is_due(self, pending: Changes) -> bool:
        """Each search rescores all pending rows, so they are folded in before that costs much."""
        return pending.size > min(_MOST_PENDING, self.rows // 10)

    @property
    def needs_refit(self) -> bool:
        """Whether the collection has doubled, turned over or drifted."""
        return self.turnover >= max(self.fitted, 1) or self.drift > _MOST_DRIFT * self.rows

    def paths(self, directory: Path) -> list[Path]:
        return [directory / FOLDER / name for name in (self.pca, *self.shortlist.split())]


def manifest_of(snapshot: Snapshot) -> Manifest | None:
    fields = snapshot.setting("derived")
    return None if fields is None else Manifest(*fields)


def needs_renewal(snapshot: Snapshot, directory: Path) -> bool:
    manifest = manifest_of(snapshot)
    if manifest is None or manifest.needs_refit or not all(path.is_file() for path in manifest.paths(directory)):
        return True
    return manifest.is_due(snapshot.changes_since(manifest.change))
