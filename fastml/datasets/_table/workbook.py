"""xlsx workbooks, through openpyxl, which unlike pandas can tell of merged cells and formulas."""

import re
import warnings
import zipfile
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import date, time, timedelta
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from fastml._extras import require
from fastml.datasets._errors import damage_reported, file_error, quote_some
from fastml.datasets._limits import check_cells, check_unpacked_size
from fastml.datasets._options import ReadOptions
from fastml.datasets._table.escaping import unescape
from fastml.datasets._table.layout import HEAD_ROWS, find_header
from fastml.datasets._table.table import Table, as_text, objects
from fastml.datasets._text import plain_lines

_MAX_ROWS = 1_048_576
_FORMULA = re.compile(rb'<c r="([A-Z]+)([0-9]+)"[^>]*><f\b(?:[^>]*/>|[^<]*</f>)(?:<v>([^<]*))?')
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+[0-9]+:[A-Z]+[0-9]+)"')


@contextmanager
def opened_book(path: Path) -> Iterator[tuple[Any, zipfile.ZipFile]]:
    require("defusedxml", "files", "Reading an xlsx file")  # with it, openpyxl refuses entities
    openpyxl = require("openpyxl", "files", "Reading an xlsx file")
    with (
        path.open("rb") as file,
        damage_reported(path, "an xlsx workbook"),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore")  # about styles and extensions, which are not read
        archive = zipfile.ZipFile(file)
        check_unpacked_size(path, sum(member.file_size for member in archive.infolist()))
        with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
            yield book, archive


@contextmanager
def opened_sheet(path: Path, wanted: str | None) -> Iterator[tuple[Any, zipfile.ZipFile]]:
    with opened_book(path) as (book, archive):
        visible = (sheet for sheet in book.worksheets if sheet.sheet_state == "visible")
        used = [sheet.title for sheet in visible if next(_rows(path, sheet), None)]
        if wanted not in book.sheetnames and (wanted is not None or len(used) > 1):
            raise file_error(path, f"its sheets are {quote_some(used)}. Choose one with sheet=.")
        yield book[wanted or (used or book.sheetnames)[0]], archive


def top_rows(path: Path) -> list[list[str]]:
    """The first rows of every sheet, among which its header is."""
    with opened_book(path) as (book, _):
        heads = (islice(_rows(path, sheet), HEAD_ROWS) for sheet in book.worksheets)
        return [list(map(as_text, cells)) for head in heads for _, cells in head]


def read_workbook(path: Path, options: ReadOptions) -> Table:
    with opened_sheet(path, options.sheet) as (sheet, archive):
        rows, xml = list(_rows(path, sheet)), archive.read(sheet._worksheet_path)
        _refuse_uncomputed(path, xml, archive.read("xl/workbook.xml"))
        _fill_merged(rows, xml)
    head = [(line, list(map(as_text, cells))) for line, cells in rows[:HEAD_ROWS]]
    header, skipped = find_header(path, head, options)
    width = max(len(cells) for _, cells in rows[max(skipped - 1, 0) : skipped + 1])
    for line, cells in rows[skipped:] if header else ():
        if len(cells) > width:
            problem = (
                f"the row has {len(cells)} cells, but the header has {width}. Name each column."
            )
            raise file_error(path, problem, line=line)
    body = [cells for _, cells in rows[skipped:]]
    # The header takes part, so that a named column without any value is there too.
    padded = zip_longest(header, *body)
    columns = [objects(np.nan if c is None else c for c in column[1:]) for column in padded]
    header += [""] * (len(columns) - len(header))
    return Table(path, header, columns, lambda: [line for line, _ in rows[skipped:]])


def _rows(path: Path, sheet: Any) -> Iterator[tuple[int, list[Any]]]:
    from openpyxl.utils.escape import unescape as unescape_xml

    sheet.reset_dimensions()  # the stated size is often wrong
    n_cells, next_check = 0, 10**6
    for line, values in enumerate(sheet.iter_rows(values_only=True), start=1):
        if line > _MAX_ROWS:
            raise file_error(
                path, f"it claims more than Excel's {_MAX_ROWS:,} rows. Save it again."
            )
        if (n_cells := n_cells + len(values)) > next_check:
            check_cells(path, next_check := 2 * n_cells)
        cells = [
            unescape(plain_lines(unescape_xml(str(v))).strip()) or None
            if isinstance(v, str | date | time | timedelta)
            else v
            for v in values
        ]
        while cells and cells[-1] is None:
            cells.pop()
        if cells:
            yield line, cells


def _fill_merged(rows: list[tuple[int, list[Any]]], xml: bytes) -> None:
    """A cell that is merged down several rows belongs to each of them."""
    from openpyxl.utils import range_boundaries

    lines = [line for line, _ in rows]
    for column, top, _, bottom in (range_boundaries(r.decode()) for r in _MERGED.findall(xml)):
        spanned = rows[bisect_left(lines, top) : bisect_left(lines, bottom + 1)]
        if spanned and spanned[0][0] == top and len(spanned[0][1]) >= column:
            for _, cells in spanned[1:]:
                cells += [None] * (column - len(cells))
                cells[column - 1] = spanned[0][1][column - 1]


def _refuse_uncomputed(path: Path, xml: bytes, book: bytes) -> None:
    """Programs write formulas with no results or with zeros, and ask for them to be computed."""
    formulas = _FORMULA.findall(xml)
    blanks = {b"", b"0"} if re.search(rb'fullCalcOnLoad="(1|true)"', book) else {b""}
    if formulas and {result for *_, result in formulas} <= blanks:
        from openpyxl.utils import column_index_from_string

        problem = (
            f"the formula in cell {column_index_from_string(formulas[0][0].decode())} of this row "
            "has no stored result. Open the workbook in a spreadsheet program and save it."
        )
        raise file_error(path, problem, line=int(formulas[0][1]))
