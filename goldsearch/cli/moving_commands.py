"""The commands that join indexes, follow a collection to another place, and back an index up."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Typer

import goldsearch
from goldsearch.cli.options import IndexOption, JsonOption
from goldsearch.cli.output import counted, print_json, say
from goldsearch.cli.progress import progress_bar

if TYPE_CHECKING:
    from goldsearch.merging.report import MergeReport

_MOST_SHOWN = 20


def merge(
    others: Annotated[list[str], Argument(metavar="OTHER_INDEX...", help="Folders of indexes. They are only read.")],
    directory: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Add the files, vectors and labels of other indexes to this one, without describing anything."""
    with progress_bar("Merging") as progress:
        report = goldsearch.Collection(directory).merge(*others, progress=progress)
    if as_json:
        print_json(report)
    else:
        _tell_of_merge(report)


def _tell_of_merge(report: "MergeReport") -> None:
    conflicts = [
        f"Kept {'yes' if one.kept else 'no'} for {one.concept} of {one.path}; {one.source} says otherwise."
        for one in report.conflicts
    ]
    rules = [f"Dropped {rule}: another index has files that it matches." for rule in report.dropped_rules]
    for lines in ([f"Skipped {one.path}: {one.reason}" for one in report.skipped], conflicts, rules):
        for line in lines[:_MOST_SHOWN]:
            say(line)
        if len(lines) > _MOST_SHOWN:
            say(f"And {len(lines) - _MOST_SHOWN:,} more; --json lists them all.")
    if report.set_aside:
        say(
            f"Set {counted(report.set_aside, 'file')} aside under {', '.join(map(str, report.aside_folders))}, because"
            " the same paths mean something else here. `goldsearch relink` says where they are."
        )
    if report.left_out:
        say(f"Left out {counted(report.left_out, 'file')} that this index excludes or has removed.")
    offline = f" ({report.offline:,} offline)" if report.offline else ""
    say(
        f"Merged {counted(report.added, 'file')}{offline}, the labels of {counted(report.labelled, 'picture')}"
        f" and {counted(report.verdicts, 'verdict')}; had {counted(report.unchanged, 'file')} already."
    )


def relink(
    old: Annotated[str, Argument(metavar="OLD", help="The folder as the index knows it.")],
    new: Annotated[str, Argument(metavar="NEW", help="Where its pictures are now.")],
    directory: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Tell the index that a folder is now at another place. No file is moved."""
    report = goldsearch.Collection(directory).relink(old, new)
    if as_json:
        print_json(report)
    else:
        absent = f" They are offline: they were not found in {new}." * report.offline
        say(f"Relinked {counted(report.relinked, 'file')}.{absent}")


def backup(
    target: Annotated[str, Argument(metavar="TARGET", help="A new or empty folder, or an earlier backup.")],
    directory: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Copy the index, even while it is in use. The copy is an index: use it with --index."""
    report = goldsearch.Collection(directory).backup(target)
    if as_json:
        print_json(report)
    else:
        say(f"Backed up the index of {counted(report.files, 'file')} to {report.path}.")


def register(app: Typer) -> None:
    for command in (merge, relink, backup):
        app.command()(command)
