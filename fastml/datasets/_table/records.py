"""The rows of CSV text as written: to find its layout, to place errors, and to correct it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from fastml.datasets._errors import FileError, file_error

_SIMPLE_LINE = re.compile(r'([^"\r\n]*+)(\r\n|\n|\r|\Z)')
_LINE_END = re.compile(r"\r\n|\n|\r|\Z")


class Row(NamedTuple):
    line: int
    # With their quotes and spaces: joined by the delimiter, they are the text from `start` on.
    fields: list[str]
    start: int
    cells: list[str]


def split_rows(path: Path, text: str, delimiter: str, limit: int | None = None) -> list[Row]:
    """The rows that are not empty. Between tabs, quotes that do not pair up are plain text."""
    with suppress(*[FileError] * (delimiter == "\t")):
        return list(islice(_rows(path, text, delimiter, '"'), limit))
    return list(islice(_rows(path, text, delimiter, "\0"), limit))


def count_line_ends(text: str) -> int:
    return text.count("\n") + text.count("\r") - text.count("\r\n")


def _rows(path: Path, text: str, delimiter: str, quote: str) -> Iterator[Row]:
    mark, spaces = re.escape(delimiter), " *" * (delimiter != " ")
    field = re.compile(rf' *{quote}((?:[^"]++|"")*+)"{spaces}| *+(?!{quote})([^{mark}\r\n]*+)')
    start, line = 0, 1
    while start < len(text):
        if delimiter != " " and (end := _SIMPLE_LINE.match(text, start)):
            fields = cells = end[1].split(delimiter)
        else:
            fields, cells, at = [], [], start
            while match := field.match(text, at):
                fields.append(match[0])
                cells.append(match[2] if match[1] is None else match[1].replace('""', '"'))
                if text[(at := match.end()) : at + 1] != delimiter:
                    break
                at += 1
            if not (match and (end := _LINE_END.match(text, at))):
                problem = (
                    "the row cannot be split into cells. Close each quote, and double any quote "
                    "inside a quoted cell."
                )
                raise file_error(path, problem, line=line)
            for cell in cells:  # two stray quotes make one cell of all the rows between them
                is_ditto = cell.startswith(delimiter) and cell.endswith(("\n", "\r"))
                if is_ditto or (delimiter == "\t" and "\t" in cell and count_line_ends(cell)):
                    problem = (
                        'a quote here runs on into the next rows. Write it as """", or remove it.'
                    )
                    raise ValueError(str(file_error(path, problem, line=line)))
        if any(cells := [cell.strip() for cell in cells]):
            yield Row(line, fields, start, cells)
        line += count_line_ends(text[start : end.end()])
        start = end.end()
