"""Why a kernel model scores a label as it does."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fastml._core.arrays import Bools, Floats, Indices, Matrix, like, squared_row_norms, to_dense
from fastml._solvers.kernels import Kernel

# Only a row's largest features are tried.
_MAX_FEATURES = 300


class Explanation(NamedTuple):
    """For one label of one row. Each list is of (position, value), the strongest first.

    `similar_with` and `similar_without` are training rows that have and lack the tag, and their
    similarity from 0 to 1. `features` are columns, and how much each adds to the log odds.
    """

    similar_with: list[tuple[int, float]]
    similar_without: list[tuple[int, float]]
    features: list[tuple[int, float]]


def similarities(kernel: Kernel, X: Matrix, others: Matrix) -> Floats:
    """The kernel between the rows of `X` and of `others`."""
    points = kernel.scaler(like(X, kernel.points)).astype(np.float64)
    norms, points = squared_row_norms(points), points.tocsc() if sparse.issparse(points) else points
    around_X = replace(kernel, points=points, squared_norms=norms)
    return np.vstack([around_X(others[rows]) for rows in around_X.blocks(others.shape[0])]).T


def feature_effects(kernel: Kernel, row: Matrix, weights: Floats) -> tuple[Indices, Floats]:
    """Columns, and how much the score falls when each is blanked: set to 0, or to its mean."""
    values, blanks = to_dense(row)[0].astype(float), kernel.scaler.centre
    sizes = np.abs(to_dense(kernel.scaler(like(row, kernel.points)))[0])
    columns = np.argsort(-sizes)[: min(_MAX_FEATURES, np.count_nonzero(sizes))]
    changes = (blanks - values)[columns], (np.arange(1, len(columns) + 1), columns)
    shape = len(columns) + 1, len(values)
    copies = sparse.csr_array(np.ones((shape[0], 1))) @ sparse.csr_array(values[None])
    near = kernel(sparse.csr_array(copies + sparse.csr_array(changes, shape)))
    # A training row must not explain itself.
    scores = near @ np.where(near[0] < 1 - 1e-9, weights, 0)
    return columns, scores[0] - scores[1:]


def strongest(positions: Indices, values: Floats, wanted: Bools, n: int) -> list[tuple[int, float]]:
    order = np.flatnonzero(wanted)[np.argsort(-np.abs(values[wanted]), kind="stable")[:n]]
    return list(zip(positions[order].tolist(), values[order].tolist(), strict=True))
