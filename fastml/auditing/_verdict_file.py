"""The verdicts file: a plain table with a line for each row that a person has checked."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from fastml._atomic import PathLike, atomic_write
from fastml._extras import require
from fastml.datasets._errors import file_error, quote
from fastml.datasets._load import detect_format
from fastml.datasets._options import ReadOptions
from fastml.datasets._table.escaping import escape
from fastml.datasets._table.save import write_table

FORMAT = "fastml-verdicts-1"
COLUMNS = ("id", "true_tags", "false_tags", "checked", "drawn", "fingerprint", "format")
_EXTENTS = {"": None, "no": None, "some": "some", **dict.fromkeys(("all", "x", "yes"), "all")}


@dataclass
class Verdict:
    """What a person said of one row.

    Attributes
    ----------
    id : str
    true_tags, false_tags : list of str
    checked : {"all", "some", None}
        "all" means that every tag outside `true_tags` is false, and None that the row still waits.
    is_random : bool
        Whether the row was drawn at random.
    fingerprint : str
        Of the row's content, so that a verdict is never applied to another. It may be empty.
    notes : dict
        The file's other columns, which are kept.
    """

    id: str
    true_tags: list[str] = field(default_factory=list)
    false_tags: list[str] = field(default_factory=list)
    checked: str | None = "all"
    is_random: bool = False
    fingerprint: str = ""
    notes: dict[str, str] = field(default_factory=dict)


def read_verdicts(path: PathLike) -> list[Verdict]:
    """Read a verdicts file or a filled-in batch, as CSV or as a workbook."""
    from fastml.datasets._table.reader import read_table  # it imports pandas
    from fastml.datasets._table.table import as_texts

    path, options = Path(path).expanduser(), ReadOptions(id_column="id")
    kind, text = detect_format(path, options)
    if kind == "csv" and "\n" not in text.text.strip() and "true_tags" in text.text:
        return []  # a header alone
    table = read_table(path, kind, text, options, as_written=True)
    columns = dict(zip(table.names, map(as_texts, table.columns), strict=True))
    if missing := [name for name in ("id", "true_tags", "checked") if name not in columns]:
        problem = f"a verdicts file needs the column {missing[0]!r}. Start from `fastml audit -o`."
        raise file_error(path, problem)
    verdicts = []
    for row, values in enumerate(zip(*columns.values(), strict=True)):
        cells = dict.fromkeys(COLUMNS, "") | dict(zip(columns, values, strict=True))
        try:
            verdicts.append(_parse(cells))
        except ValueError as error:
            raise file_error(path, str(error), line=table.lines()[row]) from None
    return verdicts


def _parse(cells: dict[str, str]) -> Verdict:
    if cells["format"] not in ("", FORMAT):
        raise ValueError(f"its format is {quote(cells['format'])}, not {FORMAT}. Upgrade fastml.")
    if cells["checked"].lower() not in _EXTENTS:
        raise ValueError(f"checked is {quote(cells['checked'])}. Write all or some, or nothing.")
    if cells["drawn"].lower() not in ("", "random", "chosen"):
        raise ValueError(f"drawn is {quote(cells['drawn'])}. Write random or chosen.")
    true, false = _split(cells["true_tags"]), _split(cells["false_tags"])
    if both := set(true) & set(false):
        raise ValueError(f"{quote(min(both))} is both true and false. Remove it from one.")
    notes = {name: cell for name, cell in cells.items() if name not in COLUMNS}
    extent, is_random = _EXTENTS[cells["checked"].lower()], cells["drawn"].lower() == "random"
    return Verdict(cells["id"], true, false, extent, is_random, cells["fingerprint"], notes)


def write_verdicts(verdicts: Sequence[Verdict], path: PathLike) -> None:
    """When this returns, the file is on the disk. If it fails, the old one is unharmed."""
    notes = [*dict.fromkeys(name for verdict in verdicts for name in verdict.notes)]
    rows = [["id", *notes, *COLUMNS[1:]]]
    for one in verdicts:
        tags, drawn = map(_join, (one.true_tags, one.false_tags)), ["chosen", "random"]
        texts = (one.notes.get(name, "") for name in notes)
        rows.append(
            [
                one.id,
                *texts,
                *tags,
                one.checked or "",
                drawn[one.is_random],
                one.fingerprint,
                FORMAT,
            ]
        )
    if Path(path).suffix.lower() == ".xlsx":
        _write_workbook(rows, path)
    else:
        write_table(path, map(_escaped, map(tuple, rows)), with_mark=True)
    if os.name == "posix":  # the new name must reach the disk too
        folder = os.open(Path(path).expanduser().resolve().parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


@lru_cache(2**16)  # a review writes the same lines after every verdict
def _escaped(row: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(map(escape, row))


def _write_workbook(rows: list[list[str]], path: PathLike) -> None:
    book = require("openpyxl", "files", "Writing an xlsx file").Workbook()
    sheet = book.active
    for i, row in enumerate(rows, 1):
        for j, text in enumerate(row, 1):
            cell = sheet.cell(i, j, "".join(c for c in text if c >= " " or c == "\n"))
            cell.data_type, cell.number_format = "s", "@"  # never a formula, nor a number
            width = sheet.column_dimensions[cell.column_letter].width
            sheet.column_dimensions[cell.column_letter].width = max(width, min(len(text), 70))
    sheet.freeze_panes = "B2"
    with atomic_write(path) as file:
        book.save(file)


def _join(tags: list[str]) -> str:
    is_plain = ";" not in (text := "".join(tags)) and '["' not in text
    return "; ".join(tags) if is_plain else json.dumps(tags, ensure_ascii=False)


def _split(cell: str) -> list[str]:
    try:
        tags = json.loads(cell) if cell.startswith('["') else cell.split(";")
    except ValueError:
        raise ValueError(f"{quote(cell)} is not a list of tags. Join them with ';'.") from None
    return [str(tag).strip() for tag in tags if str(tag).strip()]
