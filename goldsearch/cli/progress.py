"""The progress bar, shown on stderr when that is a terminal."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from goldsearch.indexing.report import Progress, no_progress

if TYPE_CHECKING:
    import rich.progress

_QUIET_SECONDS = 0.3
"""A run that ends sooner shows no bar, and does not pay for loading one."""


@contextmanager
def progress_bar(activity: str = "Indexing", unit: str = "files") -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield no_progress
        return
    started, bar = time.monotonic(), None

    def show(done: int, total: int | None) -> None:
        nonlocal bar
        if bar is None:
            if time.monotonic() < started + _QUIET_SECONDS:
                return
            bar = stack.enter_context(_new_bar())
        task = bar.tasks[0]
        if total != task.total or done < task.completed:
            bar.remove_task(task.id)
            bar.add_task("Looking" if total is None else activity, total=total, completed=done, rate="")
            task = bar.tasks[0]
        bar.update(task.id, completed=done)
        bar.update(task.id, rate=f"{task.speed:,.0f} {unit}/s" if task.speed else "")

    with ExitStack() as stack:
        yield show


class ProgressBars(ExitStack):
    """A bar for each of many runs. One begins at `show`, and ends at `close` or when its last file is done."""

    _progress: Progress | None = None

    def show(self, done: int, total: int | None) -> None:
        self._progress = self._progress or self.enter_context(progress_bar())
        self._progress(done, total)
        if done == total:
            self.close()

    def close(self) -> None:
        self._progress = None
        super().close()


def _new_bar() -> "rich.progress.Progress":
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        "{task.description}",
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        "{task.fields[rate]}",
        progress.TimeRemainingColumn(),
        "left",
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    bar.add_task("Looking", total=None, rate="")
    return bar
