"""Find the table within a file as people save it: its delimiter, its header, and what each column holds."""

import csv
import io
import re
from contextlib import suppress
from typing import NamedTuple

from goldsearch.concepts.spreadsheet import from_text
from goldsearch.errors import ConceptError
from goldsearch.media.formats import has_picture_suffix

FLAGS: dict[str, bool | None] = {
    **dict.fromkeys(("1", "yes", "y", "true", "x"), True),
    **dict.fromkeys(("0", "-1", "no", "n", "false", ""), False),
    "?": None,
}

_MOST_TITLE_ROWS = 10
_DELIMITERS = ",;\t|"
_PATH_HEADING = re.compile(r"(image|img|photo|picture)?(file)?(path|name)?s?")
_LABEL_HEADING = re.compile(r"(label|tag|class|concept|categor(y|ie)|keyword)(s|es|names?)?\d*")
_NOTE_HEADING = re.compile(r"(note|remark|comment|description|date|id)s?")


class Row(NamedTuple):
    number: int
    """The line on which it starts."""
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    def flag(self, column: int) -> str:
        """The cell as `FLAGS` spells it. Programs write 1 as 1.00 or 1e+00."""
        text = self.cell(column).strip().lower()
        with suppress(ValueError):
            return text if text in FLAGS else f"{float(text):.17g}"
        return text

    def filled(self) -> list[int]:
        return [column for column, cell in enumerate(self.cells) if cell.strip()]


class Layout(NamedTuple):
    header: Row | None
    rows: list[Row]
    path_column: int
    name_columns: list[int]
    """Columns whose cells list concepts."""
    flag_columns: list[int]
    """Columns that are each headed by a concept, and say yes or no."""


def layout_of(text: str) -> Layout:
    readings = [reading for delimiter in _DELIMITERS if (reading := _reading(text, delimiter))]
    if not readings:
        raise ConceptError("no row has both a picture's path and a label; columns are separated by , ; | or tabs")
    # The right delimiter is the one that splits the header, or failing that the one that splits the most rows.
    header, rows, path_column = max(readings, key=lambda r: (r[0] is not None, sum(len(row.cells) > 1 for row in r[1])))
    others = sorted({column for row in [*rows, *filter(None, [header])] for column in row.filled()} - {path_column})
    if header is None:
        return Layout(None, rows, path_column, others, [])
    headed = [column for column in others if header.cell(column).strip()]
    named = [column for column in headed if _LABEL_HEADING.fullmatch(_plain(header.cell(column)))]
    values = {column: {row.flag(column) for row in rows} for column in headed}
    flags = [column for column in headed if values[column] <= FLAGS.keys()]
    headed = [c for c in headed if c in flags or not _NOTE_HEADING.fullmatch(_plain(header.cell(c)))] or headed
    # Under a heading such as "label", digits are the names of classes, and blanks are no labels.
    if not named or all(column in flags and values[column] & {"yes", "no", "?"} for column in named):
        if flags == headed:
            _refuse_surplus(rows, header, len(header.cells))
            return Layout(header, rows, path_column, [], flags)
        if len(headed) > 1:
            column = next(column for column in headed if column not in flags)
            row = next(row for row in rows if row.flag(column) not in FLAGS)
            raise ConceptError(
                f"row {row.number}: '{row.cell(column)}' under '{header.cell(column)}' is not yes, no or ?, and no"
                " column is headed 'labels', so it is unclear where the labels are"
            )
        named = headed
    last = max(header.filled())
    if last not in named:
        _refuse_surplus(rows, header, last + 1)
    return Layout(header, rows, path_column, named + [column for column in others if column > last], [])


def _reading(text: str, delimiter: str) -> tuple[Row | None, list[Row], int] | None:
    """The header, the rows and the column of paths, if this delimiter gives such a table."""
    try:
        rows = _rows(text, delimiter)
    except csv.Error:
        return None
    # A title may mention a picture, so a recognisable header near the top comes before any such row.
    top = next((n for n, row in enumerate(rows[:_MOST_TITLE_ROWS]) if _is_header(row)), 0)
    rows = rows[top:]
    pictured = (
        (start, columns)
        for start, row in enumerate(rows)
        if len(row.cells) > 1 and (columns := [c for c in row.filled() if has_picture_suffix(row.cells[c].strip())])
    )
    start, columns = next(pictured, (len(rows), []))
    above = [row for row in rows[:start] if len(row.filled()) > 1]
    header = next((row for row in reversed(above) if _path_headings(row)), above[-1] if above and columns else None)
    headed = _path_headings(header) if header else []
    columns = [column for column in columns if column in headed] or columns or headed
    if not columns:
        return None
    if header and len(columns) > 1:
        columns = [column for column in columns if "path" in header.cell(column).lower()] or columns
    if len(columns) > 1:
        raise ConceptError(f"row {(header or rows[start]).number}: more than one column holds paths; head one 'path'")
    # Below a header every row counts, so that a mistyped first path is an error and not a title.
    first = (
        header.number
        if header
        else min((row.number for row in rows if has_picture_suffix(row.cell(columns[0]).strip())), default=0) - 1
    )
    return (
        header,
        [row for row in rows if row.number > first and not (header and row.cells == header.cells)],
        columns[0],
    )


def _rows(text: str, delimiter: str) -> list[Row]:
    """All rows but blank ones and comments."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    rows, start = [], 1
    for cells in reader:
        row = Row(start, [from_text(cell) for cell in cells])
        is_comment = row.cell(0).startswith("#") and not has_picture_suffix(row.cell(0)) and not _path_headings(row)
        if row.filled() and not is_comment:
            rows.append(row)
        start = reader.line_num + 1
    return rows


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.lower())


def _path_headings(row: Row) -> list[int]:
    return [column for column, cell in enumerate(row.cells) if _plain(cell) and _PATH_HEADING.fullmatch(_plain(cell))]


def _is_header(row: Row) -> bool:
    return len(row.filled()) > 1 and bool(_path_headings(row)) and not any(map(has_picture_suffix, row.cells))


def _refuse_surplus(rows: list[Row], header: Row, width: int) -> None:
    for row in rows:
        if max(row.filled()) >= width:
            raise ConceptError(
                f"row {row.number} has more cells than the header in row {header.number}; put quotes round a cell"
                " that holds the delimiter"
            )
