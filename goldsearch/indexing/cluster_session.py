"""What runs on a Dask worker: one run's local pool, so that a decoder that hangs or crashes costs one file there too.

The session is the result of a task. Dask drops it when its client goes, however that ends, and the pool ends with it.
Requests and replies are in the form of `messages`.
"""

import io
import os
import shutil
import tempfile
import time
import weakref
from contextlib import suppress
from typing import IO, Any

import numpy as np
from distributed import get_worker

from goldsearch.errors import GoldsearchError, ImageError, ReadError
from goldsearch.indexing.messages import receive, send, send_description, send_failure
from goldsearch.indexing.probe import describe_bytes
from goldsearch.indexing.workers import WorkerPool
from goldsearch.media.fingerprint import current_stamp
from goldsearch.media.formats import decoders_signature
from goldsearch.recipes import Recipe
from goldsearch.store.records import Description, unpack_vectors

PROTOCOL = 1
"""Goes up whenever requests or replies change."""
# Vectors have length 1. Rounding, which differs between processors, moves them by far less.
_SAME_VECTOR = 0.03


class Session:
    def __init__(self, opening: bytes) -> None:
        """Raises `GoldsearchError` unless this machine gives the client's vector for the client's picture."""
        self._opening, stream = opening, io.BytesIO(opening)
        settings, model = receive(stream)
        if settings["protocol"] != PROTOCOL:
            raise GoldsearchError("it has another release of goldsearch")
        recipe = Recipe.from_table(settings["recipe"], model)
        self._has_same_decoders = settings["decoders"] == decoders_signature()
        self._pool = WorkerPool(recipe, timeout=settings["timeout"])
        self._folder = tempfile.mkdtemp(prefix="goldsearch-", dir=get_worker().local_directory)
        close = weakref.finalize(self, _close, self._pool, self._folder)
        try:
            picture, expected = receive(stream)[1], receive(stream)[1]
            vector = describe_bytes(self._pool, picture).rows[0].vector
            if len(vector) != len(expected) or _distance(vector, expected, recipe.size) > _SAME_VECTOR:
                raise GoldsearchError("it gives other vectors than this machine; install the same releases on both")
        except BaseException:
            close()
            raise

    def __reduce__(self) -> tuple[Any, ...]:
        """Dask moves results to disk when memory is short, and to another worker when this one retires."""
        return Session, (self._opening,)

    def __call__(self, requests: bytes) -> bytes:
        """Answer each request, and end with the seconds taken and whether any file was found at its own path."""
        stream, replies, started, shares_files = io.BytesIO(requests), io.BytesIO(), time.monotonic(), False
        while stream.tell() < len(requests):
            request, piece = receive(stream)
            is_here = _is_here(request)
            shares_files |= is_here
            try:
                self._answer(request, piece, is_here, replies)
            except ImageError as error:
                # The index remembers a refusal until the client's decoders change, so only those may refuse for good.
                send_failure(replies, error if self._has_same_decoders else ReadError(str(error)))
        send(replies, {"seconds": time.monotonic() - started, "shares_files": shares_files})
        return replies.getvalue()

    def _answer(self, request: dict[str, Any], piece: bytes, is_here: bool, replies: IO[bytes]) -> None:
        """A reply without a description or a failure asks for the file's bytes, or for their next piece."""
        if "copy" in request:
            description = self._describe_copy(request, piece)
        else:
            description = self._describe_in_place(request) if is_here else None
        if description:
            send_description(replies, description)
        else:
            send(replies, {})

    def _describe_in_place(self, request: dict[str, Any]) -> Description | None:
        try:
            description = self._pool.describe(request["path"])
        except ImageError:
            if _is_here(request) and os.access(request["path"], os.R_OK):
                raise
            return None
        return description if _is_here(request) else None

    def _describe_copy(self, request: dict[str, Any], piece: bytes) -> Description | None:
        path = os.path.join(self._folder, request["copy"])
        is_unfinished = False
        try:
            with open(path, "r+b" if request["offset"] else "wb") as file:
                file.seek(request["offset"])
                file.write(piece)
            is_unfinished = not request["is_last"]
            return None if is_unfinished else self._pool.describe(path)
        except OSError as error:
            raise ReadError(f"a worker of the cluster could not hold a copy of it: {error.strerror}") from error
        finally:
            if not is_unfinished:
                with suppress(OSError):
                    os.remove(path)


def _is_here(request: dict[str, Any]) -> bool:
    """Whether the path leads to the client's very file. A copy, or another file of that name, has another stamp."""
    stamp = current_stamp(request["path"])
    return stamp is not None and stamp.inode != 0 and list(stamp) == request["stamp"]


def _distance(first: bytes, second: bytes, size: int) -> float:
    return float(np.linalg.norm(np.subtract(*unpack_vectors([first, second], size))))


def _close(pool: WorkerPool, folder: str) -> None:
    pool.close()
    shutil.rmtree(folder, ignore_errors=True)
