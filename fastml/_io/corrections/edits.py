"""Which cells of a table must change, and to what, for it to hold other labels."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastml._io.corrections.writing import TagWriter
from fastml._io.table.labels import TableLabels
from fastml._io.table.table import Table

_OPPOSITES = {
    "0": "1",
    "-1": "1",
    "1": "0",
    "no": "yes",
    "yes": "no",
    "No": "Yes",
    "Yes": "No",
    "false": "true",
    "true": "false",
    "False": "True",
    "True": "False",
}
# A row, a column's position, and the new cell.
Edit = tuple[int, int, Any]


def find_edits(
    table: Table, columns: list[int], old: TableLabels, items: Any, Y: Any, names: list[str]
) -> Iterator[Edit]:
    """`Y` has a row for each of the `items`. A tag that `names` has in another case is respelt."""
    spelling = respell(old.names, names)
    lacks_flags = old.form != "tags" and len(spelling) < len(old.names)
    if Y.shape[0] != items.max() + 1 or lacks_flags:
        raise ValueError(f"corrected lacks the rows and labels of {table.path}. Load it again.")
    if old.form == "tags":
        return _tag_edits(columns, old, items, Y, names, spelling)
    order = [names.index(spelling[name]) for name in old.names]
    flags = Y[:, order].toarray()[items].astype(int)
    if old.form == "vectors":
        return _vector_edits(columns[0], old, flags)
    return _flag_edits(table, columns, old, flags)


def respell(old: list[str], names: list[str]) -> dict[str, str]:
    known = {name.casefold(): name for name in names} | {name: name for name in names}
    found = {name: known.get(name) or known.get(name.casefold()) for name in old}
    return {name: spelt for name, spelt in found.items() if spelt}


def _flag_edits(table: Table, columns: list[int], old: Any, flags: Any) -> Iterator[Edit]:
    """A flag is spelt as in its own column, or else as in another."""
    spellings = [
        dict(zip(states, table.columns[j].tolist(), strict=True))
        for states, j in zip(old.Y.T.tolist(), columns, strict=True)
    ]
    shared = {state: cell for own in spellings for state, cell in own.items()}
    for row, position in np.argwhere(flags != old.Y).tolist():
        own = spellings[position]
        state = int(flags[row, position])
        if state in own:
            cell = own[state]
        elif state in shared:
            cell = shared[state]
        else:
            cell = _opposite(own[1 - state], state)
        yield row, columns[position], cell


def _opposite(cell: Any, state: int) -> Any:
    """`state`, in the manner of a `cell` that holds the other state."""
    if isinstance(cell, str):
        return _OPPOSITES.get(cell, str(state))
    return type(cell)(state)


def _vector_edits(j: int, old: Any, flags: Any) -> Iterator[Edit]:
    column = old.columns[0]
    writer = TagWriter(column)
    first_rows = np.unique(column.codes, return_index=True)[1]
    spelling: dict[int, Any] = {}
    for value, row in zip(column.values, first_rows, strict=True):
        spelling.update(zip(old.Y[row].tolist(), value, strict=True))
    for row in np.flatnonzero((flags != old.Y).any(axis=1)).tolist():
        value = [spelling.get(flag, flag) for flag in flags[row].tolist()]
        yield row, j, writer.write(column.codes[row], value)


def _tag_edits(
    columns: list[int], old: Any, items: Any, Y: Any, names: list[str], spelling: dict[str, str]
) -> Iterator[Edit]:
    writers = dict(zip(columns, map(TagWriter, old.columns), strict=True))
    for item, rows in enumerate(_rows_of_items(items)):
        wanted = [names[j] for j in Y.indices[Y.indptr[item] : Y.indptr[item + 1]].tolist()]
        cells = [(row, j) for row in rows.tolist() for j in columns]
        present = {spelling.get(tag) for row, j in cells for tag in writers[j].tags(row)}
        lacking = [tag for tag in wanted if tag not in present]
        for row, j in cells:
            writer = writers[j]
            tags = writer.tags(row)
            kept = {tag: spelling[tag] for tag in tags if spelling.get(tag) in wanted}
            if len(cells) == 1 and writer.takes_several:
                added = lacking
            elif lacking and not kept:  # where each tag has its own cell, it needs an empty one
                added = [lacking.pop(0)]
            else:
                added = []
            if added or any(kept.get(tag) != tag for tag in tags):
                yield row, j, writer.rewrite(row, kept, added)


def _rows_of_items(items: Any) -> list[Any]:
    order = np.argsort(items, kind="stable")
    starts = np.flatnonzero(np.diff(items[order])) + 1
    return np.split(order, starts)
