"""xlsx workbooks, through openpyxl."""

import re
import warnings
import zipfile
from bisect import bisect_left
from contextlib import closing
from pathlib import Path
from typing import Any

from fastml._extras import require
from fastml.datasets._errors import damage_reported, file_error, quote_some
from fastml.datasets._limits import check_cells, check_unpacked_size
from fastml.datasets._options import ReadOptions
from fastml.datasets._table.cells import Record, Table, build_table

_MAX_ROWS = 1_048_576


def read_excel(path: Path, options: ReadOptions) -> Table:
    # With this installed, openpyxl refuses XML entities.
    require("defusedxml", "files", "Reading an xlsx file")
    openpyxl = require("openpyxl", "files", "Reading an xlsx file")
    with (
        path.open("rb") as file,
        damage_reported(path, "an xlsx workbook"),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore")  # about styles and extensions, which are not read
        with zipfile.ZipFile(file) as archive:
            check_unpacked_size(path, sum(member.file_size for member in archive.infolist()))
        with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
            name = _choose_sheet(path, book, options.sheet)
            records = _records(path, book[name])
            _fill_merged(records, book[name])
        if any("" in cells or len(cells) < len(records[0][1]) for _, cells in records):
            with closing(openpyxl.load_workbook(file, read_only=True)) as book:
                _refuse_uncomputed(path, dict(records), _records(path, book[name]))
    return build_table(path, records, options)


def _choose_sheet(path: Path, book: Any, wanted: str | None) -> str:
    if wanted is not None and wanted in book.sheetnames:
        return wanted
    used = [
        sheet.title
        for sheet in book.worksheets
        if sheet.sheet_state == "visible" and _records(path, sheet, first_only=True)
    ]
    if wanted is None and len(used) <= 1:
        return used[0] if used else book.sheetnames[0]
    raise file_error(path, f"its sheets are {quote_some(used)}. Choose one with sheet=.")


def _records(path: Path, sheet: Any, first_only: bool = False) -> list[Record]:
    sheet.reset_dimensions()  # the stated size is often wrong
    records, n_cells, next_check = [], 0, 10**6
    for line, values in enumerate(sheet.iter_rows(values_only=True), start=1):
        if line > _MAX_ROWS:
            raise file_error(
                path, f"it claims more than Excel's {_MAX_ROWS:,} rows. Save it again."
            )
        if (n_cells := n_cells + len(values)) > next_check:
            check_cells(path, next_check := 2 * n_cells)
        cells = ["" if value is None else str(value) for value in values]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            records.append((line, cells))
            if first_only:
                break
    return records


def _fill_merged(records: list[Record], sheet: Any) -> None:
    """A cell that is merged down several rows belongs to each of them."""
    from openpyxl.utils import range_boundaries

    with sheet._get_source() as source:  # a sheet that is read row by row does not list them
        ranges = re.findall(rb'mergeCell ref="([A-Z]+[0-9]+:[A-Z]+[0-9]+)"', source.read())
    lines = [line for line, _ in records]
    for column, top, _, bottom in (range_boundaries(text.decode()) for text in ranges):
        spanned = records[bisect_left(lines, top) : bisect_left(lines, bottom + 1)]
        if spanned and spanned[0][0] == top and len(spanned[0][1]) >= column:
            for _, cells in spanned[1:]:
                cells += [""] * (column - len(cells))
                cells[column - 1] = spanned[0][1][column - 1]


def _refuse_uncomputed(path: Path, values: dict[int, list[str]], formulas: list[Record]) -> None:
    """Programs write formulas without their results, which would read as missing values."""
    empty, n_computed = [], 0
    for line, cells in formulas:
        row = values.get(line, [])
        for j in (j for j, cell in enumerate(cells) if cell.startswith("=")):
            if j >= len(row) or not row[j]:
                empty.append((line, j))
            elif row[j] != cells[j]:
                n_computed += 1
    # Where others have results, an empty one is a formula that gave "".
    if empty and not n_computed:
        problem = (
            f"the formula in cell {empty[0][1] + 1} of this row has no stored result. "
            "Open the workbook in a spreadsheet program and save it."
        )
        raise file_error(path, problem, line=empty[0][0])
