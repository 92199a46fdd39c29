"""Keep hundreds of threads, as a cluster has waiting, from all reading at the same moment."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

_MOST_AT_ONCE = 32
"""More would thrash a disk, and use up LMDB's reader slots."""
_PATIENCE_SECONDS = 0.1


class Turns:
    """Quick turns go one by one, because threads that hand the GIL about at each system call take twice the CPU.

    Where turns are slow, as with large files or a distant disk, several go at once.
    """

    def __init__(self) -> None:
        self._alone = threading.Lock()
        self._beside = threading.Semaphore(_MOST_AT_ONCE)

    @contextmanager
    def take(self) -> Iterator[None]:
        if not self._alone.acquire(timeout=_PATIENCE_SECONDS):
            with self._beside:
                yield
            return
        try:
            yield
        finally:
            self._alone.release()
