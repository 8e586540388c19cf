"""Turns the codes of feature columns into X."""

from itertools import groupby
from pathlib import Path

import numpy as np
from scipy import sparse

from fastml._checks.validation import canonical_csr
from fastml._core.arrays import Floats, Matrix, to_dense
from fastml._io.binary_values import decode_binary
from fastml._io.formats.arff.header import Attribute
from fastml._io.limits import check_cells
from fastml._runtime.memory import require_memory

# A ? is stored in each of a nominal column's values: as a float and an index, and then copied.
_BYTES_PER_SPARSE_CELL = 24
# A float64, and then a Python float with its pointer.
_BYTES_PER_OBJECT_CELL = 40


def decode_features(
    path: Path, codes: Matrix, attributes: list[Attribute], columns: list[int]
) -> tuple[Matrix, list[str]]:
    """Return the features in `columns`, sparse if `codes` is, and their names."""
    states = {values: decode_binary(values) for values in {attributes[j].values for j in columns}}
    blocks: list[Matrix] = []
    names: list[str] = []

    def is_ready(j: int) -> bool:
        """The codes of a numeric column, or of one declared off then on, are its values."""
        return states[attributes[j].values] in ([], [0, 1])

    for are_ready, run in groupby(columns, is_ready):
        if are_ready:
            ready = list(run)
            blocks.append(codes[:, ready])
            names += [attributes[j].name for j in ready]
            continue
        for j in run:
            column = to_dense(codes[:, [j]]).ravel()
            n_unknown_cells = np.isnan(column).sum() * len(attributes[j].values)
            check_cells(path, _BYTES_PER_SPARSE_CELL * n_unknown_cells)
            block, block_names = _decode_nominal(column, attributes[j])
            blocks.append(block)
            names += block_names

    if sparse.issparse(codes):
        return canonical_csr(sparse.hstack(blocks, format="csc"), "X"), names
    require_memory(
        16 * len(codes) * len(names),
        f"Reading {path} as {len(names):,} dense features",
        "Remove nominal columns that have very many values, such as identifiers.",
    )
    X = np.empty((len(codes), len(names)))
    return np.concatenate([to_dense(block) for block in blocks], axis=1, out=X), names


def with_text(X: Matrix, names: list[str], attributes: list[Attribute]) -> Matrix:
    """With its text in the place of each string column's codes."""
    texts = {a.name: [text or np.nan for text in a.texts] for a in attributes if a.texts}
    if texts:
        require_memory(
            _BYTES_PER_OBJECT_CELL * X.shape[0] * X.shape[1],
            "Text beside these numbers",
            "Drop some.",
        )
        X = to_dense(X).astype(object)
    for j, name in enumerate(names):
        if name in texts:
            X[:, j] = np.array(texts[name], object)[X[:, j].astype(np.intp)]
    return X


def _decode_nominal(codes: Floats, attribute: Attribute) -> tuple[sparse.csc_array, list[str]]:
    """One 0/1 column if the values are binary, otherwise a column per value."""
    values = attribute.values
    if (states := decode_binary(values)) is not None:
        names = [attribute.name]
        indicators = sparse.csr_array(np.array(states, dtype=np.float64)[:, None])
    else:
        # Sorted, so that files which declare the values in other orders get the same columns.
        order = sorted(range(len(values)), key=lambda code: _natural_order(values[code]))
        names = [f"{attribute.name}={values[code]}" for code in order]
        indicators = sparse.eye_array(len(values), format="csr")[np.argsort(order)]
    unknown = sparse.csr_array(np.full((1, len(names)), np.nan))
    table = sparse.vstack([indicators, unknown], format="csr")
    return table[np.nan_to_num(codes, nan=len(values)).astype(np.intp)].tocsc(), names


def _natural_order(value: str) -> tuple[bool, int, str]:
    """Whole numbers by size, then words."""
    return (False, len(value), value) if value.isdecimal() else (True, 0, value)
