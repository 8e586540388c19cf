"""The verdicts file: a plain table with a line for each row that a person has checked."""

import io
import json
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from fastml._io.errors import file_error, quote
from fastml._io.loading import detect_format
from fastml._io.options import ReadOptions
from fastml._io.table.escaping import escape
from fastml._io.table.save import write_table
from fastml._runtime.atomic import PathLike, atomic_write
from fastml._runtime.extras import require

FORMAT = "fastml-verdicts-2"
_READABLE_FORMATS = ("", "fastml-verdicts-1", FORMAT)
COLUMNS = (
    "id",
    "true_tags",
    "false_tags",
    "checked",
    "drawn",
    "was_tagged",
    "fingerprint",
    "format",
    "population",
)
_REQUIRED_COLUMNS = ("id", "true_tags", "checked")
# What a person may write under "checked", and what it means.
_EXTENTS = {"": None, "no": None, "some": "some", "all": "all", "x": "all", "yes": "all"}
MEMBER_LENGTH = 8
# A spreadsheet cuts a cell at 32,767 characters.
_MAX_MEMBERS_TEXT = 4000 * MEMBER_LENGTH
_CENSUS_PART = re.compile(r"(p[\w-]+)\.([\w-]+)\.([\w-]*)", re.ASCII)
# What a workbook's XML cannot hold.
_NOT_XML = re.compile("[\0-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Census:
    """The rows that a sample was drawn from: a hash of each one's `key` and tags, in a string.

    Its `name` is a hash of all of them. A file spreads them over the sample's first lines.
    """

    name: str
    key: str
    members: str = field(repr=False)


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
    was_tagged : list of str, or None
        The row's tags when it was handed out, if they are known.
    population : object or None
        A record of the rows that a random one was drawn from.
    """

    id: str
    true_tags: list[str] = field(default_factory=list)
    false_tags: list[str] = field(default_factory=list)
    checked: str | None = "all"
    is_random: bool = False
    fingerprint: str = ""
    notes: dict[str, str] = field(default_factory=dict)
    was_tagged: list[str] | None = None
    population: Census | None = None


def read_verdicts(path: PathLike) -> list[Verdict]:
    """Read a verdicts file or a filled-in batch, as CSV or as a workbook."""
    from fastml._io.table.reader import read_table  # it imports pandas
    from fastml._io.table.table import as_texts

    path = Path(path).expanduser()
    options = ReadOptions(id_column="id", text_columns=list(COLUMNS), feature_names=list(COLUMNS))
    kind, text = detect_format(path, options)
    lines = [line for line in text.text.splitlines() if line.strip(" \t,;|")]
    if kind == "csv" and len(lines) == 1 and "true_tags" in lines[0].lower():
        return []  # a header alone
    table = read_table(path, kind, text, options, as_written=True)
    columns = dict(zip(table.names, map(as_texts, table.columns), strict=True))
    missing = [name for name in _REQUIRED_COLUMNS if name not in columns]
    if missing:
        problem = f"a verdicts file needs the column {missing[0]!r}. Start from `fastml audit -o`."
        raise file_error(path, problem)
    censuses = _read_censuses(columns.get("population", []))
    verdicts = []
    for row, values in enumerate(zip(*columns.values(), strict=True)):
        cells = dict.fromkeys(COLUMNS, "") | dict(zip(columns, values, strict=True))
        try:
            verdicts.append(_parse(cells, censuses))
        except ValueError as error:
            raise file_error(path, str(error), line=table.lines()[row]) from None
    return verdicts


def _read_censuses(cells: list[str]) -> dict[str, Census]:
    """By name. Members that were cut off or deleted count as rows that came later."""
    parts = defaultdict(set)
    for found in filter(None, map(_CENSUS_PART.fullmatch, cells)):
        name, key, members = found.groups()
        parts[name, key].add(members[: len(members) - len(members) % MEMBER_LENGTH])
    return {name: Census(name, key, "".join(sorted(own))) for (name, key), own in parts.items()}


def _parse(cells: dict[str, str], censuses: dict[str, Census]) -> Verdict:
    if cells["format"].lower() not in _READABLE_FORMATS:
        raise ValueError(f"its format is {quote(cells['format'])}, not {FORMAT}. Upgrade fastml.")
    if cells["checked"].lower() not in _EXTENTS:
        raise ValueError(f"checked is {quote(cells['checked'])}. Write all or some, or nothing.")
    if cells["drawn"].lower() not in ("", "random", "chosen"):
        raise ValueError(f"drawn is {quote(cells['drawn'])}. Write random or chosen.")
    true = _split(cells["true_tags"])
    false = _split(cells["false_tags"])
    both = set(true) & set(false)
    if both:
        raise ValueError(f"{quote(min(both))} is both true and false. Remove it from one.")
    notes = {name: cell for name, cell in cells.items() if name not in COLUMNS}
    was_tagged = None
    population = None
    if cells["format"].lower() == FORMAT:
        was_tagged = _split(cells["was_tagged"]) if cells["was_tagged"] else None
        population = censuses.get(cells["population"].partition(".")[0])
    else:  # in an earlier file, such columns are a person's own
        notes |= {f"{name}_": cells[name] for name in ("was_tagged", "population") if cells[name]}
    return Verdict(
        cells["id"],
        true,
        false,
        checked=_EXTENTS[cells["checked"].lower()],
        is_random=cells["drawn"].lower() == "random",
        fingerprint=cells["fingerprint"],
        notes=notes,
        was_tagged=was_tagged,
        population=population,
    )


def write_verdicts(verdicts: Sequence[Verdict], path: PathLike) -> None:
    """When this returns, the file is on the disk. If it fails, the old one is unharmed."""
    notes = [*dict.fromkeys(name for verdict in verdicts for name in verdict.notes)]
    rows = [["id", *notes, *COLUMNS[1:]]]
    for one, census_part in zip(verdicts, _census_parts(verdicts), strict=True):
        rows.append(
            [
                one.id,
                *(one.notes.get(name, "") for name in notes),
                _join(one.true_tags),
                _join(one.false_tags),
                one.checked or "",
                "random" if one.is_random else "chosen",
                "" if one.was_tagged is None else json.dumps(one.was_tagged, ensure_ascii=False),
                one.fingerprint,
                FORMAT,
                census_part,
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


def fullest_censuses(verdicts: Sequence[Verdict]) -> dict[str, Census]:
    """For each name, the one that lists the most members."""
    censuses = [verdict.population for verdict in verdicts if verdict.population]
    return {census.name: census for census in sorted(censuses, key=lambda one: len(one.members))}


def _census_parts(verdicts: Sequence[Verdict]) -> list[str]:
    """For each line: its census's name and key, and the next of the members."""
    fullest = fullest_censuses(verdicts)
    starts: dict[str, int] = defaultdict(int)
    parts = []
    for verdict in verdicts:
        census = verdict.population
        if census is None:
            parts.append("")
            continue
        start = starts[census.name]
        starts[census.name] += _MAX_MEMBERS_TEXT
        members = fullest[census.name].members[start : start + _MAX_MEMBERS_TEXT]
        parts.append(f"{census.name}.{census.key}.{members}")
    return parts


@lru_cache(2**16)  # a review writes the same lines after every verdict
def _escaped(row: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(map(escape, row))


def _write_workbook(rows: list[list[str]], path: PathLike) -> None:
    book = require("openpyxl", "files", "Writing an xlsx file").Workbook()
    sheet = book.active
    for i, row in enumerate(rows, 1):
        for j, text in enumerate(row, 1):
            with_newlines = text.replace("\r\n", "\n").replace("\r", "\n")
            cell = sheet.cell(i, j, _NOT_XML.sub("", with_newlines))
            cell.data_type = "s"  # never a formula
            cell.number_format = "@"  # nor a number
            column = sheet.column_dimensions[cell.column_letter]
            column.width = max(column.width, min(len(text), 70))
            column.hidden = rows[0][j - 1] in ("was_tagged", "fingerprint", "format", "population")
    sheet.freeze_panes = "B2"
    content = io.BytesIO()
    try:
        book.save(content)
    except OSError as error:  # it goes through the folder for temporary files
        raise OSError(f"Cannot write {path} ({error.strerror}). Free some space.") from None
    with atomic_write(path) as file:
        file.write(content.getvalue())


def _join(tags: list[str]) -> str:
    is_plain = not re.search(r';|\["|\[\]', "".join(tags))
    return "; ".join(tags) if is_plain else json.dumps(tags, ensure_ascii=False)


def _split(cell: str) -> list[str]:
    try:
        tags = json.loads(cell) if cell.startswith('["') or cell == "[]" else cell.split(";")
    except ValueError:
        raise ValueError(f"{quote(cell)} is not a list of tags. Join them with ';'.") from None
    return [str(tag).strip() for tag in tags if str(tag).strip()]
