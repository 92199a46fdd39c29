"""Spread work over the cores with threads. OpenCV, Pillow and BLAS release the interpreter while they compute."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from goldsearch.indexing.workers import usable_cores
from goldsearch.search.threads import ONE_BLAS_THREAD, ONE_OPENCV_THREAD

Item = TypeVar("Item")
Result = TypeVar("Result")

_LOOK_AHEAD = 16


def in_parallel(work: Callable[[Item], Result], items: Iterable[Item], workers: int | None = None) -> Iterator[Result]:
    """Like `map`, with a bounded look-ahead."""
    workers = workers or usable_cores()
    started: deque[Future[Result]] = deque()
    with ONE_BLAS_THREAD, ONE_OPENCV_THREAD, ThreadPoolExecutor(workers) as threads:
        try:
            for item in items:
                started.append(threads.submit(work, item))
                if len(started) > _LOOK_AHEAD * workers:
                    yield started.popleft().result()
            while started:
                yield started.popleft().result()
        finally:
            threads.shutdown(cancel_futures=True)
