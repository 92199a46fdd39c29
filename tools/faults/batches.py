"""Try thousands of small inputs through the Python API, many in each process."""

import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

from faults.running import apart
from faults.trial import Fault, Trial

_AT_ONCE = 50


def try_each(attempt: Callable[[Path], str], paths: Sequence[Path], trial: Trial) -> None:
    """`attempt` returns what to count the input as, or raises. A batch that fails is tried again one by one."""
    for start in range(0, len(paths), _AT_ONCE):
        batch = paths[start : start + _AT_ONCE]
        try:
            trial.counts.update(apart(_attempted, attempt, batch))
        except Fault:
            known = trial.faults
            for path in batch:
                with trial.case(path.name, [path]):
                    trial.counts.update(apart(_attempted, attempt, [path]))
            if trial.faults == known:
                with trial.case(f"from {batch[0].name} on", batch):
                    raise


def _attempted(attempt: Callable[[Path], str], paths: Sequence[Path]) -> list[str]:
    warnings.simplefilter("ignore")
    return list(map(attempt, paths))
