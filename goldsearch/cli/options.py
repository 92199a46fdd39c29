"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

IndexOption = Annotated[
    Path | None,
    Option(
        "--index",
        envvar="GOLDSEARCH_INDEX",
        metavar="DIR",
        help="The index's folder. By default, one in your data folder.",
    ),
]
JsonOption = Annotated[bool, Option("--json", help="Write JSON Lines to stdout.")]
NullOption = Annotated[bool, Option("--null", "-0", help="Write exact paths, each ending in a NUL, for xargs -0.")]
WorkersOption = Annotated[
    int | None,
    Option(min=1, max=256, metavar="N", help="Processes that describe pictures. By default, one for each core."),
]
NameArgument = Annotated[str, Argument(metavar="NAME", help="The concept.")]
TopOption = Annotated[int, Option("--top", "-n", min=1, metavar="K", help="How many files to list.")]
UnderOption = Annotated[
    Path | None, Option(metavar="FOLDER", readable=False, help="Look in this indexed folder alone.")
]
