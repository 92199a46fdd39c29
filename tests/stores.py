"""Indexes of made-up vectors, and the real program killed at a chosen step."""

import signal
import subprocess
import sys

import numpy as np

from goldsearch import Collection
from goldsearch.media.fingerprint import digest_of
from goldsearch.store.records import NO_STAMP, Content, Description, File, Root, Row, pack_vector
from goldsearch.store.snapshot import TABLES
from goldsearch.store.store import Store

KILLER = """
import os, pkgutil, signal, sys
owner, _, name = sys.argv.pop(1).rpartition(".")
left, owner = int(sys.argv.pop(1)), pkgutil.resolve_name(owner)
real = getattr(owner, name)
def counted(*arguments, **options):
    global left
    if not (left := left - 1):
        os.kill(os.getpid(), signal.SIGKILL)
    return real(*arguments, **options)
setattr(owner, name, counted)
exec(sys.argv.pop(1))
from goldsearch.cli.app import main
main()
"""


def kill_at(function, call, index, *words, setup=""):
    """Run a command, and kill it as it is about to make that call of a function, counted from 1."""
    command = [sys.executable, "-c", KILLER, function, str(call), setup, *map(str, words), "--index", index]
    done = subprocess.run(command, capture_output=True)
    assert done.returncode == -signal.SIGKILL, done.stderr


def filled(directory, location, numbers):
    """An index of the files LOCATION/N/N.jpg, which do not exist. A number always stands for the same content."""
    store = Store(directory, create=True)
    with store.writing() as batch:
        root = Root(batch.next_number("root"), str(location))
        batch.put_root(root)
        for number in numbers:
            file = File(root.id, f"{number // 100}/{number}.jpg", NO_STAMP, digest_of(number.to_bytes(8)))
            vector = np.random.default_rng(number).standard_normal(batch.vector_size, np.float32)
            rows = [Row(pack_vector(vector / np.linalg.norm(vector)))]
            batch.put_file(file)
            batch.put_description(file.digest, Description(Content("image", 64, 48, "JPEG", None, False), rows), "")
    return Collection(directory)


def stored(collection):
    """Each path's digest and stored vectors."""
    with Store(collection.directory).reading() as snapshot:
        files = [file for root in snapshot.roots for file in snapshot.files(root)]
        vectors = snapshot.shelved("vectors")
        found = {
            snapshot.location(file): (file.digest, [vectors.get(r.to_bytes(8)) for r in snapshot.rows_of(file.digest)])
            for file in files
        }
    assert len(found) == len(files)
    return found


def dump(collection):
    """Every entry of every table."""
    with Store(collection.directory).reading() as snapshot:
        return {name: list(snapshot.tables[name].items()) for name in TABLES}
