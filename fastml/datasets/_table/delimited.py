"""CSV and TSV text, which pandas parses once its first rows have shown the layout."""

import csv
import io
import re
import warnings
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fastml.datasets._errors import file_error
from fastml.datasets._options import ReadOptions
from fastml.datasets._table import numbers
from fastml.datasets._table.escaping import unescape
from fastml.datasets._table.layout import HEAD_ROWS, count_named, find_header
from fastml.datasets._table.records import Row, split_rows
from fastml.datasets._table.table import Column, Table, objects
from fastml.datasets._text import plain_lines

# On a tie the comma loses, because it may be a decimal mark.
_DELIMITERS = "\t;|,"
_EXCEL_HINT = re.compile(r"\"?sep=(.)\"?[ \t]*(?=[\r\n])", re.IGNORECASE)
_MISSING = [form for word in numbers.MISSING for form in (word, word.upper(), word.title(), "NaN")]
# Before 3.1, pandas does not round correctly unless it is asked to.
_EXACT = {"float_precision": "round_trip"} if pd.__version__ < "3.1" else {}


class _Stream(io.TextIOBase):
    """Unlike StringIO, it does not copy the text."""

    def __init__(self, text: str, start: int) -> None:
        self.text, self.at = text, start

    def read(self, size: int | None = 2**18) -> str:
        self.at += (size := size or 0)
        return self.text[self.at - size : self.at]


def without_hint(text: str) -> tuple[str, str | None]:
    """Blank Excel's first line, "sep=;", and return the delimiter that it names."""
    hint, text = _EXCEL_HINT.match(text), text.removesuffix("\x1a")
    return (" " * hint.end() + text[hint.end() :], hint[1]) if hint else (text, None)


def read_delimited(path: Path, text: str, options: ReadOptions, as_written: bool) -> Table:
    text, hint = without_hint(text)
    mark = options.delimiter or hint or max(_DELIMITERS, key=lambda m: _fit(path, text, m, options))
    head = split_rows(path, text, mark, HEAD_ROWS)
    header, skipped = find_header(path, [(row.line, row.cells) for row in head], options)
    body = _checked(path, head, skipped)
    width = max(len(row.cells) for row in body)
    names = [*header, *[""] * width][:width]
    samples = [[row.cells[j] for row in body if j < len(row.cells)] for j in range(width)]
    decimal, numeric = numbers.plain_columns(names, samples, mark, options)
    numeric = [] if as_written else numeric
    columns = _parse(text, body[0].start, mark, width, decimal, numeric)
    if columns is None:  # give pandas a regular copy, or find what is wrong
        body = _checked(path, split_rows(path, text, mark), skipped)
        width = max(len(row.cells) for row in body)
        writer = csv.writer(copy := io.StringIO(), delimiter="\t", quoting=csv.QUOTE_ALL)
        writer.writerows([*row.cells, *[""] * (width - len(row.cells))] for row in body)
        columns = _read(copy.getvalue(), 0, "\t", width, decimal, numeric)

    def lines() -> list[int]:
        return [row.line for row in split_rows(path, text, mark)[skipped:]]

    names = [*header, *[""] * width][:width]
    return Table(path, names, list(map(_cleaned, columns)), lines, False, mark, decimal)


def _checked(path: Path, rows: list[Row], skipped: int) -> list[Row]:
    """The rows below the header, each of which must have a cell for every named column."""
    first = rows[max(skipped - 1, 0)]
    width = len(first.cells)
    needed = max(j + 1 for j, cell in enumerate(first.cells) if cell) if skipped else width
    for row in rows[skipped:]:
        if len(row.cells) < needed or any(row.cells[width:]):
            problem = (
                f"the row has {len(row.cells)} cells, but line {first.line} has {width}. Give it "
                "one for each column, and put quotes around any that holds the delimiter."
            )
            raise file_error(path, problem, line=row.line)
        while len(row.cells) > needed + 1 and not row.cells[-1]:
            row.cells.pop()
    return rows[skipped:]


def _parse(text: str, start: int, mark: str, width: int, *types: Any) -> list[Column] | None:
    """The columns, or None unless the text is regular: pandas would pass over a short row."""
    ends = re.escape(mark) + r"\r\n"
    quoted = re.compile(rf'(?:[^"]*+(?<![^{ends}])"[^"]*+(?:""[^"]*+)*+"(?![^{ends}]))*+[^"]*+')
    if not mark.isascii() or mark == " " or not quoted.fullmatch(text, start):
        return None
    try:
        columns = _read(text, start, mark, width, *types)
    except (pd.errors.ParserError, pd.errors.ParserWarning):
        return None
    n_marks, is_empty = text.count(mark, start), np.ones(len(columns[0]), bool)
    for cells in columns:
        is_empty[is_empty] = pd.isna(cells[is_empty])
        words = cells.tolist() if cells.dtype == object else ()
        for cell in [cell for cell in words if type(cell) is str and mark in cell]:
            n_marks -= cell.count(mark)
            if "\n" in cell and (mark == "\t" or cell[0] == mark):
                return None
    is_regular = n_marks == len(is_empty) * (width - 1) and not is_empty.any()
    return columns if is_regular else None


def _read(text: str, start: int, mark: str, width: int, decimal: str, numeric: list[int]) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # words among numbers are our job
        warnings.simplefilter("error", pd.errors.ParserWarning)
        frame = pd.read_csv(
            _Stream(text, start),
            sep=mark,
            names=range(width),
            index_col=False,
            dtype=dict.fromkeys(set(range(width)) - set(numeric), object),
            na_values=dict.fromkeys(range(width), ("",)) | dict.fromkeys(numeric, _MISSING),
            keep_default_na=False,
            skipinitialspace=True,
            decimal=decimal,
            **_EXACT,
        )
    return [frame.pop(j).to_numpy() for j in range(width)]


def _cleaned(cells: Column) -> Column:
    if cells.dtype != object:
        return cells
    stripped = (cell.strip() or np.nan if type(cell) is str else cell for cell in cells.tolist())
    return objects(
        unescape(plain_lines(c)) if type(c) is str and (c[0] == "'" or "\r" in c) else c
        for c in stripped
    )


def _fit(path: Path, text: str, delimiter: str, options: ReadOptions) -> tuple[float, ...]:
    """How well `delimiter` splits the first rows: into named columns, evenly, and into values."""
    rows: list[list[str]] = []
    for limit in 1, 2, 5, 200:  # up to the first that cannot be split
        with suppress(ValueError):
            found = split_rows(path, text, delimiter, limit)
            rows = [row.cells for row in found if any(c.strip(" \t;|,") for c in row.cells)]
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    if not widths:
        # A file of one column gets the comma, for which its writer will have quoted.
        return 0, 0, delimiter == ","
    n_named = max(count_named(cells, options) for cells in rows)
    values = [numbers.is_value(cell) for cells in rows[-5:] for cell in cells[:100]]
    return n_named, max(widths.values()) / len(rows), sum(values) / len(values)
