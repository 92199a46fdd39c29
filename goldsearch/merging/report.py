"""What a merge tells its caller."""

from dataclasses import dataclass, field
from pathlib import Path

from goldsearch.indexing.report import Skipped


@dataclass(frozen=True)
class LabelConflict:
    path: Path
    concept: str
    kept: bool
    """The answer that stays. `source` gave the other."""
    source: Path


@dataclass
class MergeReport:
    added: int = 0
    """Files that became searchable."""
    unchanged: int = 0
    """Files that the index had already."""
    offline: int = 0
    """Those of the added files that are not on this machine now."""
    pictures: int = 0
    """Contents whose vectors were copied."""
    labelled: int = 0
    """Pictures that gained labels."""
    verdicts: int = 0
    """Pairs that are now known not to be duplicates."""
    set_aside: int = 0
    """Files whose paths mean something else on this machine. They are searchable under `aside_folders`."""
    aside_folders: list[Path] = field(default_factory=list)
    left_out: int = 0
    """Files that this index's excludes or removals leave out. Their vectors stay until `prune`."""
    dropped_rules: list[str] = field(default_factory=list)
    """Excludes and removals that were not taken over, because another of the indexes has files that they match."""
    conflicts: list[LabelConflict] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    """Files whose vectors are damaged in their source."""
