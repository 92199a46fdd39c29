"""One part's random numbers, counts and faults."""

import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from random import Random


class Fault(Exception):
    """goldsearch broke a promise."""


def require(holds: object, complaint: str) -> None:
    if not holds:
        raise Fault(complaint)


class Trial:
    def __init__(self, part: str, seed: int, share: float, only: str, keep: Path | None) -> None:
        self._part, self._seed, self._share, self._only, self._keep = part, seed, share, only, keep
        self.counts: Counter[str] = Counter()
        self.faults = 0

    def __str__(self) -> str:
        counts = "".join(f"{count:,} {name}, " for name, count in self.counts.items())
        return f"{self._part}: {counts}{self.faults:,} faults"

    def random(self, name: object) -> Random:
        """A case draws the same numbers whichever others are run."""
        return Random(f"{self._seed} {self._part} {name}")

    def scaled(self, count: int) -> int:
        return max(1, round(count * self._share))

    def wants(self, name: str) -> bool:
        return self._only in name

    @contextmanager
    def case(self, name: str, inputs: Sequence[Path] = ()) -> Iterator[None]:
        """Report a fault, and go on."""
        try:
            yield
        except Fault as fault:
            self.faults += 1
            print(f"FAULT in {self._part}, {name}: {ascii(str(fault))[1:-1][:700]}", flush=True)
            for path in inputs if self._keep else ():
                self._keep.mkdir(parents=True, exist_ok=True)
                shutil.copy(path, self._keep)
