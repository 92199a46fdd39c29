"""`goldsearch concept ...`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, BadParameter, Exit, Option, Typer
from typer.core import TyperCommand

import goldsearch
from goldsearch.cli.options import IndexOption, JsonOption, NameArgument, NullOption, TopOption, UnderOption
from goldsearch.cli.output import counted, print_hits, print_json, print_table, say
from goldsearch.cli.progress import progress_bar
from goldsearch.cli.tag_output import Tally, printed

if TYPE_CHECKING:
    from goldsearch.classifying import Concept

OverwriteOption = Annotated[bool, Option("--overwrite", help="Replace the CSV file if it exists.")]


class _ManyExamples(TyperCommand):
    """Lets `--yes` and `--no` take all the paths that follow them, as a shell's `*.jpg` gives them."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        spelled_out: list[str] = []
        for word in args:
            option = spelled_out[-2] if len(spelled_out) > 1 else None
            is_another = option in ("--yes", "--no") and not word.startswith("-")
            has_name = not args[0].startswith("-")
            spelled_out += [str(option), word] if is_another and (has_name or os.path.lexists(word)) else [word]
        return super().parse_args(ctx, spelled_out)


def train(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="The concept that --yes and --no are about.")] = None,
    yes: Annotated[list[str] | None, Option(metavar="PATH...", help="Files or folders that show it.")] = None,
    no: Annotated[list[str] | None, Option(metavar="PATH...", help="Files or folders that do not.")] = None,
    folders: Annotated[Path | None, Option(metavar="DIR", help="A folder with a subfolder for each class.")] = None,
    labels: Annotated[Path | None, Option(metavar="FILE.csv", help="A table of paths and labels.")] = None,
    directory: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Teach concepts. More examples extend a concept."""
    if sum(source is not None for source in (name, folders, labels)) != 1 or (name is None and (yes or no)):
        raise BadParameter("give one of: NAME with --yes and --no, --folders, or --labels")
    concepts = goldsearch.Collection(directory).concepts
    with progress_bar() as progress:
        if folders:
            report = concepts.train_folders(folders, progress=progress)
        elif labels:
            report = concepts.train_table(labels, progress=progress)
        else:
            report = concepts.train(name or "", yes=yes or (), no=no or (), progress=progress)
    for skipped in report.skipped:
        say(f"Skipped {skipped.path}: {skipped.reason}")
    _print_concepts(report.concepts, as_json=as_json)


def list_concepts(directory: IndexOption = None, as_json: JsonOption = False) -> None:
    """List the concepts, with their examples and cross-validated average precision."""
    concepts = goldsearch.Collection(directory).concepts.all()
    if not concepts:
        say("There are no concepts yet.")
    _print_concepts(concepts, as_json=as_json)


def _print_concepts(concepts: "list[Concept]", *, as_json: bool) -> None:
    if as_json:
        for concept in concepts:
            print_json(concept)
    elif concepts:
        too_few = "too few examples to tell"
        rows = (
            (c.name, c.yes, c.no, too_few if c.average_precision is None else f"{c.average_precision:.2f}")
            for c in concepts
        )
        print_table(rows, header=("Concept", "Yes", "No", "Average precision"))


def find(
    name: NameArgument,
    top: TopOption = 10,
    at_least: Annotated[float, Option(min=0, max=1, metavar="P", help="Leave out lower probabilities.")] = 0,
    under: UnderOption = None,
    null: NullOption = False,
    directory: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the indexed pictures most likely to show a concept."""
    hits = goldsearch.Collection(directory).concepts.find(name, top=top, at_least=at_least, under=under)
    print_hits(hits, as_json=as_json, null=null)


def suggest(
    name: NameArgument,
    top: TopOption = 10,
    under: UnderOption = None,
    null: NullOption = False,
    directory: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the pictures whose labels would teach a concept the most."""
    hits = goldsearch.Collection(directory).concepts.suggest(name, top=top, under=under)
    print_hits(hits, as_json=as_json, null=null)


def tag(
    paths: Annotated[
        list[str] | None, Argument(metavar="[PATH]...", help="Files or folders. By default, all that are indexed.")
    ] = None,
    concept: Annotated[list[str] | None, Option(metavar="NAME", help="Only this concept. May be repeated.")] = None,
    threshold: Annotated[float, Option(min=0, max=1, metavar="P", help="The least probability of a tag.")] = 0.5,
    csv: Annotated[Path | None, Option(metavar="FILE.csv", help="Write tags and probabilities to this file.")] = None,
    overwrite: OverwriteOption = False,
    xmp: Annotated[bool, Option("--xmp", help="Write PHOTO.xmp beside each tagged picture that has none.")] = False,
    directory: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Give pictures, indexed or not, a probability for each concept."""
    concepts = goldsearch.Collection(directory).concepts
    tally = Tally()
    results = tally.usable(concepts.tag(*paths or (), concepts=concept or (), threshold=threshold))
    if xmp:
        results = tally.with_sidecars(results)
    if as_json or not csv:
        results = printed(results, as_json=as_json)
    if csv:
        say(f"Wrote {counted(concepts.export_tags(csv, results, overwrite=overwrite), 'row')} to {csv}.")
    for _ in results:
        pass
    if xmp:
        say(
            f"Wrote {counted(tally.written, 'sidecar')}; {tally.kept:,} tagged pictures had one already or are offline."
        )
    if tally.has_failed:
        raise Exit(1)


def unlabel(
    name: NameArgument,
    paths: Annotated[list[str], Argument(metavar="PATH...", help="Files or folders.")],
    directory: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Retract labels of one concept, and train it again."""
    count = goldsearch.Collection(directory).concepts.unlabel(name, *paths)
    if as_json:
        print_json({"unlabelled": count})
    else:
        say(f"Retracted {counted(count, 'label')}.")


def export(
    target: Annotated[Path, Argument(metavar="FILE.csv", help="The table to write.")],
    overwrite: OverwriteOption = False,
    directory: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write all labels as a table that `concept train --labels` reads."""
    count = goldsearch.Collection(directory).concepts.export_labels(target, overwrite=overwrite)
    if as_json:
        print_json({"pictures": count, "written": os.path.abspath(target)})
    else:
        say(f"Wrote the labels of {counted(count, 'picture')} to {target}.")


def remove(
    names: Annotated[list[str], Argument(metavar="NAME...", help="The concepts.")],
    directory: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Delete concepts and their labels."""
    goldsearch.Collection(directory).concepts.remove(*names)
    if as_json:
        print_json({"removed": names})
    else:
        say(f"Removed {', '.join(names)}.")


def register(app: Typer) -> None:
    group = Typer(no_args_is_help=True, rich_markup_mode=None, help="Teach concepts by example; find and tag them.")
    group.command(cls=_ManyExamples)(train)
    group.command("list")(list_concepts)
    for command in (find, tag, suggest, unlabel, export, remove):
        group.command()(command)
    app.add_typer(group, name="concept")
