"""Feature scalings that keep sparse rows sparse."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import sparse

from fastml._checks import fields as f
from fastml._core.arrays import (
    Floats,
    Matrix,
    column_means,
    nonzeros_by_column,
    scale_rows,
    squared_row_norms,
)

Scaling = Literal["none", "standard", "tfidf"]


@dataclass
class Scaler:
    """Subtracts `centre`, multiplies the columns by `weights`, and may give rows unit length."""

    centre: Floats
    weights: Floats | None
    unit_rows: bool

    def __call__(self, X: Matrix) -> Matrix:
        X = _shift(X, self.centre)
        if self.weights is not None:
            X = _rescale(X, self.weights[None])
        if self.unit_rows:
            lengths = np.sqrt(squared_row_norms(X))
            X = _rescale(X, 1 / np.where(lengths > 0, lengths, 1)[:, None])
        return X


def scaler_field(width: str) -> f.Check:
    weights = f.nullable(f.floats(width, low=0))
    return f.record(Scaler, centre=f.floats(width), weights=weights, unit_rows=f.boolean)


def fit_scaler(X: Matrix, scaling: Scaling, row_weights: Floats | None = None) -> Scaler:
    """Each scaling leaves rows near the origin, so that their inner products do not cancel."""
    n_rows = X.shape[0] if row_weights is None else row_weights.sum()
    counts = nonzeros_by_column(X, row_weights)
    if scaling == "tfidf":
        idf = 1 + np.log((1 + n_rows) / (1 + counts))
        return Scaler(np.zeros(len(counts)), idf, unit_rows=True)
    # A column that is mostly zeros is near the origin already, and must stay sparse.
    is_full = counts > n_rows / 2
    centre = np.where(is_full, column_means(X, row_weights), 0)
    if scaling == "none":
        return Scaler(centre, None, unit_rows=False)
    # Scale sparse columns by the RMS of their non-zeros: the standard deviation inflates rare ones.
    shifted = _shift(X, centre)
    if row_weights is not None:
        shifted = scale_rows(_by_rows(shifted), np.sqrt(row_weights))
    squares = squared_row_norms(_by_rows(shifted.T))
    spread = np.sqrt(squares / np.where(is_full | (counts == 0), n_rows, counts))
    varies = spread > 1e-13 * np.abs(centre)
    factors = np.divide(1, spread, out=np.zeros(len(spread)), where=varies)
    return Scaler(centre, factors, unit_rows=False)


def _shift(X: Matrix, centre: Floats) -> Matrix:
    if not sparse.issparse(X):
        return X - centre
    if not centre.any():
        return X
    return X - sparse.csr_array(np.ones((X.shape[0], 1))) @ sparse.csr_array(centre[None])


def _rescale(X: Matrix, factors: Floats) -> Matrix:
    return _by_rows(X * factors)


def _by_rows(X: Matrix) -> Matrix:
    return X.tocsr() if sparse.issparse(X) else X
