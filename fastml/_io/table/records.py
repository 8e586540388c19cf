"""The rows of CSV text as written: to find its layout, to place errors, and to correct it."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from fastml._io.errors import FileError, file_error

_LINE_WITHOUT_QUOTES = re.compile(r'([^"\r\n]*+)(\r\n|\n|\r|\Z)')
_LINE_END = re.compile(r"\r\n|\n|\r|\Z")


class Row(NamedTuple):
    line: int
    # With their quotes and spaces: joined by the delimiter, they are the text from `start` on.
    fields: list[str]
    start: int
    cells: list[str]


class Scan(NamedTuple):
    # The empty ones too.
    rows: list[Row]
    # Between tabs, quotes that do not pair up are plain text.
    honours_quotes: bool

    def filled_rows(self) -> list[Row]:
        return [row for row in self.rows if any(row.cells)]


def scan_rows(path: Path, text: str, delimiter: str, limit: int | None = None) -> Scan:
    """All rows, or as many as hold `limit` that are not empty."""
    try:
        return Scan(_first_rows(_rows(path, text, delimiter, True), limit), True)
    except FileError:
        if delimiter != "\t":
            raise
    return Scan(_first_rows(_rows(path, text, delimiter, False), limit), False)


def split_rows(path: Path, text: str, delimiter: str, limit: int | None = None) -> list[Row]:
    """The rows that are not empty."""
    return scan_rows(path, text, delimiter, limit).filled_rows()


def count_line_ends(text: str) -> int:
    return text.count("\n") + text.count("\r") - text.count("\r\n")


def _first_rows(rows: Iterator[Row], limit: int | None) -> list[Row]:
    if limit is None:
        return list(rows)
    first = []
    n_filled = 0
    for row in rows:
        first.append(row)
        if any(row.cells):
            n_filled += 1
        if n_filled == limit:
            break
    return first


def _field_pattern(delimiter: str, honours_quotes: bool) -> re.Pattern[str]:
    bare = rf"(?P<bare>[^{re.escape(delimiter)}\r\n]*+)"
    if not honours_quotes:
        return re.compile(rf" *+{bare}")
    padding = "" if delimiter == " " else " *"
    return re.compile(rf' *"(?P<quoted>(?:[^"]++|"")*+)"{padding}| *+(?!"){bare}')


def _rows(path: Path, text: str, delimiter: str, honours_quotes: bool) -> Iterator[Row]:
    field = _field_pattern(delimiter, honours_quotes)
    start = 0
    line = 1
    while start < len(text):
        # A run of spaces is one delimiter, which str.split does not know.
        end = None if delimiter == " " else _LINE_WITHOUT_QUOTES.match(text, start)
        if end:
            fields = end[1].split(delimiter)
            cells = fields
        else:
            fields, cells, end = _split_row(text, start, delimiter, field)
            if end is None:
                problem = (
                    "the row cannot be split into cells. Close each quote, and double any quote "
                    "inside a quoted cell."
                )
                raise file_error(path, problem, line=line)
            _refuse_joined_rows(path, line, cells, delimiter)
        yield Row(line, fields, start, [cell.strip() for cell in cells])
        line += count_line_ends(text[start : end.end()])
        start = end.end()


def _split_row(
    text: str, at: int, delimiter: str, field: re.Pattern[str]
) -> tuple[list[str], list[str], re.Match[str] | None]:
    """The fields, their cells, and the line end, which is None if a quote is out of place."""
    fields = []
    cells = []
    while match := field.match(text, at):
        fields.append(match[0])
        cell = match["bare"]
        if cell is None:
            cell = match["quoted"].replace('""', '"')
        cells.append(cell)
        at = match.end()
        if text[at : at + 1] != delimiter:
            return fields, cells, _LINE_END.match(text, at)
        at += 1
    return fields, cells, None


def _refuse_joined_rows(path: Path, line: int, cells: list[str], delimiter: str) -> None:
    """Two stray quotes, such as ditto marks, make one cell of all the rows between them."""
    for cell in cells:
        is_ditto = cell.startswith(delimiter) and cell.endswith(("\n", "\r"))
        if is_ditto or (delimiter == "\t" and "\t" in cell and count_line_ends(cell)):
            problem = 'a quote here runs on into the next rows. Write it as """", or remove it.'
            # No FileError, after which a TSV file would be read as if it had no quoting.
            raise ValueError(str(file_error(path, problem, line=line)))
