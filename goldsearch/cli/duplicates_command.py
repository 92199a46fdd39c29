"""`goldsearch duplicates`."""

import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option, Typer

import goldsearch
from goldsearch.cli.options import IndexOption, JsonOption, NullOption
from goldsearch.cli.output import counted, harmless, in_units, print_json, print_paths, print_table, say
from goldsearch.cli.previews import Previews, SheetOption, ShowOption
from goldsearch.cli.progress import progress_bar

if TYPE_CHECKING:
    from goldsearch import Group


def duplicates(
    paths: Annotated[
        list[Path] | None, Argument(metavar="[PATH]...", readable=False, help="The files for --dismiss or --restore.")
    ] = None,
    similar: Annotated[bool, Option("--similar", help="Also group bursts and second shots.")] = False,
    against: Annotated[
        Path | None, Option(metavar="FOLDER", help="Show which pictures of this folder the index has already.")
    ] = None,
    extra: Annotated[bool, Option("--extra", help="List only the files that can be deleted without loss.")] = False,
    dismiss: Annotated[bool, Option("--dismiss", help="Remember that these files are not duplicates.")] = False,
    restore: Annotated[bool, Option("--restore", help="Take back --dismiss for these files.")] = False,
    workers: Annotated[
        int | None,
        Option(min=1, max=256, metavar="N", help="Pictures compared at once. By default, one for each core."),
    ] = None,
    show: ShowOption = False,
    sheet: SheetOption = None,
    null: NullOption = False,
    directory: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find identical files and edited copies, and suggest which to keep. Nothing is deleted."""
    if null and (as_json or not extra):
        raise BadParameter("-0 goes with --extra, and not with --json")
    collection = goldsearch.Collection(directory)
    if dismiss or restore:
        if (dismiss and restore) or similar or against or extra or show or sheet or len(paths or ()) < 2:
            raise BadParameter("--dismiss and --restore each take two or more files, and no other option")
        collection.mark_distinct(*paths or (), distinct=dismiss)
        if as_json:
            print_json({"dismissed" if dismiss else "restored": len(paths or ())})
        else:
            say("These files will not be grouped again." if dismiss else "These files may be grouped again.")
        return
    if paths:
        raise BadParameter("paths go with --dismiss or --restore; to check a folder, `index` it or use --against")
    previews = Previews(collection.directory, show, sheet, is_for_programs=extra or as_json)
    with progress_bar("Comparing", "steps") as progress:
        groups = collection.duplicates(similar=similar, against=against, workers=workers, progress=progress)
    for group in groups:
        if not extra:
            _print_group(group, as_json=as_json)
        previews.add_group(_title(group), group)
    previews.finish()
    if extra:
        _print_extras(groups, null=null, as_json=as_json)
        return
    spare = in_units(sum(group.spare_bytes for group in groups))
    say(
        f"{counted(len(groups), 'group')}; deleting the extras would free {spare}."
        if groups
        else "No duplicates found."
    )


def _print_group(group: "Group", *, as_json: bool) -> None:
    if as_json:
        withheld = [{"path": path, "reason": reason} for path, reason in group.withheld.items()]
        print_json({name: value for name, value in vars(group).items() if name[0] != "_"} | {"withheld": withheld})
        return
    rows = [("keep", group.keep, group.reason)]
    rows += [
        ("stays" if path in group.withheld else "extra", path, group.withheld.get(path, "")) for path in group.paths[1:]
    ]
    print(_title(group))
    print_table(rows)
    print()


def _title(group: "Group") -> str:
    return f"{group.kind}, {in_units(group.spare_bytes)} to gain"


def _print_extras(groups: "list[Group]", *, null: bool, as_json: bool) -> None:
    withheld: Counter[str] = Counter()
    for group in groups:
        for path in group.extras(lambda _, reason: withheld.update([reason])):
            if as_json:
                print_json({"path": path, "keep": group.keep})
            elif null or sys.stdout.isatty() or harmless(path, keep_bytes=True) == str(path):
                print_paths([path], null=null)
            else:
                # Spelled out, its name could be that of another file.
                withheld.update(["its name has control characters, which need -0"])
            sys.stdout.flush()
    for reason, count in withheld.items():
        say(f"Left out {counted(count, 'file')}: {reason}.")


def register(app: Typer) -> None:
    app.command()(duplicates)
