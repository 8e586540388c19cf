"""CSV and TSV text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, pairwise
from pathlib import Path

from fastml._memory import require_memory
from fastml.datasets._errors import file_error
from fastml.datasets._options import ReadOptions
from fastml.datasets._table.cells import Record, Table, build_table, count_named, named_columns
from fastml.datasets._table.numbers import is_value

# On a tie the comma loses, because it may be a decimal mark.
_DELIMITERS = "\t;|,"
_EXCEL_HINT = re.compile(r"\"?sep=(.)\"?[ \t]*(?=\n)", re.IGNORECASE)


def read_delimited(path: Path, text: str, options: ReadOptions) -> Table:
    delimiter = options.delimiter
    if hint := _EXCEL_HINT.match(text):
        text, delimiter = text[hint.end() :], delimiter or hint[1]
    named = named_columns(options)
    delimiter = delimiter or max(_DELIMITERS, key=lambda mark: _fit(path, text, mark, named))
    require_memory(100 * text.count(delimiter), f"Reading {path}", "Split the file.")
    records = list(_records(path, text, delimiter))
    _refuse_swallowed_rows(path, records, delimiter)
    return build_table(path, records, options, delimiter)


def _refuse_swallowed_rows(path: Path, records: list[Record], delimiter: str) -> None:
    """Two stray quotes make one cell of all the rows between them."""
    for (line, cells), (next_line, _) in pairwise([*records, (-1, [])]):
        for cell in cells if next_line != line + 1 else ():
            is_ditto = cell.startswith(delimiter) and cell.endswith("\n")
            if is_ditto or (delimiter == "\t" and "\t" in cell and "\n" in cell):
                problem = 'a quote here runs on into the next rows. Write it as """", or remove it.'
                raise file_error(path, problem, line=line)


def _records(path: Path, text: str, delimiter: str) -> Iterator[Record]:
    # Spaces between a closing quote and the delimiter are harmless, but csv would refuse them.
    if '" ' in text:
        mark = re.escape(delimiter)
        text = re.sub(rf'(?m)((?:^|{mark}) *"(?:[^"]|"")*+") *(?={mark}|$)', r"\1", text)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        problem = (
            f"the row cannot be split into cells ({error}). Close each quote, double any quote "
            f"inside a quoted cell, and keep cells under {csv.field_size_limit():,} characters."
        )
        raise file_error(path, problem, line=line) from None


def _fit(path: Path, text: str, delimiter: str, named: set[str]) -> tuple[float, ...]:
    """How well `delimiter` splits the first rows: into named columns, evenly, and into values."""
    rows: list[list[str]] = []
    with suppress(ValueError):
        for _, cells in islice(_records(path, text[:2_000_000], delimiter), 200):
            if any(cell.strip(" \t;|,") for cell in cells):
                rows.append([cell.strip() for cell in cells])
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    if not widths:
        # A file of one column gets the comma, for which its writer will have quoted.
        return 0, 0, delimiter == ","
    n_named = max(count_named(cells, named) for cells in rows)
    values = [is_value(cell) for cells in rows[-5:] for cell in cells[:100]]
    return n_named, max(widths.values()) / len(rows), sum(values) / len(values)
