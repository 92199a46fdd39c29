"""`goldsearch fuse ...`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Exit, Option, Typer

from goldsearch.cli.options import JsonOption, NameArgument, NullOption, TopOption, UnderOption
from goldsearch.cli.output import print_hits
from goldsearch.cli.tag_output import Tally, printed

if TYPE_CHECKING:
    from goldsearch.fusion import Fusion

IndexesOption = Annotated[list[Path], Option("--index", metavar="DIR", help="An index. Give two or more.")]


def _fusion(directories: list[Path]) -> "Fusion":
    from goldsearch.fusion import Fusion

    if len(directories) < 2:
        raise BadParameter("give it once for each of two or more indexes", param_hint="--index")
    return Fusion(*directories)


def search(
    queries: Annotated[list[str], Argument(metavar="QUERY...", help="Example pictures.")],
    directories: IndexesOption,
    top: TopOption = 10,
    under: UnderOption = None,
    null: NullOption = False,
    as_json: JsonOption = False,
) -> None:
    """Find the pictures most like the examples, by their mean score."""
    hits = _fusion(directories).search(*queries, top=top, under=under)
    print_hits(hits, query=os.path.abspath(os.path.expanduser(queries[0])), as_json=as_json, null=null)


def find(
    name: NameArgument,
    directories: IndexesOption,
    top: TopOption = 10,
    under: UnderOption = None,
    null: NullOption = False,
    as_json: JsonOption = False,
) -> None:
    """List the pictures with the highest mean probability of a concept."""
    print_hits(_fusion(directories).find(name, top=top, under=under), as_json=as_json, null=null)


def tag(
    paths: Annotated[list[str], Argument(metavar="PATH...", help="Files or folders.")],
    directories: IndexesOption,
    concept: Annotated[list[str] | None, Option(metavar="NAME", help="Only this concept. May be repeated.")] = None,
    threshold: Annotated[float, Option(min=0, max=1, metavar="P", help="The least probability of a tag.")] = 0.5,
    as_json: JsonOption = False,
) -> None:
    """Give pictures their mean probability for each concept."""
    tally = Tally()
    results = tally.usable(_fusion(directories).tag(*paths, concepts=concept or (), threshold=threshold))
    for _ in printed(results, as_json=as_json):
        pass
    if tally.has_failed:
        raise Exit(1)


def register(app: Typer) -> None:
    group = Typer(no_args_is_help=True, rich_markup_mode=None, help="Average the scores of several indexes.")
    for command in (search, find, tag):
        group.command()(command)
    app.add_typer(group, name="fuse")
