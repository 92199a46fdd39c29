"""The records of the store, and their bytes. docs/storage.md gives the same layout in words."""

import json
import os
import struct
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from goldsearch.arrays import Floats, Integers
from goldsearch.media.fingerprint import DIGEST_BYTES, Stamp, digest_of

ONLINE = 0
UNREADABLE = -1
NO_STAMP = Stamp(0, 0, 0, 0)
"""Matches no real file."""

_NAME_HASH_BYTES = 10
_FILE = struct.Struct(f"<4Qi{DIGEST_BYTES}s")
_VECTOR_HEADER = struct.Struct("<If")


def number_key(number: int) -> bytes:
    return number.to_bytes(8)


def unpack_rows(keys: bytes) -> Integers:
    """The numbers of row keys that were joined end to end."""
    return np.frombuffer(keys, ">i8")


def root_key(root: int) -> bytes:
    return root.to_bytes(4)


def folder_key(root: int, folder: str) -> bytes:
    """Paths outgrow LMDB's keys, so keys are hashes. A folder's files share a prefix, and are read together."""
    return root_key(root) + digest_of(os.fsencode(folder), _NAME_HASH_BYTES)


def file_key(root: int, path: str) -> bytes:
    folder, _, name = path.rpartition("/")
    return folder_key(root, folder) + digest_of(os.fsencode(name), _NAME_HASH_BYTES)


def to_json(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


@dataclass(frozen=True)
class Root:
    """A folder that the user indexed. Every other path here is relative to its location."""

    id: int
    location: str
    excludes: tuple[tuple[str, str], ...] = ()
    """Pairs of a folder and a glob that applies below it."""
    removed: frozenset[str] = frozenset()
    only: frozenset[str] | None = None
    """If the user named single files and not the folder, their names."""
    mounts: frozenset[str] = frozenset()
    """Folders that can go away alone: mount points, and links to elsewhere."""

    def pack(self) -> bytes:
        only = None if self.only is None else sorted(self.only)
        return to_json([self.location, self.excludes, sorted(self.removed), only, sorted(self.mounts)])

    @classmethod
    def unpack(cls, key: bytes, value: bytes) -> Self:
        location, excludes, removed, only, mounts = json.loads(value)
        only = None if only is None else frozenset(only)
        excludes = tuple(map(tuple, excludes))
        return cls(int.from_bytes(key), location, excludes, frozenset(removed), only, frozenset(mounts))


class File(NamedTuple):
    """A searchable path."""

    root: int
    path: str
    stamp: Stamp
    digest: bytes
    state: int = ONLINE
    """`ONLINE`, `UNREADABLE`, or a positive number shared by the files that went offline together."""

    @property
    def key(self) -> bytes:
        return file_key(self.root, self.path)

    def pack(self) -> bytes:
        return _FILE.pack(*self.stamp, self.state, self.digest) + os.fsencode(self.path)

    @classmethod
    def unpack(cls, root: int, value: bytes) -> Self:
        size, modified, status_changed, inode, state, digest = _FILE.unpack_from(value)
        return cls(root, os.fsdecode(value[_FILE.size :]), Stamp(size, modified, status_changed, inode), digest, state)


class Skip(NamedTuple):
    """A path that could not be indexed."""

    root: int
    path: str
    stamp: Stamp
    reason: str
    decoders: str | None
    """The decoders that refused it, or None if the failure may pass."""

    @property
    def key(self) -> bytes:
        return file_key(self.root, self.path)

    def pack(self) -> bytes:
        return to_json(self[1:])

    @classmethod
    def unpack(cls, root: int, value: bytes) -> Self:
        path, stamp, reason, decoders = json.loads(value)
        return cls(root, path, Stamp(*stamp), reason, decoders)


class Content(NamedTuple):
    """What is known of one sequence of bytes, under however many paths."""

    kind: str
    width: int
    height: int
    format: str
    taken: str | None
    multi_frame: bool
    duration: float | None = None
    """A video's, in seconds."""
    barred: bool = False
    """Whether a video has black bars."""


class Row(NamedTuple):
    """One packed vector of a content, and for a video its time in seconds."""

    vector: bytes
    time: float | None = None


class Description(NamedTuple):
    content: Content
    rows: list[Row]


def pack_vector(vector: Floats) -> bytes:
    """A checksum, one scale, and the numbers as int8."""
    codes = np.rint(vector * (127 / max(float(np.abs(vector).max()), 1e-30)))
    # This scale keeps the length exactly, so that a vector of length 1 comes back with length 1.
    scale = np.sqrt(vector @ vector / max(codes @ codes, 1))
    body: bytes = struct.pack("<f", scale) + codes.astype(np.int8).tobytes()
    return struct.pack("<I", zlib.crc32(body)) + body


def is_intact(packed: bytes, size: int) -> bool:
    return len(packed) == _VECTOR_HEADER.size + size and packed[:4] == struct.pack("<I", zlib.crc32(packed[4:]))


def unpack_vectors(packed: Sequence[bytes], size: int) -> Floats:
    """(count, size)"""
    layout = np.dtype([("checksum", "<u4"), ("scale", "<f4"), ("codes", np.int8, size)])
    table = np.frombuffer(b"".join(packed), layout)
    vectors = table["codes"].astype(np.float32)
    # Damage must not reach the PCA as NaN or a huge number: one such row would spoil every search.
    vectors *= np.where(np.abs(table["scale"]) < 1e6, table["scale"], 0)[:, None]
    return vectors
