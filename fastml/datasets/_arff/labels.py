"""Turns the codes of label columns into Y."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fastml._core.arrays import Floats, Matrix, to_dense
from fastml._memory import require_memory
from fastml.datasets._arff.header import Attribute
from fastml.datasets._binary_values import SPELLINGS, decode_binary
from fastml.datasets._dataset import Labels
from fastml.datasets._errors import file_error, quote_some


def check_label_declaration(path: Path, attribute: Attribute, *, is_counted: bool) -> None:
    """Refuse a column that cannot be a label, or that a wrong count has probably taken in."""
    if is_counted and not attribute.values:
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
    require_memory(
        13 * codes.shape[0] * codes.shape[1],
        f"Reading the labels of {path} as a dense matrix",
        "Split the file, or keep fewer labels.",
    )
    codes = to_dense(codes)
    missing = np.isnan(codes)
    if missing.all():
        return None
    if missing.any():
        row, column = divmod(int(missing.argmax()), len(attributes))
        problem = (
            "this label is missing, but others in the file are given. Fill it in, or move the "
            "unlabelled rows to a file in which every label is ?."
        )
        raise file_error(path, problem, line=line_numbers[row], column=attributes[column].name)
    Y = np.empty(codes.shape, dtype=np.int32)
    for j, attribute in enumerate(attributes):
        if attribute.values:
            Y[:, j] = np.array(decode_binary(attribute.values))[codes[:, j].astype(np.intp)]
        else:
            Y[:, j] = _decode_numeric(path, codes[:, j], attribute.name, line_numbers)
    return Y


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
