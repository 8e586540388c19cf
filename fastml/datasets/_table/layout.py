"""Where the table is on a sheet that a person made: below any titles, and above no totals."""

from math import isclose
from pathlib import Path
from statistics import median_high

from fastml.datasets._errors import file_error
from fastml.datasets._options import ReadOptions
from fastml.datasets._table.escaping import unescape
from fastml.datasets._table.numbers import is_value, parse_number
from fastml.datasets._table.table import Table, as_text

# A row's line in the file, and its cells. Only rows that are not empty have one.
Record = tuple[int, list[str]]

HEAD_ROWS = 250
_MAX_TITLE_ROWS = 50
_TOTAL_WORDS = ("total", "totals", "grand total", "sum", "average", "mean")


def count_named(cells: list[str], options: ReadOptions) -> int:
    folded = {name.casefold() for name in options.named_columns}
    return len({unescape(cell).casefold() for cell in cells} & folded)


def find_header(path: Path, head: list[Record], options: ReadOptions) -> tuple[list[str], int]:
    """From the first records: the header's cells, if any, and how many records precede the rows."""
    if not head:
        raise file_error(path, "there are no rows. Check that the file is complete.")
    start = _find_start([cells for _, cells in head[:_MAX_TITLE_ROWS]], options)
    if not _is_header(path, head[start:], options, skips_rows=start > 0):
        return [], 0
    if start + 1 == len(head):
        raise file_error(path, "no rows follow the header. Add some.", line=head[start][0])
    if set((first := head[start + 1])[1]) == {"", "-"}:
        raise file_error(path, "this row holds units, not an example. Remove it.", line=first[0])
    return [unescape(cell) for cell in head[start][1]], start + 1


def refuse_stray_rows(table: Table) -> None:
    """A repeated header, as joined exports have; and totals or a note near the foot."""
    n_rows, first = len(table.columns[0]), table.columns[0]
    for row in (first == table.names[0]).nonzero()[0] if first.dtype == object else ():
        if len(table.names) > 1 and [cells[row] for cells in table.columns] == table.names:
            raise table.error(row, 0, "this row repeats the header. Remove it.")
    for row in range(max(2, n_rows - 5), n_rows):
        note, *others = cells = [as_text(column[row]) for column in table.columns]
        if len(others) > 1 and ": " in note and not any(others):
            raise table.error(row, 0, "this row is a note below the table. Remove it.")
        # Elsewhere in a full row, or if it recurs, such a word is a value.
        is_called_total = any(
            cell.casefold().rstrip(":") in _TOTAL_WORDS and cell not in table.columns[j][:row]
            for j, cell in enumerate(cells[:1] if all(cells) else cells)
        )
        for j, column in enumerate(table.columns) if is_called_total else ():
            for mark in ".,":
                *parts, total = (
                    parse_number(as_text(c) or "0", mark) or 0 for c in column[: row + 1]
                )
                if total and any(isclose(sum(parts) / n, total, rel_tol=1e-2) for n in (1, row)):
                    raise table.error(row, j, "this row holds the totals of the others. Remove it.")


def _find_start(top: list[list[str]], options: ReadOptions) -> int:
    """The first row with the most named columns. Else, skip titles: rows that end too soon."""
    fills = [sum(map(bool, cells)) for cells in top]
    ends = [max(j for j, cell in enumerate(cells) if cell) for cells in top]
    usual_end, least_fill = median_high(ends), min(2, median_high(fills))
    spans = [end >= usual_end and fill >= least_fill for end, fill in zip(ends, fills, strict=True)]
    start = max(range(len(top)), key=lambda i: (count_named(top[i], options), spans[i], -i))
    # Above a row with numbers, a row that is mostly filled is a header whose last name is blank.
    is_data = not count_named(top[start], options) and any(map(is_value, filter(None, top[start])))
    return start - 1 if start and is_data and 2 * fills[start - 1] > fills[start] else start


def _is_header(path: Path, records: list[Record], options: ReadOptions, skips_rows: bool) -> bool:
    if options.header is not None:
        return options.header
    (line, first), below = records[0], [cells for _, cells in records[1:200]]
    if count_named(first, options):
        return True
    given = [cell for cell in first if cell]
    # As pandas names columns that have no names.
    is_numbered = len(first) > 2 and any(
        given == [str(j + offset) for j in range(len(given))] for offset in (0, 1)
    )
    named = (j for j, cell in enumerate(first) if not is_value(cell))
    words = {j: [cells[j] for cells in below if j < len(cells)] for j in named}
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
