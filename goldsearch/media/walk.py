"""Walk a folder for pictures. Relative paths use "/" on every system, and "" is the top."""

import os
import stat
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial

from goldsearch.errors import GoldsearchError
from goldsearch.media.fingerprint import Stamp, read_failure, stamp_of
from goldsearch.media.formats import has_picture_suffix

_SYSTEM_FOLDERS = frozenset({"@eaDir", "@Recycle", "#recycle", "#snapshot", "$RECYCLE.BIN", "lost+found"})


@dataclass
class Listing:
    """What one folder holds."""

    folder: str
    files: dict[str, Stamp] = field(default_factory=dict)
    unreadable: dict[str, str] = field(default_factory=dict)
    """The reason, by relative path, for each entry that could not be examined, or for the folder itself."""
    is_mount: bool = False
    """Whether it is a link or on another device than its parent, so that it can go away alone."""

    def add(self, name: str, status_of: Callable[[], os.stat_result]) -> None:
        try:
            status = status_of()
        except OSError as error:
            self.unreadable[join(self.folder, name)] = str(read_failure(error))
        else:
            if stat.S_ISREG(status.st_mode):
                self.files[name] = stamp_of(status)


def join(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder and name else folder or name


def absolute(top: str, relative: str) -> str:
    return os.path.join(top, relative.replace("/", os.sep)) if relative else top


def relative_to(top: str, path: str) -> str | None:
    """`path` as seen from `top`, or None if it lies outside. Both are absolute and normalised."""
    if path == top:
        return ""
    prefix = os.path.join(top, "")
    return path[len(prefix) :].replace(os.sep, "/") if path.startswith(prefix) else None


def is_within(path: str, folder: str) -> bool:
    return not folder or path == folder or path.startswith(folder + "/")


def lineage(path: str) -> Iterator[str]:
    """A relative path, then each folder above it, short of the top."""
    while path:
        yield path
        path = path.rpartition("/")[0]


def mount_of(path: str, mounts: Container[str]) -> str:
    """The nearest of the mounts at or above a relative path, or else the top."""
    return next((step for step in lineage(path) if step in mounts), "")


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in _SYSTEM_FOLDERS


def list_named(top: str, folder: str, names: Iterable[str]) -> Listing:
    """Examine just these files of a folder, whatever they are called."""
    listing = Listing(folder)
    for name in names:
        path = absolute(top, join(folder, name))
        try:
            os.lstat(path)
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError:
            pass  # recorded as unreadable below
        listing.add(name, partial(os.stat, path))
    return listing


def walk(top: str, start: str = "", *, excluded: Callable[[str], bool] | None = None) -> Iterator[Listing]:
    """List `start` and every folder below it, once each. `top` holds no symbolic link.

    Links to folders outside `top` are followed. A link back into `top` or to a folder above it would only
    repeat pictures or sweep in the whole disk, so it is passed over.
    """
    visited: set[tuple[int, int]] = set()
    folders: list[tuple[str, int | None]] = [(start, None)]
    links: list[str] = []
    while folders or links:
        is_link = not folders
        folder, parent_device = (links.pop(0), None) if is_link else folders.pop()
        listing = Listing(folder)
        try:
            status = os.stat(absolute(top, folder))
            # Some network file systems give every folder the inode 0.
            if status.st_ino and (status.st_dev, status.st_ino) in visited:
                continue
            visited.add((status.st_dev, status.st_ino))
            listing.is_mount = is_link or parent_device not in (None, status.st_dev)
            subfolders = _fill(listing, top, excluded)
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:
            yield Listing(folder, unreadable={folder: str(read_failure(error))})
            continue
        links += [join(folder, entry.name) for entry in subfolders if entry.is_symlink() and _leads_out(entry, top)]
        folders += [(join(folder, entry.name), status.st_dev) for entry in subfolders[::-1] if not entry.is_symlink()]
        yield listing


def pictures_in(folder: str | os.PathLike[str], *, with_unreadable: bool = False) -> list[str]:
    """The pictures that a scan would find in and below a folder, sorted.

    `with_unreadable` adds the entries that could not be examined, for a caller that will open them and say why.
    """
    top = os.path.realpath(os.path.expanduser(folder))
    if not os.path.isdir(top):
        raise GoldsearchError(f"{os.fspath(folder)} {'is not a folder' if os.path.exists(top) else 'does not exist'}")
    found: list[str] = []
    for listing in walk(top):
        found += (join(listing.folder, name) for name in listing.files)
        found += listing.unreadable if with_unreadable else ()
    return sorted(absolute(top, path) for path in found)


def _fill(listing: Listing, top: str, excluded: Callable[[str], bool] | None) -> list[os.DirEntry[str]]:
    """Add the folder's pictures to the listing, and return its subfolders in order."""
    subfolders = []
    with os.scandir(absolute(top, listing.folder)) as entries:
        for entry in entries:
            name = entry.name
            if is_hidden(name) or (excluded and excluded(join(listing.folder, name))):
                continue
            # Unlike `os.path.isdir`, `entry.is_dir` raises on a link that leads to itself.
            if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():
                subfolders.append(entry)
            elif has_picture_suffix(name):
                listing.add(name, entry.stat)
    return sorted(subfolders, key=lambda entry: entry.name)


def _leads_out(link: os.DirEntry[str], top: str) -> bool:
    target = os.path.realpath(link)
    return relative_to(top, target) is None and relative_to(target, top) is None
