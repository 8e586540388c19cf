"""Turns a table's feature columns into X."""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastml._core.arrays import Floats
from fastml.datasets._binary_values import decode_binary
from fastml.datasets._errors import quote
from fastml.datasets._options import ReadOptions
from fastml.datasets._table import numbers
from fastml.datasets._table.cells import Table
from fastml.datasets._table.escaping import unescape


def decode_features(table: Table, columns: list[int], options: ReadOptions) -> NDArray[Any]:
    """Floats, or objects if any column is text. A missing value is NaN in either."""
    text_columns = set(options.text_columns or ())
    numeric = [j for j in columns if table.names[j] not in text_columns]
    decimal = options.decimal or _find_decimal(table, numeric)
    # Whoever names the features and the text columns has said that the others are numbers.
    is_typed = options.feature_names is not None and options.text_columns is not None
    decoded = {j: _decode_numbers(table, j, decimal, is_typed) for j in numeric}
    is_numeric = all(decoded.get(j) is not None for j in columns)
    X = np.empty((len(table.lines), len(columns)), np.float64 if is_numeric else object)
    for position, j in enumerate(columns):
        values = decoded.get(j)
        X[:, position] = values if values is not None else _decode_text(table, j)
    return X


def _find_decimal(table: Table, columns: list[int]) -> str:
    if table.delimiter is None:
        return "."
    columns = [
        j for j in columns if any(map(numbers.is_value, filter(None, table.columns[j][:50])))
    ]
    votes = Counter(filter(None, (numbers.decimal_shown(table.columns[j]) for j in columns)))
    if votes:
        return votes.most_common(1)[0][0]
    for j in columns:
        for row, cell in enumerate(table.columns[j]):
            is_doubtful = "," in cell or ("." in cell and table.delimiter == ";")
            if is_doubtful and numbers.is_ambiguous(cell):
                problem = (
                    f"{quote(cell)} could have a decimal mark or a thousands separator, and no "
                    "other number shows which. Pass decimal='.' or decimal=','."
                )
                raise table.error(row, j, problem)
    return "."


def _decode_numbers(table: Table, j: int, decimal: str, must_be_numbers: bool) -> Floats | None:
    """The column's numbers, or None if it is text. A few words among numbers are a mistake."""
    cells = table.columns[j]
    if (plain := numbers.parse_plain(cells, decimal)) is not None:
        return plain
    values = {cell: numbers.parse_number(unescape(cell), decimal) for cell in dict.fromkeys(cells)}
    given = [cell for cell in values if cell.lower() not in numbers.MISSING]
    if (states := decode_binary(given)) is not None:
        values.update(zip(given, states, strict=True))
    words = {cell for cell, value in values.items() if value is None}
    if not words:
        return np.array([values[cell] for cell in cells], np.float64)
    n_given = sum(cell.lower() not in numbers.MISSING for cell in cells)
    n_words = sum(cell in words for cell in cells)
    is_misspelt = all(
        any(numbers.parse_number(w, mark) is not None for mark in ".,") for w in words
    )
    if n_words > n_given / 2 and not (must_be_numbers or is_misspelt):
        return None
    row = next(row for row, cell in enumerate(cells) if cell in words)
    problem = (
        f"{quote(cells[row])} is not a number with the decimal mark {decimal!r}, in a column of "
        "numbers. Correct it, leave it empty if it is missing, or name the column in text_columns=."
    )
    raise table.error(row, j, problem)


def _decode_text(table: Table, j: int) -> NDArray[np.object_]:
    return np.array([unescape(cell) or np.nan for cell in table.columns[j]], dtype=object)
