"""Linear models, and centred features that stay sparse."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve

from fastml._core.arrays import (
    MAX_SPARSE_DENSITY,
    Floats,
    Matrix,
    column_means,
    compress_if_sparse,
    squared_row_norms,
    to_dense,
)
from fastml._memory import require_memory, row_blocks
from fastml._progress import track
from fastml._solvers.scaling import fit_scaler


@dataclass
class Linear:
    """X @ weights + intercept"""

    weights: Floats
    intercept: Floats

    def __call__(self, X: Matrix) -> Floats:
        return X @ self.weights + self.intercept


class Centred:
    """(X - mean) * scale. Full columns are centred in fact, and sparse ones in each product.

    With `mean_square`, the scale gives the rows that mean squared length, whatever X's unit.
    """

    def __init__(self, X: Matrix, mean_square: float | None = None) -> None:
        X = compress_if_sparse(X, MAX_SPARSE_DENSITY)
        self.mean, self.shape = column_means(X), X.shape
        self.rows = fit_scaler(X, "none")(X).astype(np.float64, copy=False)
        self.offset = column_means(self.rows)
        self.mean_square = float(squared_row_norms(self.rows).mean() - self.offset @ self.offset)
        self.is_constant = self.mean_square <= 1e-28 * float(self.mean @ self.mean)
        self.scale = 1.0
        if mean_square is not None and not self.is_constant:
            self.scale = float(np.sqrt(mean_square / self.mean_square))
            self.rows, self.offset = self.rows * self.scale, self.offset * self.scale
            self.mean_square = mean_square

    def dot(self, weights: Floats) -> Floats:
        return self.rows @ weights - self.offset @ weights

    def transposed_dot(self, values: Floats) -> Floats:
        return self.rows.T @ values - np.multiply.outer(self.offset, values.sum(axis=0))

    def model(self, weights: Floats, intercept: Floats) -> Linear:
        """The model on the original features that is `dot(weights) + intercept` on these."""
        weights = self.scale * weights
        return Linear(weights, intercept - self.mean @ weights)

    def ridge_solver(self, penalty: float) -> Callable[[Floats], Floats]:
        """A function that applies (X'X + penalty I)^-1, factored on the smaller side of X."""
        is_tall, size = self.shape[0] >= self.shape[1], min(self.shape)
        require_memory(
            16 * size**2,
            f"A dense {size:,} x {size:,} system",
            "Select fewer features, or use PLS.",
        )
        left, gram = self.rows.T if is_tall else self.rows, np.empty((size, size))
        left = left.tocsr() if sparse.issparse(left) else left
        for block in track(row_blocks(size, 8 * size), "inner products"):
            gram[block] = to_dense(left[block] @ left.T)
        if is_tall:
            gram -= self.shape[0] * np.outer(self.offset, self.offset)
        else:
            gram -= gram.mean(axis=0)
            gram -= gram.mean(axis=1, keepdims=True)
        gram.flat[:: size + 1] += penalty
        factor = cho_factor(gram.T, overwrite_a=True)

        def solve(values: Floats) -> Floats:
            if is_tall:
                return cho_solve(factor, values)
            return (values - self.transposed_dot(cho_solve(factor, self.dot(values)))) / penalty

        return solve


def require_weights(n_features: int, n_labels: int, n_copies: int) -> None:
    """Refuse a linear model whose solver cannot hold `n_copies` of its weights."""
    require_memory(
        8 * n_copies * n_features * n_labels,
        f"A linear model of {n_features:,} features and {n_labels:,} labels",
        "Select fewer features, or drop the rarest labels.",
    )


def soft_threshold(values: Floats, cut: float) -> Floats:
    return values - np.clip(values, -cut, cut)
