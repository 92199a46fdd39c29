"""`goldsearch search`."""

import os
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, BadParameter, Exit, Option, Typer

import goldsearch
from goldsearch.cli.index_commands import tell_of_scan
from goldsearch.cli.options import IndexOption, JsonOption, NullOption
from goldsearch.cli.output import print_hits, say
from goldsearch.cli.previews import Previews, SheetOption, ShowOption
from goldsearch.cli.progress import progress_bar
from goldsearch.errors import GoldsearchError, ImageError

if TYPE_CHECKING:
    from goldsearch import Collection

STDIN = "-"


def search(
    queries: Annotated[list[str], Argument(metavar="QUERY...", help="Example pictures; - reads one from stdin.")],
    top: Annotated[int, Option("--top", "-n", min=1, metavar="K", help="How many files to list.")] = 10,
    each: Annotated[bool, Option("--each", help="Search with each example alone, not with all together.")] = False,
    inside: Annotated[
        Path | None, Option("--in", metavar="FOLDER", help="Add or refresh this folder, then search it alone.")
    ] = None,
    under: Annotated[
        Path | None, Option(metavar="FOLDER", readable=False, help="Search this indexed folder alone.")
    ] = None,
    concept: Annotated[
        list[str] | None, Option(metavar="NAME", help="List only pictures that show this concept.")
    ] = None,
    kind: Annotated[Literal["image", "video"] | None, Option(help="List only files of this kind.")] = None,
    box: Annotated[
        str | None, Option(metavar="X,Y,W,H", help="Search with this part of the example, in its pixels.")
    ] = None,
    unlike: Annotated[
        list[str] | None, Option("--not", metavar="IMAGE", help="A picture that the hits should not look like.")
    ] = None,
    expand: Annotated[bool, Option("--expand", help="Search again with the best hits added to the query.")] = False,
    min_score: Annotated[
        float | None, Option(metavar="S", help="List only hits whose similarity is at least this; 1 is the most.")
    ] = None,
    verify: Annotated[bool, Option("--verify", help="Match keypoints, to find the very object or scene.")] = False,
    show: ShowOption = False,
    sheet: SheetOption = None,
    null: NullOption = False,
    directory: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find the pictures most like the examples."""
    if null and as_json:
        raise BadParameter("-0 and --json cannot be used together")
    if [*queries, *(unlike or ())].count(STDIN) > 1:
        raise BadParameter("stdin holds only one picture")
    if inside and under and not under.resolve().is_relative_to(inside.resolve()):
        raise BadParameter("must lie within the folder of --in", param_hint="--under")
    if min_score is not None and not -1 <= min_score <= 1:
        raise BadParameter("must be from -1 to 1", param_hint="--min-score")
    options: dict[str, Any] = {"top": top, "under": under or inside, "concept": concept or (), "box": _parsed_box(box)}
    options |= {"unlike": _images(unlike or []), "expand": expand, "min_score": min_score, "verify": verify}
    options |= {"kind": kind}
    examples = _images(queries)
    names = [query if query == STDIN else os.path.abspath(os.path.expanduser(query)) for query in queries]
    collection = goldsearch.Collection(directory)
    previews = Previews(collection.directory, show, sheet, is_for_programs=null or as_json)
    if inside:
        _refresh(collection, inside, [] if each else [name for name in names if name != STDIN])
    answers = collection.search_each(examples, **options) if each else [collection.search(*examples, **options)]
    more_keys = ["similarity"] * (min_score is not None) + ["inliers", "outline"] * verify
    answered = False
    asked = [example if isinstance(example, bytes) else name for example, name in zip(examples, names, strict=True)]
    for name, example, answer in zip(names, asked, answers, strict=False):
        if isinstance(answer, ImageError):
            say(f"Skipped {answer}")
            continue
        answered = True
        print_hits(answer, query=name, as_json=as_json, null=null, more_keys=more_keys, titled=each)
        previews.add_hits([example] if each else asked, answer)
    if not answered:
        raise Exit(1)
    previews.finish()


def _parsed_box(text: str | None) -> tuple[int, ...] | None:
    if text is None:
        return None
    if not re.fullmatch(r"( *\d{1,9} *,){3} *\d{1,9} *", text) or not all(
        (box := tuple(map(int, text.split(","))))[2:]
    ):
        raise BadParameter("must be four whole numbers: left, top, a width and a height above 0", param_hint="--box")
    return box


def _images(names: list[str]) -> list[str | bytes]:
    return [_read_stdin() if name == STDIN else name for name in names]


def _read_stdin() -> bytes:
    from goldsearch.media.fingerprint import read_stream

    if sys.stdin is None or sys.stdin.isatty():
        raise BadParameter("- needs a picture piped to stdin")
    return read_stream(sys.stdin.buffer)


def _refresh(collection: "Collection", folder: Path, query_paths: list[str]) -> None:
    # A mistyped query should not come to light only after a long first scan.
    for path in query_paths:
        if not os.path.exists(path) and not len(collection):
            raise GoldsearchError(f"{path} does not exist")
    with progress_bar() as progress:
        report = collection.index(folder, progress=progress)
    if report.added or report.changed or report.moved or report.missing or report.offline or report.skipped:
        tell_of_scan(report)


def register(app: Typer) -> None:
    app.command()(search)
