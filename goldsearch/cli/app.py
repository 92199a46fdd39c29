"""The `goldsearch` program: its commands, and how it ends."""

import atexit
import gc
import io
import logging
import os
import sys
import warnings
from typing import Annotated

import typer

import goldsearch
from goldsearch.cli import (
    concept_commands,
    duplicates_command,
    evaluate_command,
    index_commands,
    moving_commands,
    search_command,
    serve_command,
    status_commands,
)
from goldsearch.cli.output import say
from goldsearch.errors import GoldsearchError

app = typer.Typer(
    name="goldsearch",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for module in (
    search_command,
    index_commands,
    moving_commands,
    duplicates_command,
    concept_commands,
    serve_command,
    status_commands,
    evaluate_command,
):
    module.register(app)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"goldsearch {goldsearch.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Search your pictures by example. Start with: goldsearch search photo.jpg --in ~/Pictures"""


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def _tune_process() -> None:
    """Settings for a process that is ours and short-lived. They must precede the import of NumPy and FAISS."""
    # NumPy, OpenCV and FAISS each bring a pool of threads, which by default spin on the cores that others need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    # Looking for cycles among the libraries' objects, while importing and again at exit, is a tenth of a search.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def main() -> None:
    """Run a command. Any failure is one line on stderr and exit status 1, unless GOLDSEARCH_DEBUG is set."""
    _tune_process()
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # the caller closed it
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    debugging = bool(os.environ.get("GOLDSEARCH_DEBUG"))
    if not debugging:
        warnings.simplefilter("ignore")
        logging.getLogger().addHandler(logging.NullHandler())
    logging.getLogger("goldsearch").addHandler(_Messages())
    try:
        try:
            app(prog_name="goldsearch")
        finally:
            sys.stdout.flush()
    except Exception as error:
        if debugging:
            raise
        if not isinstance(error, BrokenPipeError):
            say(f"Error: {_explanation(error)}")
        # Python would try to flush the rest again as it exits, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)


def _explanation(error: Exception) -> str:
    if isinstance(error, GoldsearchError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, MemoryError):
        return "out of memory"
    return f"{error!r}. `goldsearch check` verifies the index; GOLDSEARCH_DEBUG=1 shows where this happened"
