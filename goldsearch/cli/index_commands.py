"""The commands that change which files an index holds."""

import signal
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option, Typer

import goldsearch
from goldsearch.cli.options import IndexOption, JsonOption, WorkersOption
from goldsearch.cli.output import counted, in_units, print_json, print_paths, say
from goldsearch.cli.progress import ProgressBars, progress_bar
from goldsearch.indexing.report import IndexReport

_MOST_SKIPS_SHOWN = 20

FitOnOption = Annotated[
    Path | None,
    Option(
        exists=True,
        file_okay=False,
        metavar="FOLDER",
        help="Fit the recipe's background model to this folder, not to the collection.",
    ),
]
SchedulerOption = Annotated[
    str | None, Option(metavar="ADDRESS", help="Describe pictures on the Dask cluster of this scheduler.")
]


def index(
    paths: Annotated[list[str] | None, Argument(metavar="[PATH]...", help="Folders or files.")] = None,
    recipe: Annotated[
        str | None, Option(metavar="NAME|FILE", help="How to describe pictures. By default the index's own, or photo.")
    ] = None,
    fit_on: FitOnOption = None,
    exclude: Annotated[
        list[str] | None, Option(metavar="GLOB", help="Leave out matching files and folders, in later scans too.")
    ] = None,
    no_video: Annotated[bool, Option("--no-video", help="Leave out videos, in later scans too.")] = False,
    clear_excludes: Annotated[bool, Option("--clear-excludes", help="Undo --exclude and --no-video.")] = False,
    retry: Annotated[bool, Option("--retry", help="Try files again that failed to decode.")] = False,
    workers: WorkersOption = None,
    timeout: Annotated[
        float | None, Option(metavar="SECONDS", help="Give up on one file after this long. By default 30.")
    ] = None,
    watch: Annotated[bool, Option("--watch", help="Keep running, and follow the changes in these folders.")] = False,
    scheduler: SchedulerOption = None,
    directory: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Add or refresh folders. With no path, refresh all known ones."""
    if timeout is not None and not timeout > 0:
        raise BadParameter("must be more than 0", param_hint="--timeout")
    collection, paths = goldsearch.Collection(directory, recipe=recipe), paths or []
    options: dict[str, Any] = {
        "exclude": exclude or (),
        "fit_on": fit_on,
        "video": not no_video,
        "clear_excludes": clear_excludes,
        "retry": retry,
        "workers": workers,
        "timeout": timeout,
        "scheduler": scheduler,
    }
    if watch:
        _follow(partial(collection.watch, *paths, **options), as_json)
        return
    with progress_bar() as progress:
        report = collection.index(*paths, progress=progress, **options)
    _show_scan(report, as_json)


def _follow(watch: Callable[..., Iterator[IndexReport]], as_json: bool) -> None:
    """Ctrl-C ends this as it ends any command. SIGTERM is how a service is stopped, so that is a success."""
    is_terminated = False

    def terminate(*_: object) -> None:
        nonlocal is_terminated
        is_terminated = True
        raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, terminate)
    try:
        with ProgressBars() as bars:
            for number, report in enumerate(watch(progress=bars.show)):
                bars.close()
                _show_scan(report, as_json)
                if not number:
                    say("Watching for changes until you press Ctrl-C.")
    except KeyboardInterrupt:
        if not is_terminated:
            raise


def _show_scan(report: IndexReport, as_json: bool) -> None:
    if as_json:
        print_json(report)
        sys.stdout.flush()
    else:
        tell_of_scan(report)


def tell_of_scan(report: IndexReport) -> None:
    for skipped in report.skipped[:_MOST_SKIPS_SHOWN]:
        say(f"Skipped {skipped.path}: {skipped.reason}")
    if len(report.skipped) > _MOST_SKIPS_SHOWN:
        say(f"Skipped {len(report.skipped) - _MOST_SKIPS_SHOWN:,} more; `goldsearch info --skipped` lists them all.")
    counts = {name: getattr(report, name) for name in ("added", "changed", "moved", "missing", "offline", "unchanged")}
    parts = [f"{count:,} {name}" for name, count in (counts | {"skipped": len(report.skipped)}).items() if count]
    say(f"Files: {', '.join(parts)}." if parts else "No pictures found.")


def remove(
    paths: Annotated[list[str], Argument(metavar="PATH...", help="Folders or files.")],
    directory: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Take paths out of the index until `index` names them again. The files stay on disk."""
    count = goldsearch.Collection(directory).remove(*paths)
    if as_json:
        print_json({"removed": count})
    else:
        say(f"Removed {counted(count, 'file')} from the index.")


def prune(
    dry_run: Annotated[bool, Option("--dry-run", help="List what would go, and change nothing.")] = False,
    directory: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Forget the vectors of deleted and removed files. Offline and labelled ones are kept."""
    report = goldsearch.Collection(directory).prune(dry_run=dry_run)
    if as_json:
        print_json(report, dry_run=dry_run)
        return
    if dry_run:
        print_paths(report.paths, null=False)
    kept = f"; kept {report.kept:,} for their labels" if report.kept else ""
    freed = f", freeing {'about ' * dry_run}{in_units(report.freed_bytes)}" if report.freed_bytes else ""
    say(f"{'Would forget' if dry_run else 'Forgot'} {counted(report.pruned, 'picture')}{freed}{kept}.")


def rebuild(
    recipe: Annotated[
        str | None, Option(metavar="NAME|FILE", help="First describe every picture again with this recipe.")
    ] = None,
    fit_on: FitOnOption = None,
    drop_examples: Annotated[
        bool, Option("--drop-examples", help="Change the recipe although the files of labelled pictures are gone.")
    ] = False,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    directory: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Refit the PCA and the FAISS index from the stored vectors."""
    collection = goldsearch.Collection(directory)
    wanted = collection.recipe if fit_on and not recipe else recipe
    with progress_bar() as progress:
        described = collection.rebuild(
            wanted, fit_on=fit_on, drop_examples=drop_examples, workers=workers, scheduler=scheduler, progress=progress
        )
    if as_json:
        print_json({"files": len(collection), "described": described, "recipe": collection.recipe.name})
    else:
        say(f"Rebuilt the index of {counted(len(collection), 'file')}; described {counted(described, 'picture')}.")


def register(app: Typer) -> None:
    for command in (index, remove, prune, rebuild):
        app.command()(command)
