"""Groups as users see them."""

from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from goldsearch.duplicates.extras import Member, rulings
from goldsearch.duplicates.grouping import Star
from goldsearch.duplicates.judge import Item
from goldsearch.duplicates.keeping import best_first, preference
from goldsearch.duplicates.losses import Assessor
from goldsearch.duplicates.verdict import COPY, IDENTICAL, SIMILAR, Verdict


@dataclass(frozen=True)
class Group:
    paths: list[Path]
    """The one to keep comes first."""
    kind: str
    """`identical`, `copy` or `similar`: the weakest of the links to the kept file."""
    keep: Path
    reason: str
    spare_bytes: int
    """What deleting the extras would free."""
    withheld: dict[Path, str]
    """The other files that are no extras, and why."""
    _members: list[Member] = field(repr=False, compare=False)

    def extras(self, on_withheld: Callable[[Path, str], None] | None = None) -> Iterator[Path]:
        """The files that can be deleted. Each, and the kept file, is checked on disk just before it is yielded."""
        for path, objection, _ in rulings(self._members, rehash=True):
            if objection is None:
                yield Path(path)
            elif on_withheld:
                on_withheld(Path(path), objection)


def group_of(
    star: Star,
    items: Mapping[bytes, Item],
    assessor: Assessor,
    distinct: Container[tuple[bytes, bytes]],
    asked: Container[str] | None = None,
) -> Group | None:
    """None if it comes to a single file. Only the `asked` paths, if given, may be extras, and others are kept first."""
    members = []
    for digest, verdict in {star.keeper: Verdict(IDENTICAL), **star.members}.items():
        paths = [place.path for place in best_first(items[digest].places)]
        paths.sort(key=lambda path: asked is not None and path in asked)
        loss = assessor.loss(star.keeper, digest, verdict)
        for path in paths[:1] if (digest, digest) in distinct else paths:
            is_protected = asked is not None and path not in asked
            members.append(Member(path, digest, items[digest].content, verdict.kind, loss, is_protected))
    if len(members) < 2:
        return None
    if asked is not None and members[0].path in asked:
        # The kept file may be an extra of another group, so nothing may rest on it.
        members = [member._replace(is_protected=True) for member in members]
    kinds = {member.kind for member in members}
    reasons = [preference(items[star.keeper], items[other], found) for other, found in star.members.items()]
    outcome = list(rulings(members, rehash=False))
    return Group(
        [Path(member.path) for member in members],
        next(kind for kind in (SIMILAR, COPY, IDENTICAL) if kind in kinds),
        Path(members[0].path),
        ", ".join(dict.fromkeys(reason for is_first, reason in reasons if is_first)) or _among_equals(star, asked),
        sum(ruling.frees for ruling in outcome),
        {Path(path): objection for path, objection, _ in outcome if objection},
        members,
    )


def _among_equals(star: Star, asked: Container[str] | None) -> str:
    if star.members:
        return "matches all the others"
    return "oldest real file, with the shortest path" if asked is None else "already in the index"
