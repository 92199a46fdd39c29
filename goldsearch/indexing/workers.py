"""Describe files in separate processes, so that a decoder that hangs or crashes costs one file.

The standard process pools cannot stop one task, fail every task when one process dies, and import the
caller's main module again.
"""

import os
import queue
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import Any, Protocol

import numpy as np

from goldsearch.arrays import Floats
from goldsearch.errors import DecodeError, GoldsearchError, ReadError
from goldsearch.indexing.messages import description_from, failure_from, receive, send
from goldsearch.recipes import Recipe
from goldsearch.store.records import Description

DEFAULT_TIMEOUT = 30.0
_LONGEST_TIMEOUT = 1e6
_GIANT_TIME_FACTOR = 10
_WATCH_INTERVAL = 0.2
_CRASHES = {
    -getattr(signal, name) for name in ("SIGSEGV", "SIGBUS", "SIGABRT", "SIGFPE", "SIGILL") if hasattr(signal, name)
}
# There is a worker for each core, so each keeps to one thread.
_ENVIRONMENT = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "OPENCV_FOR_THREADS_NUM"),
    "1",
)


class Describer(Protocol):
    """Describes files for a run, which calls it from `capacity` threads at once."""

    capacity: int

    def describe(self, path: str) -> Description:
        """Raises `ImageError` for a fault of that file."""

    def close(self) -> None:
        """Stop at once, and make the calls in progress fail."""


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Worker:
    def __init__(self) -> None:
        self.deadline: float | None = None
        self.timed_out = False
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "goldsearch.indexing.worker_main"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**os.environ, **_ENVIRONMENT, "PYTHONPATH": os.pathsep.join(_import_path())},
        )

    def ask(
        self, message: dict[str, Any], seconds: float | None = None, payload: bytes = b""
    ) -> tuple[dict[str, Any], bytes]:
        assert self.process.stdin and self.process.stdout
        self.deadline = seconds and time.monotonic() + seconds
        try:
            send(self.process.stdin, {**message, "seconds": seconds}, payload)
            while "alive" in (reply := receive(self.process.stdout))[0]:
                self.deadline = seconds and time.monotonic() + seconds
            return reply
        except BrokenPipeError as error:
            raise EOFError from error
        finally:
            self.deadline = None

    def stop(self) -> str:
        """End the process, and return the last line that it wrote while starting."""
        self.process.kill()
        with suppress(OSError, ValueError):
            return self.process.communicate()[1].decode(errors="replace").strip().rpartition("\n")[2]
        return ""


def _import_path() -> list[str]:
    """This process's path, and this very package even if it was found through the working directory."""
    home = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    return [*filter(None, sys.path), home]


class WorkerPool:
    """A `Describer` on this machine. Processes start when they are first needed."""

    def __init__(self, recipe: Recipe, workers: int | None = None, timeout: float | None = None) -> None:
        if check_installed := getattr(recipe.source, "check_installed", None):
            check_installed()
        self.capacity = workers or usable_cores()
        self._recipe, self._timeout = recipe, min(timeout or DEFAULT_TIMEOUT, _LONGEST_TIMEOUT)
        self._idle: queue.SimpleQueue[_Worker] = queue.SimpleQueue()
        self._workers: set[_Worker] = set()
        self._giant = threading.Lock()
        self._closed = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    def describe(self, path: str) -> Description:
        self._recipe.require_fitted()
        return description_from(*self._ask({"path": path}))

    def sample(self, path: str, count: int) -> Floats:
        """Up to `count` of a picture's local descriptors, before any PCA."""
        _, payload = self._ask({"path": path, "sample": count})
        return np.frombuffer(payload, np.float32).reshape(-1, self._recipe.source.size)

    def _ask(self, request: dict[str, Any]) -> tuple[dict[str, Any], bytes]:
        worker, seconds = self._take(), self._timeout
        try:
            reply, payload = worker.ask(request, seconds)
            if reply.get("giant"):
                seconds *= _GIANT_TIME_FACTOR
                with self._giant:
                    reply, payload = worker.ask({}, seconds)
        except EOFError:
            raise self._loss(worker, seconds) from None
        self._idle.put(worker)
        if "error" in reply:
            raise failure_from(reply)
        return reply, payload

    def _take(self) -> _Worker:
        with suppress(queue.Empty):
            while (worker := self._idle.get_nowait()).process.poll() is not None:
                self._retire(worker)
            return worker
        if self._closed.is_set():
            raise ReadError("the run was stopped")
        worker = _Worker()
        self._workers.add(worker)
        try:
            worker.ask({"recipe": self._recipe.to_table()}, payload=self._recipe.model)
        except EOFError:
            raise GoldsearchError(
                f"a worker process could not start: {self._retire(worker) or 'it was killed'}"
            ) from None
        if self._closed.is_set():
            worker.process.kill()
        return worker

    def _retire(self, worker: _Worker) -> str:
        self._workers.discard(worker)
        return worker.stop()

    def _loss(self, worker: _Worker, seconds: float) -> Exception:
        """Only a crash is the file's own fault. A kill may come from a user, or from a system short of memory."""
        self._retire(worker)
        status = worker.process.returncode
        if worker.timed_out:
            return ReadError(f"timed out after {seconds:g} s")
        if status in _CRASHES:
            return DecodeError(f"crashed its decoder ({signal.Signals(-status).name})")
        return ReadError(f"its decoder was stopped (exit status {status}), perhaps for lack of memory")

    def _watch(self) -> None:
        while not self._closed.wait(_WATCH_INTERVAL):
            for worker in list(self._workers):
                if (deadline := worker.deadline) and time.monotonic() > deadline:
                    worker.timed_out = True
                    worker.process.kill()

    def close(self) -> None:
        self._closed.set()
        for worker in list(self._workers):
            worker.process.kill()
        with suppress(queue.Empty):
            while True:
                self._retire(self._idle.get_nowait())
