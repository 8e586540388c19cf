"""A table as the text of its cells, whatever file it came from."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from math import isclose
from pathlib import Path
from statistics import median_high

from fastml.datasets._errors import file_error, quote
from fastml.datasets._options import ReadOptions
from fastml.datasets._table.escaping import unescape
from fastml.datasets._table.numbers import is_value, parse_number

# A row's line in the file, and its cells.
Record = tuple[int, list[str]]

_MAX_TITLE_ROWS = 50
_TOTAL_WORDS = ("total", "totals", "grand total", "sum", "average", "mean")


@dataclass
class Table:
    path: Path
    names: list[str]
    columns: list[Sequence[str]]
    lines: Sequence[int]
    # The names as the file writes them, or None if it has no header.
    header: list[str] | None
    # What separates the cells, if the file is text.
    delimiter: str | None = None
    # How many leading columns the file itself calls an index.
    n_index_columns: int = 0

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
    has_header = _is_header(path, records[start:], options, skips_rows=start > 0)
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
        path,
        respell(names, options),
        columns,
        [line for line, _ in body],
        [name for name, _ in kept] if has_header else None,
        delimiter,
    )
    _refuse_second_header(table)
    _refuse_footer(table)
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
    """The first row with the most named columns. Else, skip titles: rows that end too soon."""
    top, named = [cells for _, cells in records[:_MAX_TITLE_ROWS]], named_columns(options)
    fills = [sum(map(bool, cells)) for cells in top]
    ends = [max(j for j, cell in enumerate(cells) if cell) for cells in top]
    usual_end, least_fill = median_high(ends), min(2, median_high(fills))
    spans = [end >= usual_end and fill >= least_fill for end, fill in zip(ends, fills, strict=True)]
    return max(range(len(top)), key=lambda i: (count_named(top[i], named), spans[i], -i))


def _is_header(path: Path, records: list[Record], options: ReadOptions, skips_rows: bool) -> bool:
    if options.header is not None:
        return options.header
    (line, first), below = records[0], [cells for _, cells in records[1:200]]
    if count_named(first, named_columns(options)):
        return True
    given = [cell for cell in first if cell]
    # As pandas names columns that have no names.
    is_numbered = len(first) > 2 and any(
        given == [str(j + offset) for j in range(len(given))] for offset in (0, 1)
    )
    words = {
        j: [cells[j] for cells in below if j < len(cells)]
        for j, cell in enumerate(first)
        if not is_value(cell)
    }
    if not words and not is_numbered:
        return False
    if any(any(column) and all(map(is_value, column)) for column in words.values()):
        return True
    recurs = first not in below and any(first[j] in column for j, column in words.items())
    if len(words) == len(given) and not recurs and not skips_rows:
        return True
    problem = (
        "this row could be a header or data. Name the label columns in labels=, or pass "
        "header=True or header=False."
    )
    raise file_error(path, problem, line=line)


def _refuse_second_header(table: Table) -> None:
    """Joined exports repeat their header, which would turn every column into text."""
    for row in (row for row, cell in enumerate(table.columns[0]) if cell == table.names[0]):
        if len(table.names) > 1 and [cells[row] for cells in table.columns] == table.names:
            raise table.error(row, 0, "this row repeats the header. Remove it.")


def _refuse_footer(table: Table) -> None:
    """A late row that is called a total and adds up a column, or that is a note, is no example."""
    for row in range(max(2, len(table.lines) - 5), len(table.lines)):
        first, *others = cells = [column[row] for column in table.columns]
        if len(others) > 1 and ": " in first and not any(others):
            raise table.error(row, 0, "this row is a note below the table. Remove it.")
        if any(cell.casefold().rstrip(":") in _TOTAL_WORDS for cell in cells):
            for (j, column), decimal in product(enumerate(table.columns), ".,"):
                *parts, total = (
                    parse_number(cell or "0", decimal) or 0 for cell in column[: row + 1]
                )
                if total and any(isclose(sum(parts) / n, total, rel_tol=1e-2) for n in (1, row)):
                    raise table.error(row, j, "this row holds the totals of the others. Remove it.")
