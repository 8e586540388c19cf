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
from fastml.datasets._table.records import Row, count_line_ends, split_rows
from fastml.datasets._table.table import Column, Table, objects
from fastml.datasets._text import Text, plain_lines

# On a tie the comma loses, because it may be a decimal mark.
_DELIMITERS = "\t;|,"
_EXCEL_HINT = re.compile(r"\"?sep=(.)\"?[ \t]*(?=[\r\n])", re.IGNORECASE)
_BARE_CR = re.compile(r"\r(?!\n)")
_QUOTED = re.compile(r'"[^"]*+"')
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


def read_delimited(path: Path, source: Text, options: ReadOptions, as_written: bool) -> Table:
    text, hint = without_hint(source.text)
    mark = options.delimiter or hint or max(_DELIMITERS, key=lambda m: _fit(path, text, m, options))
    head = split_rows(path, text, mark, HEAD_ROWS)
    header, skipped = find_header(path, [(row.line, row.cells) for row in head], options)
    body = _checked(path, head, skipped)
    width = max(len(row.cells) for row in body)
    names = [*header, *[""] * width][:width]
    samples = [[row.cells[j] for row in body if j < len(row.cells)] for j in range(width)]
    decimal, numeric = numbers.plain_columns(names, samples, mark, options)
    numeric = [] if as_written else numeric
    # Given a file's name, pandas can parse on several threads.
    is_direct = source.is_plain_file and text is source.text and body[0].line == skipped + 1
    stream, n_skipped = (path, skipped) if is_direct else (_Stream(text, body[0].start), 0)
    columns = None
    with suppress(pd.errors.ParserError, pd.errors.ParserWarning):
        if mark.isascii() and mark != " " and not _ends_a_row_with_cr(text):
            columns = _read(stream, n_skipped, mark, width, decimal, numeric)
    if columns is None or not _is_regular(text, body[0].start, mark, columns):
        # Give pandas a regular copy, or find what is wrong.
        body = _checked(path, split_rows(path, text, mark), skipped)
        width = max(len(row.cells) for row in body)
        writer = csv.writer(copy := io.StringIO(), delimiter="\t", quoting=csv.QUOTE_ALL)
        writer.writerows([*row.cells, *[""] * (width - len(row.cells))] for row in body)
        columns = _read(_Stream(copy.getvalue(), 0), 0, "\t", width, decimal, numeric)

    def lines() -> list[int]:
        return [row.line for row in split_rows(path, text, mark)[skipped:]]

    names = [*header, *[""] * width][:width]
    return Table(path, names, list(map(_cleaned, columns)), lines, False, mark, decimal)


def _ends_a_row_with_cr(text: str) -> bool:
    """After a CR alone, pandas can lose an empty first cell, and so shift the rest of the row."""
    if "\r" not in text or not _BARE_CR.search(text):
        return False
    return bool(_BARE_CR.search(_QUOTED.sub('""', text)))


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


def _is_regular(text: str, start: int, mark: str, columns: list[Column]) -> bool:
    """Whether there is none of what pandas passes over: stray quotes, and short or empty rows."""
    is_empty = np.ones(len(columns[0]), bool)
    for cells in reversed(columns):
        is_empty[is_empty] = _is_blank(cells[is_empty])
    texts = []
    if '"' in text:
        ends = re.escape(mark) + r"\r\n"
        field = rf'(?<![^{ends}])"[^"]*+(?:""[^"]*+)*+"(?![^{ends}])'
        if not re.compile(rf'(?:[^"]*+{field})*+[^"]*+').fullmatch(text, start):
            return False
        texts = [_joined(cells) for cells in columns if cells.dtype == object]
    stray_mark = "\t" if mark == "\t" else "\0" + mark
    if any(count_line_ends(own) for own in texts if stray_mark in own):
        return False
    if not _is_blank(columns[-1]).any():
        return True
    n_marks = text.count(mark, start) - sum(own.count(mark) for own in texts)
    return n_marks == len(is_empty) * (len(columns) - 1) and not is_empty.any()


def _joined(cells: Column) -> str:
    is_text = pd.api.types.infer_dtype(cells, skipna=False) == "string"
    return "\0".join(["", *(cells.tolist() if is_text else map(str, cells))])


def _is_blank(cells: Column) -> Any:
    return pd.isna(cells) | ~cells.astype(bool) if cells.dtype == object else pd.isna(cells)


def _read(
    source: Any, skipped: int, mark: str, width: int, decimal: str, numeric: list[int]
) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # mixed columns are checked later
        warnings.simplefilter("error", pd.errors.ParserWarning)
        frame = pd.read_csv(
            source,
            sep=mark,
            header=None,
            skiprows=skipped,
            names=range(width),
            index_col=False,
            dtype=dict.fromkeys(set(range(width)) - set(numeric), object),
            na_values=dict.fromkeys(numeric, _MISSING),
            keep_default_na=False,
            skipinitialspace=True,
            decimal=decimal,
            **_EXACT,
        )
    return [frame.pop(j).to_numpy() for j in range(width)]


def _cleaned(cells: Column) -> Column:
    if cells.dtype != object:
        return cells
    try:
        texts = list(map(str.strip, cells.tolist()))
    except TypeError:  # words among numbers
        return objects(cell.strip() or np.nan if type(cell) is str else cell for cell in cells)
    if "\r" in (joined := "\0".join(["", *texts])) or ("'" in joined and "\0'" in joined):
        texts = [plain_lines(unescape(text)) for text in texts]
    cells = objects(texts)
    cells[~cells.astype(bool)] = np.nan
    return cells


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
