"""Hold BLAS and OpenCV to one thread.

Their threads wait for each other by spinning. Where the cores are busy, as they are during a scan, that makes a small
product a hundred times slower.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import cv2
from threadpoolctl import ThreadpoolController

_counting = threading.Lock()
_limit = ExitStack()
_users = 0


@cache
def _libraries() -> Any:
    return ThreadpoolController()


@contextmanager
def libraries_on_one_thread() -> Iterator[None]:
    """Limits are process-wide, so the last user lifts them."""
    global _users
    with _counting:
        if not _users:
            _limit.enter_context(_libraries().limit(limits=1, user_api="blas"))
            _limit.callback(cv2.setNumThreads, cv2.getNumThreads())
            cv2.setNumThreads(1)
        _users += 1
    try:
        yield
    finally:
        with _counting:
            _users -= 1
            if not _users:
                _limit.close()
