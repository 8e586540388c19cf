"""Sources that have types of their own: DataFrames, Parquet, JSON Lines and fastText files."""

import json
import re
from collections.abc import Iterable, Sequence, Set
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fastml._extras import require
from fastml._validation import is_missing
from fastml.datasets._errors import damage_reported, file_error
from fastml.datasets._limits import check_cells, check_unpacked_size
from fastml.datasets._table.table import Column, Table, objects

# What errors call a DataFrame, in the place of a file's name.
FRAME = Path("the DataFrame")
FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)[ \t]*")


def numbered_lines(text: str) -> list[tuple[int, str]]:
    """The lines that are not blank. str.splitlines would also split within JSON strings."""
    return [(n, line) for n, line in enumerate(re.split(r"\r\n|\n|\r", text), 1) if line.strip()]


def read_json_lines(path: Path, text: str) -> Table:
    lines, records = numbered_lines(text), []
    for number, line in lines:
        try:
            records.append({**json.loads(line)})
        except (ValueError, TypeError, RecursionError) as error:
            problem = f"this is not one JSON object ({error}). Write each row as one, on one line."
            raise file_error(path, problem, line=number) from None
    check_cells(path, len(records) * len(set().union(*records)))
    frame = pd.DataFrame(records, dtype=object)
    table = _table(path, [(name, _cells(frame[name])) for name in frame], 0, [n for n, _ in lines])
    table.is_typed = False  # many programs write their numbers in quotes
    return table


def read_fasttext(path: Path, text: str) -> Table:
    lines = numbered_lines(text)
    texts = _cells(FASTTEXT_LABEL.sub("", line) for _, line in lines)
    tags = objects(FASTTEXT_LABEL.findall(line) for _, line in lines)
    return _table(path, [("text", texts), ("tags", tags)], 0, [number for number, _ in lines])


def read_frame(frame: Any, with_index: bool) -> Table:
    """A pandas index that is not the default one comes first, as the rows' ids."""
    is_pandas = hasattr(frame, "iloc")
    series = (frame.iloc[:, j] if is_pandas else frame[:, j] for j in range(frame.shape[1]))
    columns = [
        (str(name), own if own.dtype.kind in "biuf" else _cells(column.to_list()))
        for name, column in zip(frame.columns, series, strict=True)
        for own in [np.asarray(column) if "List" not in str(column.dtype) else np.empty(0, object)]
    ]
    if (
        is_pandas
        and with_index
        and (frame.index.name or list(frame.index) != list(range(len(frame))))
    ):
        columns.insert(0, (str(frame.index.name or "index"), objects(map(str, frame.index))))
    return _table(FRAME, columns, len(columns) - frame.shape[1])


def open_parquet(path: Path) -> Any:
    """The pyarrow table, in which text that the file stores once stays stored once."""
    parquet = require("pyarrow.parquet", "files", "Reading a Parquet file")
    with path.open("rb") as file, damage_reported(path, "a Parquet file"):
        sizes = parquet.read_metadata(file)
        groups = list(map(sizes.row_group, range(sizes.num_row_groups)))
        parts = [group.column(j) for group in groups for j in range(sizes.num_columns)]
        check_unpacked_size(path, sum(group.total_byte_size for group in groups))
        check_cells(path, sum(part.num_values for part in parts))
        shared = {part.path_in_schema for part in parts if _is_repetitive(part)}
        return read_arrow(path, metadata=sizes, read_dictionary=list(shared))[0]


def read_arrow(path: Path, **options: Any) -> tuple[Any, bool]:
    """The pyarrow table, and whether its times are exact.

    INT96, in which Spark and Hive store times, holds any year to the nanosecond. pyarrow reads it
    as nanoseconds, which wrap around outside the years 1677 to 2262, or else as microseconds.
    """
    from pyarrow import parquet

    with parquet.ParquetFile(path, **options) as file:
        table = file.read()
        if all(column.physical_type != "INT96" for column in file.schema):
            return table, True
    with parquet.ParquetFile(path, coerce_int96_timestamp_unit="us", **options) as file:
        coarse = file.read()
    is_exact = True
    for j, field in enumerate(coarse.schema):
        if field.type == table[j].type:
            continue
        if coarse[j].cast(table[j].type, safe=False) == table[j]:  # it has no nanoseconds
            table = table.set_column(j, field, coarse[j])
        elif not _fits_nanoseconds(coarse[j], table[j].type):
            table = table.set_column(j, field, coarse[j])
            is_exact = False
    return table, is_exact


def _fits_nanoseconds(column: Any, fine_type: Any) -> bool:
    try:
        column.cast(fine_type)
    except ValueError:
        return False
    return True


def _is_repetitive(part: Any) -> bool:
    """Whether a column chunk is text that takes only a few bytes for each value."""
    return (
        part.physical_type == "BYTE_ARRAY"
        and part.total_compressed_size < 2 * part.num_values + 5000
    )


def read_parquet(path: Path) -> Table:
    table = open_parquet(path)
    with damage_reported(path, "a Parquet file"):
        columns = [
            (n, _from_arrow(c)) for n, c in zip(table.column_names, table.columns, strict=True)
        ]
        n_rows, names = len(table), table.column_names
        stored = (table.schema.pandas_metadata or {}).get("index_columns", [])
        index = [column for column in columns if column[0] in stored]
        for own in (own for own in stored if isinstance(own, dict)):  # pandas stores a range so
            values = np.arange(own["start"], own["start"] + own["step"] * n_rows, own["step"])
            if own["name"] not in (None, *names) or (own["start"], own["step"]) != (
                0,
                1,
            ):
                index.append((own["name"] or "index", values))
        del table
        require("pyarrow", "files", "Parquet").default_memory_pool().release_unused()
        return _table(path, [*index, *(c for c in columns if c[0] not in stored)], len(index))


def _from_arrow(column: Any) -> Column:
    import pyarrow as pa
    import pyarrow.compute as compute

    kind = column.type
    if pa.types.is_dictionary(kind):
        parts = (
            np.append(_cells(part.dictionary.to_pylist()), np.nan)[
                part.indices.cast("int64").fill_null(-1)
            ]
            for part in column.chunks
        )
        return np.concatenate([np.empty(0, object), *parts])
    if pa.types.is_string(kind) or pa.types.is_large_string(kind):
        column = compute.utf8_trim_whitespace(column)
        cells = column.to_numpy()
        cells[compute.equal(column, "").fill_null(True).to_numpy()] = np.nan
        return cells
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        return column.to_numpy()
    if hasattr(kind, "value_type") and not pa.types.is_map(kind) and not column.null_count:
        values, lengths = compute.list_flatten(column), compute.list_value_length(column).unique()
        if (
            len(lengths) == 1
            and len(values)
            and (pa.types.is_integer(kind.value_type) or pa.types.is_floating(kind.value_type))
        ):
            return values.to_numpy().reshape(len(column), -1)
    if pa.types.is_map(kind):
        return _cells(pairs and dict(pairs) for pairs in column.to_pylist())
    return _cells(column.to_pylist())


def _cells(values: Iterable[Any]) -> Column:
    def cell(value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic):
            value = value.tolist()
        if isinstance(value, list | dict | int | float):
            return value
        if isinstance(value, tuple | Set):
            return list(value)
        if isinstance(value, bytes):
            value = value.decode(errors="backslashreplace")
        if isinstance(value, Decimal):
            return float(value)
        return np.nan if is_missing(value) else str(value).strip() or np.nan

    return objects(map(cell, values))


def _table(
    path: Path, columns: Iterable[tuple[str, Column]], n_index: int, lines: Sequence[int] = ()
) -> Table:
    names, cells = [name.strip() for name, _ in columns], [own for _, own in columns]
    numbers = lines or range(1, 1 + max(map(len, cells), default=0))
    return Table(path, names, cells, lambda: numbers, is_typed=True, n_index_columns=n_index)
