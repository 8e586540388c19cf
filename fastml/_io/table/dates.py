"""Dates as people write them. Those in ISO form are left as they are."""

import re
from typing import Any

import pandas as pd

from fastml._io.errors import quote
from fastml._io.options import ReadOptions
from fastml._io.table.table import SAMPLE_ROWS, Column, Table, distinct, first_row, objects
from fastml._runtime.dates import ISO_DATE, Date

_TIME = r"(,?[ T]+\d\d?:\d\d[\d:. ]*(?:[ap]m)?[-+\d: z]*(?:utc|gmt)?)?"
_NUMERIC = re.compile(rf"(\d\d?)([-/.])(\d\d?)\2(\d{{4}}|(?<=/)\d\d){_TIME}", re.IGNORECASE)
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DAY = rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[- ]{_MONTH}[- ]\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}}"
_OTHER = re.compile(f"(?:{_DAY}){_TIME}", re.IGNORECASE)
# Two-digit years above this are in the 1900s, as POSIX has it.
_LAST_YEAR_OF_2000S = 68


def decode_dates(table: Table, j: int, options: ReadOptions) -> tuple[Column, str | None] | None:
    """The column with its dates understood, and their order of day and month; or None if text."""
    name = table.names[j]
    column = table.columns[j]
    is_known = options.schema is not None and name in options.schema.date_columns
    head = [cell for cell in column[:SAMPLE_ROWS].tolist() if cell == cell]
    if not is_known and not (head and all(map(_looks_like_date, head))):
        return None
    if not is_known and all(map(ISO_DATE.fullmatch, head)):
        return column, None
    cells, codes = distinct(column)
    parts = [_NUMERIC.fullmatch(str(cell)) for cell in cells]
    remembered = options.schema.formats.get(name) if options.schema else None
    order = options.date_order or _order_shown([part for part in parts if part]) or remembered
    written = [_unambiguous(*pair, order) for pair in zip(cells, parts, strict=True)]
    parsed = pd.to_datetime(written, format="mixed", errors="coerce", utc=True)
    for code, (cell, part, date) in enumerate(zip(cells, parts, parsed, strict=True)):
        if cell != cell:
            continue
        if order is None and part and int(part[1]) != int(part[3]):
            problem = "has its day and month in either order. Pass date_order='dmy' (or mdy)"
        elif date is pd.NaT:
            problem = "is no date like the others. Correct it"
        else:
            cells[code] = Date.of(cell, date.isoformat())
            continue
        problem = f"{quote(str(cell))} {problem}, or name the column in text_columns=."
        raise table.error(first_row(codes, code), j, problem)
    return objects(cells)[codes], order


def _order_shown(dates: list[re.Match[str]]) -> str | None:
    """No month is above 12, and whoever writes dates with points puts the day first."""
    if any(int(date[1]) > 12 or date[2] == "." for date in dates):
        return "dmy"
    if any(int(date[3]) > 12 for date in dates):
        return "mdy"
    return None


def _unambiguous(cell: Any, parts: re.Match[str] | None, order: str | None) -> str | None:
    if parts is None:
        return cell if _looks_like_date(cell) else None
    first, _, second, written_year, time = parts.groups(default="")
    day = int(second if order == "mdy" else first)
    month = int(first if order == "mdy" else second)
    year = int(written_year)
    if year <= _LAST_YEAR_OF_2000S:
        year += 2000
    elif year < 100:
        year += 1900
    return f"{year}-{month:02}-{day:02}{time}" if month <= 12 else None


def _looks_like_date(cell: Any) -> bool:
    return isinstance(cell, str) and bool(_OTHER.fullmatch(cell) or _NUMERIC.fullmatch(cell))
