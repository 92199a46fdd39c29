"""Write a collection's vectors and paths as NumPy files, streamed, with nothing pickled."""

import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import numpy as np

from goldsearch.arrays import Integers
from goldsearch.errors import GoldsearchError
from goldsearch.media.fingerprint import digest_of
from goldsearch.store.store import Store


def searchable_rows(store: Store) -> tuple[list[str], Integers]:
    """Each searchable path, sorted, and the row that describes the whole of it."""
    with store.reading() as snapshot:
        files = (file for root in snapshot.roots for file in snapshot.files(root))
        pairs = sorted((snapshot.location(file), row) for file in files for row in snapshot.rows_of(file.digest)[:1])
    return [path for path, _ in pairs], np.array([row for _, row in pairs], np.int64)


def export(store: Store, target: Path) -> list[Path]:
    """Return the files written."""
    if target.suffix.lower() not in (".npy", ".npz"):
        raise GoldsearchError(f"the file to export to must end in .npy or .npz, and {target} does not")
    paths, rows = searchable_rows(store)
    names = np.array(paths, dtype=np.str_)
    if target.suffix.lower() == ".npy":
        beside = target.with_suffix(".paths.npy")
        with replacing(beside) as other:
            np.save(other, names, allow_pickle=False)
            other.flush()
            with replacing(target) as file:
                _write_vectors(store, rows, file)
                file.flush()
                beside.unlink(missing_ok=True)  # a kill must not leave the old paths beside the new vectors
        return [target, beside]
    with replacing(target) as file, zipfile.ZipFile(file, "w") as archive:
        with archive.open("vectors.npy", "w", force_zip64=True) as member:
            _write_vectors(store, rows, member)
        with archive.open("paths.npy", "w", force_zip64=True) as member:
            np.save(member, names, allow_pickle=False)
    return [target]


def _write_vectors(store: Store, rows: Integers, file: IO[bytes]) -> None:
    header = {"descr": "<f4", "fortran_order": False, "shape": (len(rows), store.recipe.size)}
    np.lib.format.write_array_header_1_0(file, header)
    written = 0
    for _, vectors in store.vector_blocks(rows):
        file.write(vectors.astype("<f4", copy=False).data)
        written += len(vectors)
    if written != len(rows):
        raise GoldsearchError("vectors were pruned or replaced during the export; try again")


@contextmanager
def replacing(target: Path) -> Iterator[IO[bytes]]:
    """Write beside the target, and put the file in its place only once it is whole."""
    prefix = f".goldsearch-{digest_of(os.fsencode(target.name), 6).hex()}-"
    part = target.with_name(f"{prefix}{os.urandom(6).hex()}.part")
    try:
        for left_by_a_kill in target.parent.glob(f"{prefix}*.part"):
            with suppress(OSError):
                left_by_a_kill.unlink()
        with part.open("x+b") as file:  # given a write-only file, NumPy goes round it and loses "no space left"
            yield file
        if not part.exists():
            raise GoldsearchError(f"cannot write {target}: another command has begun to write it")
        os.replace(part, target)
    except OSError as error:
        raise GoldsearchError(f"cannot write {target}: {error.strerror}") from error
    finally:
        with suppress(OSError):
            part.unlink()
