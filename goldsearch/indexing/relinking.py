"""Tell the index where files now are, when a scan cannot tell. No file is touched."""

import os
from dataclasses import dataclass, replace

from goldsearch.errors import GoldsearchError
from goldsearch.indexing.reach import files_at, roots_around, roots_inside, spellings
from goldsearch.indexing.relocation import at_location, indexed_at, is_in_place
from goldsearch.indexing.roots import absorb_nested
from goldsearch.media.walk import absolute, is_within, relative_to
from goldsearch.store.batch import Batch
from goldsearch.store.records import File, Root, Skip


@dataclass(frozen=True)
class RelinkReport:
    relinked: int
    """Files whose paths changed."""
    offline: bool
    """Whether none of a sample of them is at the new place."""


def relink(batch: Batch, old: str | os.PathLike[str], new: str | os.PathLike[str]) -> RelinkReport:
    """File all that the index has in the folder `old` under the folder `new`."""
    target = spellings(new)[0]
    if os.path.exists(target) and not os.path.isdir(target):
        raise GoldsearchError(f"{target} is not a folder")
    # As written first: the old place may by now be a link to the new one.
    forms = spellings(old)[::-1]
    source = next((form for form in forms if _is_known_folder(batch, form)), None)
    if source is None:
        raise GoldsearchError(f"{forms[0]} is not a folder that the index knows; `goldsearch info` lists them")
    if source == target:
        raise GoldsearchError(f"the old and the new place are both {target}")
    count = _count_unless_clashing(batch, source, target)
    for root, folder in list(roots_around(batch.roots.values(), source)):
        if folder and root.only is None:
            _split_off(batch, root, folder)
    moved = [at_location(root, absolute(target, below)) for root, below in roots_inside(batch.roots.values(), source)]
    for root in moved:
        batch.put_root(root)
    for digest, path in list(batch.unlinked()):
        if below := relative_to(source, path):
            batch.tables["unlinked"].put(digest, os.fsencode(absolute(target, below)))
    offline = bool(count) and not any(is_in_place(batch, root) for root in moved)
    absorb_nested(batch)
    return RelinkReport(count, offline)


def _is_known_folder(batch: Batch, path: str) -> bool:
    """It holds roots, files, or examples of concepts that lie outside the collection."""
    return indexed_at(batch, path) is None and (
        any(roots_inside(batch.roots.values(), path))
        or any(files_at(batch, path))
        or any(relative_to(path, seen) for _, seen in batch.unlinked())
    )


def _count_unless_clashing(batch: Batch, source: str, target: str) -> int:
    """The number of files to relink. None of them may take the path of another picture."""
    count = 0
    for file in files_at(batch, source):
        count += 1
        path = absolute(target, relative_to(source, batch.location(file)) or "")
        other = indexed_at(batch, path)
        if other and other.digest != file.digest and relative_to(source, path) is None:
            raise GoldsearchError(
                f"{path} is in the index already, and differs from {batch.location(file)}. Nothing was changed."
                " `goldsearch remove` the one that you do not want, or choose another place"
            )
    return count


def _split_off(batch: Batch, root: Root, folder: str) -> None:
    """Make a folder within a root a root of its own, with the rules that held for it."""

    def inner(path: str) -> str:
        return path[len(folder) + 1 :]

    entries: list[File | Skip] = [*batch.files_under(root.id, folder)]
    if not entries:
        return
    entries += [skip for skip in batch.skips(root.id) if is_within(skip.path, folder)]
    excludes = []
    for base, glob in root.excludes:
        if is_within(base, folder):
            excludes.append((inner(base), glob))
        elif is_within(folder, base):
            is_path = "/" in glob and not os.path.isabs(glob) and not glob.startswith("*")
            excludes.append(("", absolute(absolute(root.location, base), glob.removeprefix("./")) if is_path else glob))
    part = replace(
        root,
        id=batch.next_number("root"),
        location=absolute(root.location, folder),
        excludes=tuple(excludes),
        removed=frozenset(inner(path) for path in root.removed if path.startswith(f"{folder}/")),
        mounts=frozenset(inner(path) for path in root.mounts if path.startswith(f"{folder}/")),
    )
    batch.put_root(part)
    for entry in entries:
        batch.move(entry, part.id, inner(entry.path))
