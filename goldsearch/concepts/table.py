"""Read a table of paths and labels."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from functools import cache
from pathlib import Path

from goldsearch.concepts.lessons import Lesson, Statement
from goldsearch.concepts.table_layout import FLAGS, Layout, Row, layout_of
from goldsearch.errors import ConceptError
from goldsearch.indexing.reach import spellings
from goldsearch.store.labels import LabelSet

_LARGEST_TABLE = 256 << 20
_BETWEEN_NAMES = re.compile(r"[,;|\r\n]")
# As spreadsheets, R and pandas write it.
_NO_VALUE = re.compile(r"#?N/A|n/a|NA|<NA>|NaN|#(DIV/0|NULL|NUM|REF|VALUE)!|#NAME\?")


def from_table(table: str | os.PathLike[str], is_known: Callable[[str], bool]) -> Lesson:
    """`is_known` says whether the index has a path's vector although the file is not there."""
    path = Path(os.path.abspath(os.path.expanduser(table)))
    try:
        with path.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
            text = file.read(_LARGEST_TABLE + 1) if os.fstat(file.fileno()).st_size <= _LARGEST_TABLE else None
        if text is None or len(text) > _LARGEST_TABLE:
            raise ConceptError(f"it is larger than the limit of {_LARGEST_TABLE >> 20} MB")
        if "\0" in text:
            raise ConceptError("it is not UTF-8 text; save it as CSV in UTF-8")
        return _lesson(layout_of(text), path, _Paths(str(path.parent), is_known))
    except OSError as error:
        raise ConceptError(f"cannot read the table {path}: {error.strerror}") from error
    except ConceptError as error:
        raise ConceptError(f"in the table {path}: {error}") from None


def _lesson(layout: Layout, table: Path, paths: "_Paths") -> Lesson:
    lesson, row = Lesson(), layout.header
    if not layout.rows:
        raise ConceptError("there are no rows below the header")
    # Of a name's spellings, the most frequent is noted first, and is the one that stays.
    spelled = Counter(name for row in layout.rows for name in _names(row, layout))
    try:
        flag_keys = [lesson.key_for(row.cell(column)) for column in layout.flag_columns if row]
        if len(set(flag_keys)) < len(flag_keys):
            raise ConceptError("two columns have the same heading")
        for key, column in zip(flag_keys, layout.flag_columns, strict=True):
            if not any(FLAGS[below.flag(column)] for below in layout.rows):
                raise ConceptError(f"the class {lesson.names[key]} is empty: no row says yes to it")
        parsed = []
        for row in layout.rows:
            names = list(_names(row, layout))
            if gap := next(filter(_NO_VALUE.fullmatch, names), None):
                raise ConceptError(f"'{gap}' marks a missing value; write the label, or leave the cell empty for none")
            answers = [FLAGS[row.flag(column)] for column in layout.flag_columns]
            said = dict(zip(flag_keys, answers, strict=True)) | {lesson.key_for(n): True for n in names}
            parsed.append((row, paths.find(row.cell(layout.path_column)), said))
    except ConceptError as error:
        raise ConceptError(f"row {row and row.number}: {error}") from None
    for name, _ in reversed(spelled.most_common()):
        lesson.names[lesson.key_for(name)] = " ".join(name.split())
    if not lesson.names:
        raise ConceptError("no row has a label")
    every_key = frozenset(lesson.names)
    label_set = cache(lambda unknown: LabelSet(every_key - unknown, from_folders=False))
    for row, path, said in parsed:
        unknown = frozenset(key for key, answer in said.items() if answer is None)
        # An empty cell only implies "no", and so never undoes an earlier label. A written one does.
        written = {key for key, column in zip(flag_keys, layout.flag_columns, strict=True) if row.cell(column).strip()}
        stated = {key: answer for key, answer in said.items() if answer or (answer is False and key in written)}
        lesson.statements.append(Statement(path, stated, label_set(unknown), f"in the table {table}: row {row.number}"))
    return lesson


def _names(row: Row, layout: Layout) -> list[str]:
    cells = (row.cell(column) for column in layout.name_columns)
    return [name.strip() for cell in cells for name in _BETWEEN_NAMES.split(cell) if name.strip()]


class _Paths:
    """Finds the files that a table names. It may come from a system with backslashes, or one that ignores case."""

    def __init__(self, folder: str, is_known: Callable[[str], bool]) -> None:
        self._folder, self._is_known = folder, is_known
        self._entries = cache(_entries_by_folded_name)

    def find(self, cell: str) -> str:
        if not cell.strip():
            raise ConceptError("the path is empty")
        forms = dict.fromkeys([cell, cell.strip(), cell.strip().replace("\\", "/")])
        paths = [os.path.abspath(os.path.join(self._folder, os.path.expanduser(form))) for form in forms]
        found = next((path for path in paths if os.path.isfile(path) or self._is_known(path)), None)
        found = found or self._in_any_case(paths[-1])
        if not found or os.path.isdir(found):
            hint = "; save the table as UTF-8" if re.search("[\udc80-\udcff]", cell) else ""
            raise ConceptError(f"{paths[-1]} {'is a folder' if found else 'does not exist'}{hint}")
        return spellings(found)[0]

    def _in_any_case(self, path: str) -> str | None:
        found, *names = Path(path).parts
        for name in names:
            spelled = os.path.join(found, name)
            matches = [name] if os.path.exists(spelled) else self._entries(found).get(_folded(name), [])
            if len(matches) > 1:
                raise ConceptError(f"{spelled} could be {' or '.join(sorted(matches))}")
            if not matches:
                return None
            found = os.path.join(found, matches[0])
        return found


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _entries_by_folded_name(folder: str) -> dict[str, list[str]]:
    entries: dict[str, list[str]] = {}
    for name in os.listdir(folder) if os.path.isdir(folder) else ():
        entries.setdefault(_folded(name), []).append(name)
    return entries
