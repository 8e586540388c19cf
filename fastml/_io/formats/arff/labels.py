"""Turns the codes of label columns into Y."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy import sparse

from fastml._core.arrays import Floats, Matrix
from fastml._io.binary_values import SPELLINGS, decode_binary
from fastml._io.dataset import Labels
from fastml._io.errors import file_error, quote_some
from fastml._io.formats.arff.header import Attribute


def check_label_declaration(path: Path, attribute: Attribute, *, is_counted: bool) -> None:
    """Refuse a column that cannot be a label, or that a wrong count has probably taken in."""
    if attribute.texts or (is_counted and not attribute.values):
        problem = (
            "the label count takes in this numeric column. Correct the count (n is the first "
            "n columns, -n the last n), or pass the names of the labels as labels=[...]."
        )
    elif decode_binary(attribute.values) is None:
        problem = (
            f"a label must be binary ({SPELLINGS}), but this one takes the values "
            f"{quote_some(attribute.values)}. Multi-valued targets are not multi-label: give "
            "each value its own 0/1 column, or choose other columns with labels=."
        )
    else:
        return
    raise file_error(path, problem, line=attribute.line, column=attribute.name)


def decode_labels(
    path: Path, codes: Matrix, attributes: list[Attribute], line_numbers: Sequence[int]
) -> Labels | None:
    """Return the labels whose columns are `codes`, or None if not one of them is known."""
    cells = sparse.coo_array(codes)
    missing = np.flatnonzero(np.isnan(cells.data))
    if len(missing) == codes.shape[0] * codes.shape[1]:
        return None
    if len(missing):
        row, column = min(zip(cells.row[missing], cells.col[missing], strict=True))
        problem = "this label is missing, but others of its row are given. Fill it in."
        raise file_error(path, problem, line=line_numbers[row], column=attributes[column].name)
    columns = cells.tocsc()
    rows = []
    for j, attribute in enumerate(attributes):
        entries = slice(columns.indptr[j], columns.indptr[j + 1])
        column = np.zeros(codes.shape[0])
        column[columns.indices[entries]] = columns.data[entries]
        if attribute.values:
            states = np.array(decode_binary(attribute.values))[column.astype(np.intp)]
        else:
            states = _decode_numeric(path, column, attribute.name, line_numbers)
        rows.append(np.flatnonzero(states))
    starts = np.cumsum([0, *map(len, rows)])
    ones = np.ones(starts[-1], bool)
    return sparse.csc_array((ones, np.concatenate(rows), starts), codes.shape).tocsr()


def _decode_numeric(path: Path, numbers: Floats, name: str, line_numbers: Sequence[int]) -> Labels:
    seen: list[str] = []
    for row in np.sort(np.unique(numbers, return_index=True)[1]):
        seen.append(str(numbers[row]))
        if decode_binary(seen) is None:
            problem = (
                f"a label must be binary ({SPELLINGS}), but up to here it holds "
                f"{quote_some(seen)}. Correct the value, or choose other columns with labels=."
            )
            raise file_error(path, problem, line=line_numbers[row], column=name)
    return (numbers == 1).astype(np.int32)
