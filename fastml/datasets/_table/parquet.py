"""Parquet files, through pyarrow."""

from pathlib import Path

from fastml._extras import require
from fastml._memory import require_memory
from fastml.datasets._errors import damage_reported
from fastml.datasets._limits import check_cells, check_unpacked_size
from fastml.datasets._options import ReadOptions
from fastml.datasets._table.cells import Table
from fastml.datasets._table.frames import typed_table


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
        columns = ((name, table[name].to_pylist()) for name in ordered)
        return typed_table(path, columns, len(index), options)
