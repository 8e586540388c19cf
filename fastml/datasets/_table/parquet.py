"""Parquet files, through pyarrow."""

import json
from collections.abc import Sequence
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
        columns: list[Sequence[str]] = [list(map(_text, c.to_pylist())) for c in table.columns]
    names = [name.strip() for name in table.column_names]
    if not table.num_rows or len(set(names)) < len(names):
        raise file_error(path, "it has no rows, or two columns of one name. Write it again.")
    return Table(path, respell(names, options), columns, range(1, table.num_rows + 1))


def _text(value: Any) -> str:
    if isinstance(value, list):
        return json.dumps([str(item) for item in value if item is not None], ensure_ascii=False)
    return "" if value is None else str(value).strip()
