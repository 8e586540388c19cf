"""Turns a table's feature columns into X. Only those that the library left as text need care."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fastml._core.arrays import Floats
from fastml._memory import row_blocks
from fastml.datasets._binary_values import decode_binary
from fastml.datasets._errors import quote
from fastml.datasets._options import ReadOptions
from fastml.datasets._schema import Schema
from fastml.datasets._table import numbers
from fastml.datasets._table.dates import decode_dates
from fastml.datasets._table.table import Column, Table, as_text, distinct, objects

# If a column starts with this many values, and nearly all are words, the rest need no look.
_SAMPLE = 200


def decode_features(
    table: Table, columns: list[int], options: ReadOptions, schema: Schema
) -> NDArray[Any]:
    """Floats, or objects if any column is text, with NaN for what is missing. Fills `schema`."""
    heads = (table.columns[j][:50].tolist() for j in columns if table.columns[j].ndim == 1)
    usual = numbers.commonest_decimal(map(as_text, h) if table.delimiter else h for h in heads)
    # Whoever names the features and the text columns has said that the others are numbers.
    is_declared = options.feature_names is not None and options.text_columns is not None
    blocks = []
    for j in columns:
        name, values, style = table.names[j], None, None
        if name not in (options.text_columns or ()):
            is_date = options.schema is not None and name in options.schema.date_columns
            if (is_date or not is_declared) and (dates := decode_dates(table, j, options)):
                values, style = dates
                schema.date_columns.append(name)
            elif (values := _decode_vectors(table.columns[j])) is None:
                values, style = _decode_numbers(table, j, usual, is_declared, options)
        if values is None:
            values, style = _decode_text(table.columns[j]), None
            schema.text_columns.append(name)
        elif values.dtype.kind == "f" and np.isinf(values).any():
            problem = "this number is infinite. Correct it, or leave it empty if it is missing."
            raise table.error(int(np.isinf(values).nonzero()[0][0]), j, problem)
        schema.features += (
            [f"{name}[{k}]" for k in range(values.shape[1])] if values.ndim > 1 else [name]
        )
        schema.formats |= {name: style} if style else {}
        blocks.append(values.reshape(len(values), -1))
    has_text = any(block.dtype == object for block in blocks)
    X = np.empty((len(table.columns[0]), len(schema.features)), object if has_text else float)
    for rows in row_blocks(len(X), 128 * X.shape[1]) if blocks else ():  # each stays in cache
        parts = [
            b[rows].astype(float) if has_text and b.dtype != object else b[rows] for b in blocks
        ]
        np.concatenate(parts, axis=1, out=X[rows])
    return X


def _decode_vectors(column: Column) -> Column | None:
    """Lists of floats, or of one length of whole numbers, such as embeddings."""
    if column.dtype != object:
        return column if column.ndim == 2 else None
    first = next((cell for cell in column[:1000] if isinstance(cell, list) and cell), [None])
    if not isinstance(first[0], int | float):
        return None
    rows = [cell if isinstance(cell, list) else [] for cell in column]
    if not isinstance(first[0], float) and {len(row) for row in rows} - {0, len(first)}:
        return None
    return pd.DataFrame(rows).apply(pd.to_numeric).to_numpy(float)


def _decode_numbers(
    table: Table, j: int, usual: str | None, is_declared: bool, options: ReadOptions
) -> tuple[Floats | None, str | None]:
    """The numbers and their decimal mark, or None if it is text. A few words are a mistake."""
    column = table.columns[j]
    if column.dtype != object:
        is_fractional = (
            column.dtype.kind == "f" and table.delimiter and np.nansum(column[:1000] % 1) > 0
        )
        return column, table.decimal if is_fractional else None
    head = [as_text(cell) for cell in column[: 5 * _SAMPLE] if cell == cell]
    n_values = sum(numbers.is_value(cell) or decode_binary([cell]) is not None for cell in head)
    is_text = len(head) >= _SAMPLE and n_values < len(head) / 10
    if not is_declared and (
        is_text or (table.is_typed and pd.api.types.infer_dtype(column) == "string")
    ):
        return None, None
    cells, codes = distinct(column)
    cells = [cell if isinstance(cell, str | int | float) else as_text(cell) for cell in cells]
    mark = numbers.choose_decimal(table.names[j], cells, table.delimiter, usual, options)
    values = [numbers.parse_number(c, mark or ".") if isinstance(c, str) else c for c in cells]
    given = [code for code, value in enumerate(values) if value == value]
    words = [code for code, value in enumerate(values) if value is None]
    if words and (states := decode_binary([str(cells[code]) for code in given])):
        return pd.Series(states, given, float).reindex(codes).to_numpy(), None
    is_misspelt = all(numbers.is_number(cells[code]) for code in words)
    counts = np.bincount(codes)
    if counts[words].sum() > counts[given].sum() / 2 and not (is_declared or is_misspelt):
        return None, None
    doubtful = [c for c in given if not mark and numbers.is_ambiguous(as_text(cells[c]))]
    doubtful = [code for code in doubtful if isinstance(cells[code], str)]
    if doubtful or words:
        code = (doubtful or words)[0]
        problem = (
            "could have a decimal mark or a thousands separator, and no other number shows which. "
            "Pass decimal='.' or decimal=','."
            if doubtful
            else f"is not a number with the decimal mark {mark or '.'!r}, in a column of numbers. "
            "Correct it, leave it empty if it is missing, or name the column in text_columns=."
        )
        raise table.error(int((codes == code).argmax()), j, f"{quote(cells[code])} {problem}")
    is_marked = any(isinstance(cell, str) and ("." in cell or "," in cell) for cell in cells)
    return np.array(values, float)[codes], mark if is_marked else None


def _decode_text(column: Column) -> Column:
    if column.ndim == 1 and pd.api.types.infer_dtype(column) == "string":
        return column
    return objects(as_text(cell) or np.nan for cell in column.tolist())
