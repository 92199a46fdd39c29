"""Have one Dask worker describe files: by their paths if it sees them, and otherwise by sending their bytes."""

import io
import operator
import os
import pkgutil
import threading
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from typing import Any, NamedTuple, TypeAlias

from goldsearch.errors import GoldsearchError, ImageError
from goldsearch.indexing.describing import description_of
from goldsearch.indexing.messages import description_from, failure_from, receive, send
from goldsearch.indexing.probe import probe_picture
from goldsearch.media.fingerprint import Stamp, opened
from goldsearch.media.formats import decoders_signature, has_picture_suffix
from goldsearch.recipes import Recipe
from goldsearch.store.records import Description

PIECE_BYTES = 8 << 20
"""The most file data in one task."""

Outcome: TypeAlias = Description | ImageError


class Source(NamedTuple):
    path: str
    stamp: Stamp


class WorkerLost(Exception):
    """The worker left or died before it answered."""


def opening_for(recipe: Recipe, timeout: float | None) -> bytes:
    """All that a worker needs, once: the recipe, its model, and a picture with the vector that it must give."""
    from goldsearch.indexing.cluster_session import PROTOCOL

    stream, picture = io.BytesIO(), probe_picture()
    settings = {"protocol": PROTOCOL, "recipe": recipe.to_table(), "timeout": timeout, "decoders": decoders_signature()}
    send(stream, settings, recipe.model)
    send(stream, {}, picture)
    send(stream, {}, description_of(picture, recipe).rows[0].vector)
    return stream.getvalue()


class Member:
    """Tasks name only the standard library's functions, so the scheduler needs no goldsearch."""

    def __init__(self, client: Any, address: str) -> None:
        self._client, self.address = client, address
        self._session: Any = None
        self._tasks: set[Any] = set()
        self._lock = threading.Lock()
        self.is_lost = False
        self.shares_files = True
        self.seconds_per_file: float | None = None

    def open(self, opening: bytes) -> None:
        """Raises `GoldsearchError` if the worker is of no use."""
        entry = self._run(pkgutil.resolve_name, "goldsearch.indexing.cluster_session:Session")
        if entry.status == "error":
            raise GoldsearchError(f"it lacks goldsearch, or has another release ({entry.exception()})")
        self._session = self._run(operator.call, entry, opening)
        if self._session.status == "error":
            raise GoldsearchError(str(self._session.exception()))

    def abandon(self) -> None:
        """Its tasks are tied to it, so Dask would keep them waiting for ever."""
        with self._lock:
            self.is_lost, tasks = True, list(self._tasks)
        for task in tasks:
            task.cancel()

    def describe(self, sources: Sequence[Source]) -> list[Outcome]:
        """An outcome for each, in order."""
        outcomes: dict[Source, Outcome] = {}
        if self.shares_files:
            answers = self._ask([(source._asdict(), b"") for source in sources])
            outcomes = {source: answer for source, answer in zip(sources, answers, strict=True) if answer}
        unseen = [source for source in dict.fromkeys(sources) if source not in outcomes]
        while unseen:
            group = [unseen.pop()]
            while unseen and sum(source.stamp.size for source in (*group, unseen[-1])) <= PIECE_BYTES:
                group.append(unseen.pop())
            outcomes |= self._send(group)
        return [outcomes[source] for source in sources]

    def _send(self, group: list[Source]) -> dict[Source, Outcome]:
        """Send small files together, or a large one piece by piece."""
        outcomes: dict[Source, Outcome] = {}
        names, offset = {source: _name_for_copy(source.path) for source in group}, 0
        while len(outcomes) < len(group):
            requests = {}
            for source in group:
                try:
                    with opened(source.path) as file:
                        file.seek(offset)
                        piece = file.read(min(PIECE_BYTES, source.stamp.size - offset))
                except ImageError as error:
                    outcomes[source] = error
                else:
                    is_last = offset + PIECE_BYTES >= source.stamp.size
                    copy = {"copy": names[source], "offset": offset, "is_last": is_last}
                    requests[source] = source._asdict() | copy, piece
            answers = self._ask(list(requests.values())) if requests else []
            outcomes |= {source: answer for source, answer in zip(requests, answers, strict=True) if answer}
            offset += PIECE_BYTES
        return outcomes

    def _ask(self, requests: list[tuple[dict[str, Any], bytes]]) -> list[Outcome | None]:
        stream = io.BytesIO()
        for request in requests:
            send(stream, *request)
        task = self._run(operator.call, self._session, stream.getvalue(), fetch=True)
        replies = io.BytesIO(task)
        answers = [_outcome(*receive(replies)) for _ in requests]
        summary = receive(replies)[0]
        self.shares_files = summary["shares_files"]
        if done := sum(answer is not None for answer in answers):
            self.seconds_per_file = summary["seconds"] / done
        return answers

    def _run(self, function: Callable[..., Any], *arguments: Any, fetch: bool = False) -> Any:
        """Wait for a task, and return its result, or without `fetch` its future."""
        from distributed import KilledWorker

        with self._lock:
            if self.is_lost:
                raise WorkerLost
            key = f"goldsearch-{uuid.uuid4().hex}"
            task = self._client.submit(function, *arguments, key=key, workers=[self.address])
            self._tasks.add(task)
        try:
            if fetch:
                return task.result()
            if isinstance(task.exception(), KilledWorker) or task.cancelled():
                raise WorkerLost
            return task
        except (CancelledError, KilledWorker, OSError) as error:
            raise WorkerLost from error
        finally:
            with self._lock:
                self._tasks.discard(task)


def _outcome(message: dict[str, Any], payload: bytes) -> Outcome | None:
    if "error" in message:
        return failure_from(message)
    return description_from(message, payload) if message else None


def _name_for_copy(path: str) -> str:
    """The suffix stays, because some RAW formats are known by it."""
    return uuid.uuid4().hex + (os.path.splitext(path)[1] if has_picture_suffix(path) else "")
