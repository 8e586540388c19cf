"""Parquet files, through pyarrow."""

import json
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

from fastml._extras import require
from fastml._memory import require_memory
from fastml.datasets._errors import damage_reported, file_error
from fastml.datasets._limits import check_cells, check_unpacked_size
from fastml.datasets._options import ReadOptions
from fastml.datasets._table.cells import Table, respell


def read_parquet(path: Path, options: ReadOptions) -> Table:
    parquet = require("pyarrow.parquet", "files", "Reading a Parquet file")
    with path.open("rb") as file, damage_reported(path, "a Parquet file"):
        source = parquet.ParquetFile(file)
        sizes = source.metadata
        groups = map(sizes.row_group, range(sizes.num_row_groups))
        check_unpacked_size(path, sum(group.total_byte_size for group in groups))
        check_cells(path, sizes.num_rows * sizes.num_columns)
        require_memory(100 * sizes.num_rows * sizes.num_columns, f"Reading {path}", "Split it.")
        table = source.read()
        stored = (table.schema.pandas_metadata or {}).get("index_columns", [])
        index = [name for name in stored if name in table.column_names]
        ordered = [*index, *(name for name in table.column_names if name not in index)]
        named = [
            pair for name in ordered for pair in _columns(name.strip(), table[name].to_pylist())
        ]
    names, columns = [name for name, _ in named], [cells for _, cells in named]
    if not table.num_rows or len(set(names)) < len(names):
        raise file_error(path, "it has no rows, or two columns of one name. Write it again.")
    lines = range(1, table.num_rows + 1)
    return Table(path, respell(names, options), columns, lines, names, n_index_columns=len(index))


def _columns(name: str, values: list[Any]) -> list[tuple[str, Sequence[str]]]:
    """One column, or one for each place of a vector of floats, such as an embedding."""
    vectors = [value for value in values if isinstance(value, list) and value]
    if not vectors or not isinstance(vectors[0][0], float):
        return [(name, list(map(_text, values)))]
    places = zip_longest(*(value or [] for value in values))
    return [(f"{name}[{j}]", list(map(_text, place))) for j, place in enumerate(places)]


def _text(value: Any) -> str:
    if isinstance(value, list):
        return json.dumps([_text(item) for item in value if item is not None], ensure_ascii=False)
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    return "" if value is None else str(value).strip()
