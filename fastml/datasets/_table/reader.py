"""Decides what each column of a table is, and builds the data set."""

from pathlib import Path
from typing import Any

from fastml.datasets._dataset import Dataset
from fastml.datasets._label_columns import find_label_columns, require_columns
from fastml.datasets._options import Reading, ReadOptions
from fastml.datasets._table.cells import Table
from fastml.datasets._table.delimited import read_delimited
from fastml.datasets._table.escaping import unescape
from fastml.datasets._table.excel import read_excel
from fastml.datasets._table.features import decode_features
from fastml.datasets._table.frames import FRAME, frame_table
from fastml.datasets._table.labels import TableLabels, decode_labels
from fastml.datasets._table.parquet import read_parquet
from fastml.datasets._text import read_text

_COLUMN_OPTIONS = ("labels", "id_column", "text_columns", "tag_separator", "decimal")


def read_cells(path: Path, kind: str, options: ReadOptions, text: str | None = None) -> Table:
    if kind == "xlsx":
        options.allow_only(path, *_COLUMN_OPTIONS, "header", "sheet")
        return read_excel(path, options)
    if kind == "parquet":
        options.allow_only(path, *_COLUMN_OPTIONS)
        return read_parquet(path, options)
    options.allow_only(path, *_COLUMN_OPTIONS, "header", "delimiter", "encoding")
    return read_delimited(
        path, read_text(path, options.encoding) if text is None else text, options
    )


def read_frame(frame: Any, options: ReadOptions) -> Reading:
    options.allow_only(FRAME, *_COLUMN_OPTIONS)
    return decode_table(frame_table(frame, options), options)


def table_labels(table: Table, options: ReadOptions) -> tuple[list[int], TableLabels]:
    """The positions of the label columns, and the labels. A count does not include the id."""
    id_columns = _find_ids(table, options)
    others = [j for j in range(len(table.names)) if j not in id_columns]
    names = [table.names[j] for j in others]
    chosen = find_label_columns(table.path, names, options.labels or 0, has_ids=bool(id_columns))
    columns = [others[position] for position in chosen]
    return columns, decode_labels(table, columns, options.tag_separator)


def decode_table(table: Table, options: ReadOptions) -> Reading:
    id_columns = _find_ids(table, options)
    id_column = id_columns[0] if id_columns else None
    label_columns, labels = table_labels(table, options)
    taken = {*id_columns, *label_columns}
    columns = [j for j in range(len(table.names)) if j not in taken]
    if options.feature_names is None:
        require_columns(table.path, table.names, options.text_columns or [], "text_columns=")
        wanted = set(table.names)
    else:
        wanted = set(options.feature_names)
    # Columns that nobody wants are not read, and so cannot be in error.
    is_named = table.header is not None or wanted <= set(table.names)
    columns = [j for j in columns if not is_named or table.names[j] in wanted]
    data = Dataset(
        decode_features(table, columns, options),
        labels.Y,
        feature_names=[table.names[j] for j in columns],
        label_names=labels.names,
        ids=None if id_column is None else [unescape(cell) for cell in table.columns[id_column]],
        id_name=None if id_column is None else table.names[id_column],
        tag_column=None if labels.separator is None else table.names[label_columns[0]],
    )
    return Reading(data, open_labels=labels.separator is not None, has_names=is_named)


def _find_ids(table: Table, options: ReadOptions) -> list[int]:
    """The id column first, then any index beside it. None of them is a feature."""
    if options.id_column is False or (table.header is None and options.id_column is None):
        return []
    labels = options.labels if isinstance(options.labels, list) else [options.labels]
    claimed = {*labels, *(options.feature_names or ())}
    free = [j for j, name in enumerate(table.names) if name not in claimed]
    if isinstance(options.id_column, str):
        require_columns(table.path, table.names, [options.id_column], "id_column=")
        named = [table.names.index(options.id_column)]
    else:
        named = [j for j in free if table.names[j].lower() == "id"][:1]
    return list(dict.fromkeys([*named, *(j for j in free if _is_index(table, j))]))


def _is_index(table: Table, j: int) -> bool:
    """As pandas and R write one: a first column with no name, no repeats and no fractions."""
    if j > 0 or table.header is None or table.header[0] not in ("", "Unnamed: 0"):
        return j < table.n_index_columns
    cells = table.columns[0]
    return len(set(cells)) == len(cells) and not any("." in cell or "," in cell for cell in cells)
