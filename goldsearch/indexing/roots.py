"""Turn the paths that a user names into roots and the parts of them to scan; and take paths out again."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from goldsearch.errors import GoldsearchError
from goldsearch.indexing.reach import files_at, reaches, roots_around, roots_inside, spellings
from goldsearch.indexing.relocation import is_in_place, recognise_roots
from goldsearch.media.walk import is_within, join
from goldsearch.store.batch import Batch
from goldsearch.store.records import File, Root, Skip
from goldsearch.store.snapshot import Snapshot


class Scope(NamedTuple):
    """What to scan: a folder of a root and all below it, or just the named files in that folder."""

    root: int
    folder: str = ""
    names: frozenset[str] | None = None

    def holds(self, path: str) -> bool:
        folder, _, name = path.rpartition("/")
        return is_within(path, self.folder) if self.names is None else folder == self.folder and name in self.names


def whole(root: Root) -> Scope:
    return Scope(root.id, "", root.only)


def register(batch: Batch, paths: Sequence[str | os.PathLike[str]]) -> list[Scope]:
    """Make sure that roots reach all of the paths, and return scopes that cover each of them once."""
    targets = [(forms, os.path.isfile(forms[0])) for forms in map(spellings, paths)]
    recognise_roots(batch, [forms[0] for forms, _ in targets if os.path.isdir(forms[0])])
    loose_files = []
    # Folders go first, from the top down, so that none is made a root only to be absorbed.
    for forms, is_file in sorted(targets, key=lambda target: (target[1], len(target[0][0]))):
        _restore(batch, forms)
        if _place(batch, forms, is_file):
            continue
        if is_file:
            loose_files.append(forms[0])
        elif os.path.isdir(forms[0]):
            batch.put_root(Root(batch.next_number("root"), forms[0]))
    name_files(batch, loose_files)
    absorb_nested(batch)
    return _distinct([scope for forms, is_file in targets for scope in _scopes(batch, forms, is_file)])


def name_files(batch: Batch, paths: Iterable[str]) -> None:
    """Make roots reach these files, and not the rest of their folders."""
    by_folder: dict[str, set[str]] = {}
    for path in paths:
        by_folder.setdefault(os.path.dirname(path), set()).add(os.path.basename(path))
    for folder, names in by_folder.items():
        root = next((r for r in batch.roots.values() if r.location == folder and r.only is not None), None)
        root = root or Root(batch.next_number("root"), folder)
        batch.put_root(replace(root, only=frozenset(names).union(root.only or ())))


def _place(snapshot: Snapshot, forms: list[str], is_file: bool) -> tuple[Root, str] | None:
    places = (place for form in forms for place in roots_around(snapshot.roots.values(), form))
    return next((place for place in places if reaches(*place, is_file=is_file)), None)


def _scopes(snapshot: Snapshot, forms: list[str], is_file: bool) -> list[Scope]:
    place = _place(snapshot, forms, is_file)
    inside = [whole(root) for form in forms for root, _ in roots_inside(snapshot.roots.values(), form)]
    if place and is_file:
        folder, _, name = place[1].rpartition("/")
        return [Scope(place[0].id, folder, frozenset([name]))]
    if place and os.path.isdir(forms[0]):
        return [Scope(place[0].id, place[1]), *inside]
    # It is not there now. If it once was, its whole root shows whether it is deleted or offline.
    known = {file.root for form in forms for file in files_at(snapshot, form)}
    if not known and not inside:
        cause = "is neither a folder nor a regular file" if os.path.exists(forms[0]) else "does not exist"
        raise GoldsearchError(f"{forms[-1]} {cause}")
    return [*inside, *(whole(snapshot.roots[root]) for root in known)]


def _distinct(scopes: list[Scope]) -> list[Scope]:
    """Scopes that cover the same, with no path in two of them."""
    trees: list[Scope] = []
    names: dict[tuple[int, str], set[str]] = {}
    for scope in sorted(scopes, key=lambda scope: (scope.names is not None, scope.root, scope.folder)):
        if any(tree.root == scope.root and is_within(scope.folder, tree.folder) for tree in trees):
            continue
        if scope.names is None:
            trees.append(scope)
        else:
            names.setdefault((scope.root, scope.folder), set()).update(scope.names)
    return [*trees, *(Scope(*place, frozenset(found)) for place, found in names.items())]


def _restore(batch: Batch, forms: list[str]) -> None:
    """Naming a removed path again takes the removal back."""
    for form in forms:
        for root, relative in list(roots_around(batch.roots.values(), form)):
            if relative in root.removed and os.path.exists(form):
                batch.put_root(replace(root, removed=root.removed - {relative}))


def absorb_nested(batch: Batch) -> None:
    """Merge each root into one that reaches it, so that no file has two records."""
    for inner in sorted(batch.roots.values(), key=lambda root: -len(root.location)):
        inner = batch.roots[inner.id]
        for outer, prefix in roots_around(list(batch.roots.values()), inner.location):
            if outer.id == inner.id:
                continue
            if outer.only is not None and inner.only is not None and not prefix:
                outer = replace(outer, only=outer.only | inner.only)
            elif outer.only is not None or not reaches(outer, prefix, is_file=False):
                continue
            _absorb(batch, outer, inner, prefix)
            break


def _absorb(batch: Batch, outer: Root, inner: Root, prefix: str) -> None:
    # Files that were named one by one and that a walk would pass over have to stay named.
    kept = frozenset(name for name in inner.only or () if not reaches(outer, join(prefix, name), is_file=True))
    if kept == inner.only:
        return
    mounts = inner.mounts | ({""} if prefix and inner.only is None and not is_in_place(batch, inner) else set())
    entries: list[File | Skip] = [*batch.files(inner.id), *batch.skips(inner.id)]
    for entry in entries:
        if entry.path not in kept:
            batch.move(entry, outer.id, join(prefix, entry.path))
    batch.put_root(with_rules_of(outer, replace(inner, mounts=mounts), prefix))
    if kept:
        batch.put_root(replace(inner, only=kept))
    else:
        batch.delete_root(inner.id)


def with_rules_of(outer: Root, inner: Root, prefix: str) -> Root:
    """A root with the excludes, removals and mounts of another, which lies at `prefix` within it."""
    excludes = outer.excludes + tuple((join(prefix, folder), glob) for folder, glob in inner.excludes)
    return replace(
        outer,
        excludes=tuple(dict.fromkeys(excludes)),
        removed=outer.removed.union(join(prefix, path) for path in inner.removed),
        mounts=outer.mounts.union(join(prefix, path) for path in inner.mounts),
    )


def set_excludes(batch: Batch, scopes: list[Scope], globs: Sequence[str], *, clear: bool) -> list[Scope]:
    """Add globs to the scopes' folders. Return the scopes, less any whose root has thereby joined another."""
    for scope in scopes:
        if scope.names is None:
            root = batch.roots[scope.root]
            kept = [exclude for exclude in root.excludes if not (clear and is_within(exclude[0], scope.folder))]
            added = [(scope.folder, os.path.expanduser(glob).rstrip("/")) for glob in globs]
            batch.put_root(replace(root, excludes=tuple(dict.fromkeys(kept + added))))
    absorb_nested(batch)
    return [scope for scope in scopes if scope.root in batch.roots]


def remove(batch: Batch, paths: Sequence[str | os.PathLike[str]]) -> int:
    """Take paths out of the results and keep later scans from bringing them back. Return the number of files."""
    targets = [spellings(path) for path in paths]
    for forms in targets:
        roots = batch.roots.values()
        holds_root = any(next(roots_inside(roots, form), None) for form in forms)
        in_root = os.path.lexists(forms[0]) and any(
            root.only is None for form in forms for root, _ in roots_around(roots, form)
        )
        if not (holds_root or in_root or any(next(files_at(batch, form), None) for form in forms)):
            raise GoldsearchError(f"{forms[-1]} is not in the index")
    before = batch.file_count()
    for forms in targets:
        for form in forms:
            _remove(batch, form)
    return before - batch.file_count()


def _remove(batch: Batch, path: str) -> None:
    for file in list(files_at(batch, path)):
        batch.delete_file(file)
    inside = [(root, "") for root, _ in roots_inside(batch.roots.values(), path)]
    for root, relative in dict.fromkeys([*inside, *roots_around(batch.roots.values(), path)]):
        for skip in batch.skips(root.id):
            if is_within(skip.path, relative):
                batch.delete_skip(skip)
        if not relative or root.only == frozenset([relative]):
            batch.delete_root(root.id)
        elif root.only is None:
            batch.put_root(replace(root, removed=root.removed | {relative}))
        else:
            batch.put_root(replace(root, only=root.only - {relative}))
