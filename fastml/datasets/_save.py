"""Writes CSV files that `load` reads back unchanged."""

import codecs
import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from fastml._atomic import PathLike, atomic_write, check_writable
from fastml._core.arrays import to_dense
from fastml._labels import check_labels
from fastml._memory import row_blocks
from fastml.datasets._dataset import Dataset
from fastml.datasets._load import TABLE_FORMATS, detect_format
from fastml.datasets._options import ReadOptions
from fastml.datasets._table.escaping import escape
from fastml.datasets._table.labels import free_separator
from fastml.datasets._table.numbers import is_value
from fastml.datasets._table.reader import read_cells, table_labels


def save(data: Dataset, path: PathLike, *, tag_column: str | None = None) -> None:
    """Write a data set as a ``.csv`` or ``.tsv`` table: its ids, its features, then its labels.

    The file appears whole or not at all. Text that a spreadsheet would run as a formula gets a
    leading apostrophe, which `load` removes. `Y_true` is not written.

    Parameters
    ----------
    data : Dataset
    path : path
    tag_column : str, optional
        Write the labels as one column of tags with this name, and not as a 0/1 column each.
    """
    write_table(path, table_rows(data, tag_column))


def save_corrected(source: PathLike, path: PathLike, corrected: Dataset, **options: Any) -> None:
    """Copy the table `source` to a ``.csv`` or ``.tsv`` file, with the labels of `corrected`.

    Every other cell, and the order of the columns, stays as it was; titles and empty rows are
    dropped. A source that is not a table is written as by `save`.

    Parameters
    ----------
    source, path : paths
    corrected : Dataset
        What `load` gave for `source`, with a changed `Y`.
    **options
        The options with which `source` was loaded.
    """
    source, settings = Path(source).expanduser(), ReadOptions(**options)
    kind, text = detect_format(source, settings)
    if kind not in TABLE_FORMATS:
        return save(corrected, path)
    table = read_cells(source, kind, settings, text)
    columns, labels = table_labels(table, settings)
    Y = check_labels(corrected.Y)
    positions = {name.casefold(): j for j, name in enumerate(corrected.label_names)}
    positions |= {name: j for j, name in enumerate(corrected.label_names)}
    sources = [positions.get(name, positions.get(name.casefold())) for name in labels.names]
    if len(Y) != len(table.lines) or (labels.separator is None and None in sources):
        raise ValueError(f"corrected does not have the rows and labels of {source}. Load it again.")
    if labels.separator is not None:
        table.columns[columns[0]] = list(_join_tags(Y, corrected.label_names, labels.separator))
    else:
        assert labels.Y is not None
        for position, j in enumerate(columns):
            spelling = {0: "0", 1: "1"} | dict(
                zip(labels.Y[:, position], table.columns[j], strict=True)
            )
            table.columns[j] = [spelling[int(state)] for state in Y[:, sources[position]]]
    rows = chain([table.header] if table.header else [], zip(*table.columns, strict=True))
    # A number is no formula, and a cell that starts with an apostrophe is safe already.
    safe = (
        [cell if cell[:1] == "'" or is_value(cell) else escape(cell) for cell in row]
        for row in rows
    )
    with source.open("rb") as file:
        is_for_excel = kind == "xlsx" or file.read(3) == codecs.BOM_UTF8
    write_table(path, safe, ";" if table.delimiter == ";" else ",", is_for_excel)


def table_rows(data: Dataset, tag_column: str | None) -> Iterator[list[str]]:
    """The header and the rows of `data`, as escaped cells."""
    n_rows = data.X.shape[0]
    names = [*([] if data.ids is None else [data.id_name or "id"]), *data.feature_names]
    labels: Iterable[list[str]] = ([] for _ in range(n_rows))
    if data.Y is not None and tag_column is not None:
        names.append(tag_column)
        separator = free_separator(data.label_names)
        labels = ([tags] for tags in _join_tags(data.Y, data.label_names, separator))
    elif data.Y is not None:
        names += data.label_names
        labels = ([str(int(state)) for state in row] for row in _dense_rows(data.Y))
    if len(set(names)) < len(names):
        raise ValueError("Two columns would have the same name. Rename one of them.")
    yield list(map(escape, names))
    features = (row.tolist() for row in _dense_rows(data.X))
    for row, (values, label_cells) in enumerate(zip(features, labels, strict=True)):
        own_id = [] if data.ids is None else [data.ids[row]]
        yield [*map(_cell, [*own_id, *values]), *map(escape, label_cells)]


def check_table_path(path: PathLike) -> None:
    if Path(path).suffix.lower() not in (".csv", ".tsv"):
        raise ValueError(
            f"Cannot write {path}: tables are written as text. End it in .csv or .tsv."
        )
    check_writable(path)


def write_table(
    path: PathLike, rows: Iterable[Sequence[str]], delimiter: str = ",", with_mark: bool = False
) -> None:
    check_table_path(path)
    delimiter = "\t" if Path(path).suffix.lower() == ".tsv" else delimiter
    with atomic_write(path) as file:
        text = io.TextIOWrapper(file, "utf-8-sig" if with_mark else "utf-8", newline="")
        csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows(rows)
        text.detach()


def _dense_rows(matrix: Any) -> Iterator[Any]:
    for rows in row_blocks(matrix.shape[0], 64 * matrix.shape[1]):
        yield from to_dense(matrix[rows])


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return escape(value)
    return "" if value is None or np.isnan(value) else repr(float(value)).removesuffix(".0")


def _join_tags(Y: Any, names: Sequence[str], separator: str) -> Iterator[str]:
    """Without a separator that is safe, the tags are written as a JSON list."""
    for row in _dense_rows(Y):
        tags = [names[j] for j in np.flatnonzero(row).tolist()]
        yield separator.join(tags) if separator else json.dumps(tags, ensure_ascii=False)
