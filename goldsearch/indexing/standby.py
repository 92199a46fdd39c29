"""Keep a describer running between scans, so that a new picture does not wait for a worker to start."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from goldsearch.errors import ImageError
from goldsearch.indexing.probe import describe_bytes, probe_picture
from goldsearch.indexing.workers import Describer
from goldsearch.store.records import Description
from goldsearch.store.store import Store

_IDLE_SECONDS = 300
_FEW_FILES = 10


class Standby:
    """A `Describer` once `ready` has returned. Closing it, as each scan does, leaves the real one running."""

    capacity = 1

    def __init__(self, store: Store, start: Callable[[], Describer]) -> None:
        self._store, self._start = store, start
        self._describer: Describer | None = None
        self._recipe: object = None
        self._described, self._used = 0, -math.inf

    def ready(self) -> Self:
        """Another command may have changed the recipe, so a scan calls this once it holds the run lock."""
        if self._describer is None or self._recipe != self._stored_recipe():
            self.shut_down()
            self._describer = self._start()
            self.capacity, self._recipe, self._described = self._describer.capacity, self._stored_recipe(), 0
        return self

    def keep_warm(self) -> None:
        """Have one worker waiting. The many that a burst has started give their memory back after a while."""
        if self._described > _FEW_FILES and time.monotonic() > self._used + _IDLE_SECONDS:
            self.shut_down()
        if (self._describer is None or self._recipe != self._stored_recipe()) and not self._store.recipe.needs_fit:
            self.ready()
            with suppress(ImageError, OSError):  # a cold worker is no reason to stop
                describe_bytes(self, probe_picture())

    def describe(self, path: str) -> Description:
        describer = self._describer
        assert describer
        self._described += 1
        self._used = time.monotonic()
        return describer.describe(path)

    def close(self) -> None:
        pass

    def shut_down(self) -> None:
        if self._describer:
            self._describer.close()
        self._describer, self._described = None, 0

    def _stored_recipe(self) -> object:
        with self._store.reading() as snapshot:
            return snapshot.setting(f"recipe{snapshot.shelf}")
