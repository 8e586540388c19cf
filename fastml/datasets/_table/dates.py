"""Dates as people write them. Those in ISO form are left as they are."""

import re
from typing import Any

import pandas as pd

from fastml._dates import ISO_DATE, Date
from fastml.datasets._errors import quote
from fastml.datasets._options import ReadOptions
from fastml.datasets._table.table import Column, Table, distinct, objects

_TIME = r"(,?[ T]+\d\d?:\d\d[\d:. ]*(?:[ap]m)?[-+\d: z]*(?:utc|gmt)?)?"
_NUMERIC = re.compile(rf"(\d\d?)([-/.])(\d\d?)\2(\d{{4}}|(?<=/)\d\d){_TIME}", re.IGNORECASE)
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DAY = rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[- ]{_MONTH}[- ]\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}}"
_OTHER = re.compile(f"(?:{_DAY}){_TIME}", re.IGNORECASE)


def decode_dates(table: Table, j: int, options: ReadOptions) -> tuple[Column, str | None] | None:
    """The column with its dates understood, and their order of day and month; or None if text."""
    name, column = table.names[j], table.columns[j]
    is_known = options.schema is not None and name in options.schema.date_columns
    head = [cell for cell in column[:1000].tolist() if cell == cell]
    if not is_known and not (head and all(map(_looks_like_date, head))):
        return None
    if not is_known and all(map(ISO_DATE.fullmatch, head)):
        return column, None
    cells, codes = distinct(column)
    parts = [_NUMERIC.fullmatch(str(cell)) for cell in cells]
    shown = {"dmy" for p in parts if p and (int(p[1]) > 12 or p[2] == ".")}
    shown |= {"mdy" for p in parts if p and int(p[3]) > 12}
    remembered = options.schema.formats.get(name) if options.schema else None
    order = options.date_order or (min(shown) if shown else remembered)
    written = [_unambiguous(*pair, order) for pair in zip(cells, parts, strict=True)]
    parsed = pd.to_datetime(written, format="mixed", errors="coerce", utc=True)
    for code, (cell, part, date) in enumerate(zip(cells, parts, parsed, strict=True)):
        problem = "is no date like the others. Correct it" if date is pd.NaT else ""
        if order is None and part and int(part[1]) != int(part[3]):
            problem = "has its day and month in either order. Pass date_order='dmy' (or mdy)"
        if cell == cell and problem:
            problem = f"{quote(str(cell))} {problem}, or name the column in text_columns=."
            raise table.error(int((codes == code).argmax()), j, problem)
        cells[code] = Date.of(cell, date.isoformat()) if cell == cell else cell
    return objects(cells)[codes], order


def _unambiguous(cell: Any, parts: re.Match[str] | None, order: str | None) -> str | None:
    if parts is None:
        return cell if _looks_like_date(cell) else None
    day, month, year = (int(parts[i]) for i in ((3, 1, 4) if order == "mdy" else (1, 3, 4)))
    year += 0 if year > 99 else 1900 if year > 68 else 2000
    return f"{year}-{month:02}-{day:02}{parts[5] or ''}" if month <= 12 else None


def _looks_like_date(cell: Any) -> bool:
    return isinstance(cell, str) and bool(_OTHER.fullmatch(cell) or _NUMERIC.fullmatch(cell))
