"""A table as the text of its cells, whatever file it came from."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from math import isclose
from pathlib import Path

from fastml.datasets._errors import file_error, quote
from fastml.datasets._options import ReadOptions
from fastml.datasets._table.escaping import unescape
from fastml.datasets._table.numbers import is_value, parse_number

# A row's line in the file, and its cells.
Record = tuple[int, list[str]]

_MAX_TITLE_ROWS = 50
_TOTAL_WORDS = ("total", "totals", "grand total", "sum")


@dataclass
class Table:
    path: Path
    names: list[str]
    columns: list[Sequence[str]]
    lines: Sequence[int]
    has_header: bool = True
    # What separates the cells, if the file is text.
    delimiter: str | None = None

    def error(self, row: int, column: int, problem: str) -> ValueError:
        return file_error(self.path, problem, line=self.lines[row], column=self.names[column])


def build_table(
    path: Path, records: list[Record], options: ReadOptions, delimiter: str | None = None
) -> Table:
    """Drop empty rows, empty unnamed columns and titles, and find the header."""
    records = [(line, [cell.strip() for cell in cells]) for line, cells in records]
    records = [(line, cells) for line, cells in records if any(cells)]
    if not records:
        raise file_error(path, "there are no rows. Check that the file is complete.")
    start = _find_start(records, options)
    has_header = _is_header(path, records[start:], options)
    (first_line, first), *rest = records = records[start if has_header else 0 :]
    body = rest if has_header else records
    if not body:
        raise file_error(path, "no rows follow the header. Add some.", line=first_line)
    width = len(first)
    needed = max(j + 1 for j, cell in enumerate(first) if cell)
    for line, cells in body:
        is_short = delimiter is not None and len(cells) < (needed if has_header else width)
        if is_short or (any(cells[width:]) and (delimiter is not None or has_header)):
            problem = (
                f"the row has {len(cells)} cells, but line {first_line} has {width}. Give it one "
                "for each column, and put quotes around any that holds the delimiter."
            )
            raise file_error(path, problem, line=line)
    width = max(len(cells) for _, cells in records)
    padded = (cells + [""] * (width - len(cells)) for _, cells in body)
    header = [*(first if has_header else []), *[""] * width]
    kept = [
        pair
        for pair in zip(header, zip(*padded, strict=True), strict=False)
        if pair[0] or any(pair[1])
    ]
    names = [unescape(name) or f"column_{j}" for j, (name, _) in enumerate(kept, start=1)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        problem = f"two columns are named {quote(repeated[0])}. Rename one, or pass header=False."
        raise file_error(path, problem, line=first_line)
    columns: list[Sequence[str]] = [cells for _, cells in kept]
    table = Table(
        path, respell(names, options), columns, [line for line, _ in body], has_header, delimiter
    )
    _refuse_second_header(table)
    _refuse_totals(table)
    return table


def named_columns(options: ReadOptions) -> set[str]:
    """Columns that the caller has named, and so expects to find in a header."""
    labels = [options.labels] if isinstance(options.labels, str) else options.labels
    names = {*(labels if isinstance(labels, list) else []), *(options.feature_names or [])}
    return names | ({options.id_column} if isinstance(options.id_column, str) else set())


def count_named(cells: list[str], named: set[str]) -> int:
    return len({unescape(cell).casefold() for cell in cells} & {name.casefold() for name in named})


def respell(names: list[str], options: ReadOptions) -> list[str]:
    """Spell a column as the caller does, where only the case differs and nothing else matches."""
    wanted = {name.casefold(): name for name in named_columns(options) - set(names)}
    counts = Counter(name.casefold() for name in names)
    return [
        wanted.get(name.casefold(), name) if counts[name.casefold()] == 1 else name
        for name in names
    ]


def _find_start(records: list[Record], options: ReadOptions) -> int:
    """The first row with the most named columns, among those that are as full as the table."""
    top, named = records[:_MAX_TITLE_ROWS], named_columns(options)
    fills = [sum(map(bool, cells)) for _, cells in top]
    # A header may leave one column, the index, unnamed.
    enough = max(max(fills) - 1, min(max(fills), 2))
    return max(
        range(len(top)), key=lambda i: (fills[i] >= enough, count_named(top[i][1], named), -i)
    )


def _is_header(path: Path, records: list[Record], options: ReadOptions) -> bool:
    if options.header is not None:
        return options.header
    (line, first), below = records[0], [cells for _, cells in records[1:200]]
    if count_named(first, named_columns(options)):
        return True
    words = [j for j, cell in enumerate(first) if not is_value(cell)]
    is_numbered = len(first) > 2 and [cell for cell in first if cell] in (
        [str(j + offset) for j in range(sum(map(bool, first)))] for offset in (0, 1)
    )
    if not words and not is_numbered:
        return False
    heads_numbers = any(
        any(column) and all(map(is_value, column))
        for column in ([cells[j] for cells in below if j < len(cells)] for j in words)
    )
    if heads_numbers or len(words) == sum(map(bool, first)):
        return True
    problem = "this row could be a header or data. Pass header=True or header=False."
    raise file_error(path, problem, line=line)


def _refuse_second_header(table: Table) -> None:
    """Joined exports repeat their header, which would turn every column into text."""
    for row in (row for row, cell in enumerate(table.columns[0]) if cell == table.names[0]):
        if len(table.names) > 1 and [cells[row] for cells in table.columns] == table.names:
            raise table.error(row, 0, "this row repeats the header. Remove it.")


def _refuse_totals(table: Table) -> None:
    """A last row that is called a total, and adds up a column, is not an example."""
    if not any(cells[-1].casefold().rstrip(":") in _TOTAL_WORDS for cells in table.columns):
        return
    for j, cells in enumerate(table.columns):
        for decimal in ".,":
            *parts, total = (parse_number(cell or "0", decimal) or 0.0 for cell in cells)
            if total and len(parts) > 1 and isclose(sum(parts), total, rel_tol=1e-3):
                raise table.error(-1, j, "this row holds the totals of the others. Remove it.")
