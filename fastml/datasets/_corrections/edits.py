"""Which cells of a table must change, and to what, for it to hold other labels."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastml.datasets._corrections.writing import TagWriter
from fastml.datasets._table.labels import TableLabels
from fastml.datasets._table.table import Table

_ON = {"0": "1", "-1": "1", "no": "yes", "No": "Yes", "false": "true", "False": "True"}
_OPPOSITES = {on: off for off, on in reversed(_ON.items())} | _ON
# A row, a column's position, and the new cell.
Edit = tuple[int, int, Any]


def find_edits(
    table: Table, columns: list[int], old: TableLabels, items: Any, Y: Any, names: list[str]
) -> Iterator[Edit]:
    """`Y` has a row for each of the `items`. A tag that `names` has in another case is respelt."""
    spelling = respell(old.names, names)
    if Y.shape[0] != items.max() + 1 or (old.form != "tags" and len(spelling) < len(old.names)):
        raise ValueError(f"corrected lacks the rows and labels of {table.path}. Load it again.")
    if old.form == "tags":
        return _tag_edits(columns, old, items, Y, names, spelling)
    flags = Y[:, [names.index(spelling[name]) for name in old.names]].toarray()[items].astype(int)
    edit = _vector_edits if old.form == "vectors" else _flag_edits
    return edit(table, columns, old, flags)


def respell(old: list[str], names: list[str]) -> dict[str, str]:
    known = {name.casefold(): name for name in names} | {name: name for name in names}
    found = {name: known.get(name) or known.get(name.casefold()) for name in old}
    return {name: spelt for name, spelt in found.items() if spelt}


def _flag_edits(table: Table, columns: list[int], old: Any, flags: Any) -> Iterator[Edit]:
    """A flag is spelt as in its own column, or else as in another."""
    cells = (table.columns[j].tolist() for j in columns)
    spellings = [
        dict(zip(*pair, strict=True)) for pair in zip(old.Y.T.tolist(), cells, strict=True)
    ]
    shared = {state: cell for own in spellings for state, cell in own.items()}
    for row, position in np.argwhere(flags != old.Y).tolist():
        own, state = spellings[position], int(flags[row, position])
        other = own[1 - state]
        opposite = (
            _OPPOSITES.get(other, str(state)) if isinstance(other, str) else type(other)(state)
        )
        yield row, columns[position], own.get(state, shared.get(state, opposite))


def _vector_edits(_: Table, columns: list[int], old: Any, flags: Any) -> Iterator[Edit]:
    column, writer = old.columns[0], TagWriter(old.columns[0])
    spelling: dict[int, Any] = {}
    for value, row in zip(
        column.values, np.unique(column.codes, return_index=True)[1], strict=True
    ):
        spelling.update(zip(old.Y[row].tolist(), value, strict=True))
    for row in np.flatnonzero((flags != old.Y).any(axis=1)).tolist():
        value = [spelling.get(flag, flag) for flag in flags[row].tolist()]
        yield row, columns[0], writer.write(column.codes[row], value)


def _tag_edits(
    columns: list[int], old: Any, items: Any, Y: Any, names: list[str], spelling: dict[str, str]
) -> Iterator[Edit]:
    writers, order = list(map(TagWriter, old.columns)), np.argsort(items, kind="stable")
    for item, rows in enumerate(np.split(order, np.flatnonzero(np.diff(items[order])) + 1)):
        wanted = [names[j] for j in Y.indices[Y.indptr[item] : Y.indptr[item + 1]].tolist()]
        cells = [
            (row, j, w) for row in rows.tolist() for j, w in zip(columns, writers, strict=True)
        ]
        present = {spelling.get(tag) for row, _, writer in cells for tag in writer.tags(row)}
        lacking = [tag for tag in wanted if tag not in present]
        for row, j, writer in cells:
            tags = writer.tags(row)
            kept = {tag: spelling[tag] for tag in tags if spelling.get(tag) in wanted}
            # Where each tag has a cell of its own, one that is added needs an empty cell.
            n_added = len(lacking) if len(cells) == 1 and writer.takes_several else int(not kept)
            added, lacking = lacking[:n_added], lacking[n_added:]
            if added or any(kept.get(tag) != tag for tag in tags):
                yield row, j, writer.rewrite(row, kept, added)
