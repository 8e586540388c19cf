"""Columns of Python values, from a DataFrame or a Parquet file, as a table of cells."""

import json
from collections.abc import Iterable, Sequence, Set
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from fastml._validation import is_missing
from fastml.datasets._errors import file_error
from fastml.datasets._options import ReadOptions
from fastml.datasets._table.cells import Table, respell

# What errors call a DataFrame, in the place of a file's name.
FRAME = Path("the DataFrame")


def frame_table(frame: Any, options: ReadOptions) -> Table:
    """A pandas index that is not the default one comes first, as the rows' ids."""
    columns = [
        (str(name), frame[:, j] if not hasattr(frame, "iloc") else frame.iloc[:, j])
        for j, name in enumerate(frame.columns)
    ]
    index = getattr(frame, "index", None)
    has_ids = index is not None and (
        index.name is not None or list(index) != list(range(len(index)))
    )
    named = [(name, column.to_list()) for name, column in columns]
    if has_ids and index is not None and options.id_column is not False:
        return typed_table(
            FRAME, [(str(index.name or "index"), list(map(str, index))), *named], 1, options
        )
    return typed_table(FRAME, named, 0, options)


def typed_table(
    path: Path, columns: Iterable[tuple[str, list[Any]]], n_index_columns: int, options: ReadOptions
) -> Table:
    named = [pair for name, values in columns for pair in _columns(name.strip(), values)]
    names, cells = [name for name, _ in named], [cells for _, cells in named]
    if not cells or not cells[0] or len(set(names)) < len(names):
        raise file_error(path, "it has no rows, or two columns of one name. Write it again.")
    lines = range(1, len(cells[0]) + 1)
    return Table(
        path, respell(names, options), cells, lines, names, n_index_columns=n_index_columns
    )


def _columns(name: str, values: list[Any]) -> list[tuple[str, Sequence[str]]]:
    """One column, or one for each place of a vector of floats, such as an embedding."""
    values = [_as_list(value) for value in values]
    vectors = [value for value in values if isinstance(value, list) and value]
    if not vectors or not isinstance(vectors[0][0], float):
        return [(name, list(map(_text, values)))]
    places = zip_longest(*(value if isinstance(value, list) else [] for value in values))
    return [(f"{name}[{j}]", list(map(_text, place))) for j, place in enumerate(places)]


def _as_list(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.tolist()
    return list(value) if isinstance(value, tuple | Set) else value


def _text(value: Any) -> str:
    if isinstance(value, list):
        return json.dumps([_text(item) for item in value if item is not None], ensure_ascii=False)
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    return "" if is_missing(value) else str(value).strip()
