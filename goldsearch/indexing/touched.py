"""Paths that a watch has reason to scan, and the scopes that cover them. Nothing here changes a root."""

import os
from collections.abc import Iterable
from typing import NamedTuple

from goldsearch.indexing.reach import reaches, roots_around, roots_inside
from goldsearch.indexing.roots import Scope
from goldsearch.media.fingerprint import Stamp
from goldsearch.media.walk import lineage
from goldsearch.store.records import NO_STAMP, ONLINE, Skip, file_key
from goldsearch.store.snapshot import Snapshot


class Touched(NamedTuple):
    root: int
    path: str
    is_folder: bool = False


def is_news(snapshot: Snapshot, touched: Touched, stamp: Stamp | None) -> bool:
    """Whether the store does not know yet that a file has this stamp, or is absent."""
    file = snapshot.file(touched.root, touched.path)
    recorded = file.stamp if file and file.state == ONLINE else None
    if packed := snapshot.tables["skips"].get(file_key(touched.root, touched.path)):
        return Skip.unpack(touched.root, packed).stamp[:3] != (stamp or NO_STAMP)[:3]
    return stamp != recorded


def followed_scopes(snapshot: Snapshot, targets: list[list[str]]) -> list[Scope]:
    """What the roots reach of some paths, each given by its spellings; with no path, all that they reach."""
    roots, found = snapshot.roots.values(), []
    inside = [root for forms in targets for form in forms for root, _ in roots_inside(roots, form)]
    for root in inside if targets else roots:
        found += (
            [Touched(root.id, "", is_folder=True)] if root.only is None else [Touched(root.id, n) for n in root.only]
        )
    for forms in targets:
        for root, path in (place for form in forms for place in roots_around(roots, form)):
            is_file = os.path.isfile(forms[0]) or snapshot.file(root.id, path) is not None
            if reaches(root, path, is_file=is_file):
                found.append(Touched(root.id, path, is_folder=not is_file))
                break
    return scopes_of(found)


def scopes_of(touched: Iterable[Touched]) -> list[Scope]:
    """Scopes that cover each of these once."""
    touched = sorted(set(touched))
    trees = {(one.root, one.path) for one in touched if one.is_folder}
    scopes = []
    names: dict[tuple[int, str], set[str]] = {}
    for root, path, is_folder in touched:
        folder, _, name = path.rpartition("/")
        if path and any((root, above) in trees for above in (*lineage(folder), "")):
            continue
        if is_folder:
            scopes.append(Scope(root, path))
        else:
            names.setdefault((root, folder), set()).add(name)
    return scopes + [Scope(*place, frozenset(found)) for place, found in names.items()]
