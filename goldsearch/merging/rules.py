"""Which excludes and removals hold after a merge.

The target's own hold, also for what is merged in. A source's are taken over, unless they match a file that another
of the indexes has: machines that shared out one folder by excluding each other's parts must end up with all of it.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from goldsearch.indexing.reach import exclusion, roots_around, roots_inside
from goldsearch.media.walk import absolute, lineage, relative_to
from goldsearch.merging.sources import Source
from goldsearch.store.records import Root


def overlapping(roots: Collection[Root], location: str) -> list[Root]:
    """The roots that may have a say about a path in this folder."""
    return list(dict.fromkeys(root for root, _ in (*roots_around(roots, location), *roots_inside(roots, location))))


def leave_out(roots: Iterable[Root], path: str) -> bool:
    """Whether an exclude or a removal of these roots matches an absolute path, or a folder above it."""
    tests = ((exclusion(root), relative) for root, relative in roots_around(roots, path))
    return any(is_excluded and any(map(is_excluded, lineage(relative))) for is_excluded, relative in tests)


def agreed(root: Root, others: Sequence[Source]) -> tuple[Root, list[str]]:
    """The root without the rules that the others' files contradict, and those rules in words."""
    dropped = []
    for path in _files_left_out(root, others) if root.excludes or root.removed else ():
        if leave_out([root], path):
            bare = replace(root, excludes=(), removed=frozenset())
            excludes = [one for one in root.excludes if leave_out([replace(bare, excludes=(one,))], path)]
            removed = root.removed.intersection(lineage(relative_to(root.location, path) or ""))
            dropped += [f"the exclude {glob} in {absolute(root.location, folder)}" for folder, glob in excludes]
            dropped += [f"the removal of {absolute(root.location, one)}" for one in sorted(removed)]
            kept = tuple(one for one in root.excludes if one not in excludes)
            root = replace(root, excludes=kept, removed=root.removed - removed)
    return root, dropped


def _files_left_out(root: Root, others: Sequence[Source]) -> Iterator[str]:
    """The others' files that the root leaves out, but for those that are exceptions to such a rule of their own."""
    for other in others:
        theirs, near = other.roots.values(), overlapping(other.roots.values(), root.location)
        with other.reading() as snapshot:
            paths = (snapshot.location(file) for one in near for file in snapshot.files(one.id))
            yield from (path for path in paths if leave_out([root], path) and not leave_out(theirs, path))
