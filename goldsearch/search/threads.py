"""Hold a library to one thread.

BLAS's threads wait for each other by spinning. Where the cores are busy, as they are during a scan, that makes a small
product a hundred times slower.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from typing import Any

import cv2
from threadpoolctl import ThreadpoolController


class _SharedLimit:
    """Limits are process-wide, so the first user sets one and the last lifts it."""

    def __init__(self, limit: Callable[[], AbstractContextManager[object]]) -> None:
        self._limit, self._held = limit, ExitStack()
        self._counting, self._users = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._counting:
            if not self._users:
                self._held.enter_context(self._limit())
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._counting:
            self._users -= 1
            if not self._users:
                self._held.close()


@cache
def _libraries() -> Any:
    return ThreadpoolController()


@contextmanager
def on_one_thread(get_threads: Callable[[], int], set_threads: Callable[[int], None]) -> Iterator[None]:
    threads = get_threads()
    set_threads(1)
    try:
        yield
    finally:
        set_threads(threads)


ONE_BLAS_THREAD = _SharedLimit(lambda: _libraries().limit(limits=1, user_api="blas"))
ONE_OPENCV_THREAD = _SharedLimit(lambda: on_one_thread(cv2.getNumThreads, cv2.setNumThreads))
