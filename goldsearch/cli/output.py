"""Everything that the command line prints. Users' text passes through `harmless` on its way to a terminal."""

import dataclasses
import json
import os
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from goldsearch.search.hits import Hit

# Controls, lone surrogates, line separators, and the marks that reorder text.
_UNSAFE_CATEGORIES = ("Cc", "Cs", "Zl", "Zp")
_REORDERING = frozenset("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")
_UNDECODED_BYTES = range(0xDC80, 0xDD00)
_HIT_KEYS = ("rank", "path", "score", "offline", "kind", "time")


def harmless(text: object, *, keep_bytes: bool = False) -> str:
    """Spell out whatever a terminal would act on, and bytes that are not UTF-8 unless they are to be kept."""

    def spelled(character: str) -> str:
        if ord(character) in _UNDECODED_BYTES:
            return character if keep_bytes else f"\\x{ord(character) & 0xFF:02x}"
        if character in _REORDERING or unicodedata.category(character) in _UNSAFE_CATEGORIES:
            return character.encode("unicode_escape").decode()
        return character

    text = str(text)
    return text if text.isprintable() else "".join(map(spelled, text))


def say(message: object) -> None:
    """Messages go to stderr, so that stdout holds results alone."""
    print(harmless(message), file=sys.stderr)


def print_json(record: Any, **extra: object) -> None:
    fields = record if isinstance(record, dict) else dataclasses.asdict(record)
    print(json.dumps(extra | fields, default=os.fspath))


def print_paths(paths: Iterable[os.PathLike[str]], *, null: bool) -> None:
    """One path a line, with control characters spelled out so that none can pass for two; or exact, with NULs."""
    is_terminal = sys.stdout.isatty()
    sys.stdout.flush()
    for path in paths:
        text = path if null and not is_terminal else harmless(path, keep_bytes=not is_terminal)
        sys.stdout.buffer.write(os.fsencode(text) + (b"\0" if null else b"\n"))


def print_table(rows: Iterable[Sequence[object]], *, header: Sequence[str] = (), title: object = None) -> None:
    """A table on a terminal; tab-separated values elsewhere."""
    cells = [[harmless(cell) for cell in row] for row in rows]
    if not sys.stdout.isatty():
        print(*("\t".join(row) for row in cells), sep="\n")
        return
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = [Column(name, overflow="fold") for name in header or [""] * len(cells[0])]
    columns[0].style = "dim"
    table = Table(*columns, box=None, show_header=bool(header), pad_edge=False)
    for row in cells:
        table.add_row(*map(Text, row))
    console = Console(highlight=False)
    if title is not None:
        console.print(Text(harmless(title), style="bold"))
    console.print(table)


def print_hits(
    hits: "Sequence[Hit]",
    *,
    as_json: bool,
    null: bool,
    query: str | None = None,
    more_keys: Sequence[str] = (),
    titled: bool = False,
) -> None:
    """The hits of a search with that `query`, or else of a concept, whose scores are probabilities."""
    if as_json:
        for hit in hits:
            fields = {key: getattr(hit, key) for key in (*_HIT_KEYS, *more_keys)}
            if query is not None and hit.kind == "video":
                fields["overlaps"] = [overlap._asdict() for overlap in hit.overlaps]
            print_json(fields if query is None else {"query": query} | fields)
    elif not hits:
        say("No picture qualifies." if query is None else "No pictures were found.")
    elif null or not sys.stdout.isatty():
        print_paths((hit.path for hit in hits), null=null)
    elif query is None:
        print_table(((hit.rank, f"{hit.score:.2f}", marked(hit)) for hit in hits), header=("#", "Probability", "Path"))
    else:
        is_verified = any(hit.inliers is not None for hit in hits)
        rows = (
            (hit.rank, f"{hit.score:6.3f}", f"{hit.similarity:10.3f}", *[hit.inliers or ""] * is_verified, marked(hit))
            for hit in hits
        )
        header = ("#", " Score", "Similarity", *["Inliers"] * is_verified, "Path")
        print_table(rows, header=header, title=query if titled else None)


def marked(hit: "Hit") -> str:
    """A hit's path, with where in a video it matches and whether it is offline."""
    stretches = ", ".join(f"{_clock(overlap.start)}-{_clock(overlap.end)}" for overlap in hit.overlaps)
    moment = "" if hit.time is None else f" at {stretches or _clock(hit.time)}"
    return f"{hit.path}{moment}{' (offline)' * hit.offline}"


def _clock(seconds: float) -> str:
    return "{}:{:02}".format(*divmod(round(seconds), 60))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def in_units(size: int) -> str:
    power = min((len(str(size)) - 1) // 3, 4)
    return f"{size / 1000**power:.1f} {' kMGT'[power]}B" if power else counted(size, "byte")
