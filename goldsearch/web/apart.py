"""Run work in other processes, where a crash or a hang costs one request and not the server."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from anyio import BrokenWorkerProcess, CapacityLimiter, fail_after, from_thread, to_process

from goldsearch.errors import DecodeError, GoldsearchError
from goldsearch.indexing.workers import DEFAULT_TIMEOUT

Result = TypeVar("Result")


def ignore_the_working_folder() -> None:
    """Otherwise anyio's processes import modules from it, and it may be a folder of downloads."""
    os.environ["PYTHONSAFEPATH"] = "1"


@dataclass(frozen=True)
class Apart:
    """For the threads of routes. Work is a module's function, or a `partial` of one."""

    patience: float = DEFAULT_TIMEOUT
    # A few bytes may hold very many pixels, so few files are decoded at once.
    _decoders: CapacityLimiter = field(default_factory=lambda: CapacityLimiter(2))
    _trainers: CapacityLimiter = field(default_factory=lambda: CapacityLimiter(1))

    def decode(self, work: Callable[[], Result]) -> Result:
        try:
            return from_thread.run(_run, work, self._decoders, self.patience)
        except TimeoutError:
            raise DecodeError(f"decoding it timed out after {self.patience:g} s") from None
        except BrokenWorkerProcess:
            raise DecodeError("it crashed its decoder") from None

    def train(self, work: Callable[[], Result]) -> Result:
        """The server holds FAISS, and on macOS its OpenMP and scikit-learn's can crash one process."""
        try:
            return from_thread.run(_run, work, self._trainers, None)
        except BrokenWorkerProcess:
            raise GoldsearchError("training was stopped, perhaps for lack of memory; try again") from None


async def _run(work: Callable[[], Result], limiter: CapacityLimiter, seconds: float | None) -> Result:
    async with limiter:  # first, so that waiting for a turn does not count against the time
        with fail_after(seconds):
            return await to_process.run_sync(work, cancellable=True, limiter=CapacityLimiter(1))
