"""Linear models, and centred features that stay sparse."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve, eigh

from fastml._checks import fields as f
from fastml._core.arrays import (
    MAX_SPARSE_DENSITY,
    Floats,
    Matrix,
    column_means,
    compress_if_sparse,
    scale_rows,
    squared_row_norms,
    to_dense,
)
from fastml._runtime.memory import require_memory, row_blocks
from fastml._runtime.progress import track
from fastml._solvers.scaling import Scaler, fit_scaler


@dataclass
class Linear:
    """X @ weights + intercept"""

    weights: Floats
    intercept: Floats

    def __call__(self, X: Matrix) -> Floats:
        return X @ self.weights + self.intercept


def linear_field(n_inputs: f.Axis, n_outputs: f.Axis) -> f.Check:
    return f.record(Linear, weights=f.floats(n_inputs, n_outputs), intercept=f.floats(n_outputs))


class Centred:
    """(X - mean) * scale. Full columns are centred in fact, and sparse ones in each product.

    With `mean_square`, the scale gives the rows that mean squared length, whatever X's unit.
    Every sum over the rows counts each `row_weights` times, and `n_rows` is their total.
    """

    def __init__(
        self, X: Matrix, mean_square: float | None = None, row_weights: Floats | None = None
    ) -> None:
        X = compress_if_sparse(X, MAX_SPARSE_DENSITY)
        self.row_weights = row_weights
        self.n_rows = X.shape[0] if row_weights is None else float(row_weights.sum())
        self.mean = column_means(X, row_weights)
        self.shape = X.shape
        self.rows = fit_scaler(X, "none")(X).astype(np.float64, copy=False)
        self.offset = column_means(self.rows, row_weights)
        squares = self.average(squared_row_norms(self.rows))
        self.mean_square = float(squares - self.offset @ self.offset)
        self.is_constant = self.mean_square <= 1e-28 * float(self.mean @ self.mean)
        self.scale = 1.0
        if mean_square is not None and not self.is_constant:
            self.scale = float(np.sqrt(mean_square / self.mean_square))
            self.rows = self.rows * self.scale
            self.offset = self.offset * self.scale
            self.mean_square = mean_square

    def weigh(self, values: Floats, power: float = 1) -> Floats:
        """Each row of `values` times a power of its weight."""
        return values if self.row_weights is None else (values.T * self.row_weights**power).T

    def average(self, values: Floats) -> Floats:
        return self.weigh(values).sum(axis=0) / self.n_rows

    def norm(self, values: Floats) -> float:
        return float(np.linalg.norm(self.weigh(values, 0.5)))

    def dot(self, weights: Floats) -> Floats:
        return self.rows @ weights - self.offset @ weights

    def transposed_dot(self, values: Floats) -> Floats:
        values = self.weigh(values)
        return self.rows.T @ values - np.multiply.outer(self.offset, values.sum(axis=0))

    def model(self, weights: Floats, intercept: Floats) -> Linear:
        """The model on the original features that is `dot(weights) + intercept` on these."""
        weights = self.scale * weights
        return Linear(weights, intercept - self.mean @ weights)

    def gram(self) -> Floats:
        """The weighted inner products of the columns, or of the rows if those are fewer."""
        is_tall = self.shape[0] >= self.shape[1]
        size = min(self.shape)
        require_memory(
            24 * size**2,
            f"A dense {size:,} x {size:,} system",
            "Select fewer features, or use PLS.",
        )
        roots = self.weigh(np.ones(self.shape[0]), 0.5)
        rows = self.rows if self.row_weights is None else scale_rows(self.rows, roots)
        left = rows.T if is_tall else rows
        gram = np.empty((size, size))
        if sparse.issparse(left):
            left = left.tocsr()
        for block in track(row_blocks(size, 8 * size), "inner products"):
            gram[block] = to_dense(left[block] @ left.T)
        if is_tall:
            gram -= self.n_rows * np.outer(self.offset, self.offset)
        else:
            gram -= np.outer(roots, roots @ gram / self.n_rows)
            gram -= np.outer(gram @ roots / self.n_rows, roots)
        return gram

    def ridge_path(self) -> Callable[[Floats, Floats | float], Floats]:
        """A function from targets and any penalties to ridge weights, by one decomposition."""
        values, vectors = eigh(self.gram().T, overwrite_a=True, check_finite=False, driver="evd")
        is_kept = values > 1e-12 * values[-1]
        values = values[is_kept, None]
        vectors = vectors[:, is_kept]

        def solve(targets: Floats, penalties: Floats | float) -> Floats:
            if self.shape[0] >= self.shape[1]:
                return vectors @ (vectors.T @ self.transposed_dot(targets) / (values + penalties))
            dual = vectors @ (vectors.T @ self.weigh(targets, 0.5) / (values + penalties))
            return self.transposed_dot(self.weigh(dual, -0.5))

        return solve

    def ridge_solver(self, penalty: float) -> Callable[[Floats], Floats]:
        """A function that applies (X'X + penalty I)^-1, factored on the smaller side of X."""
        gram = self.gram()
        is_tall = self.shape[0] >= self.shape[1]
        gram.flat[:: len(gram) + 1] += penalty
        factor = cho_factor(gram.T, overwrite_a=True)

        def solve(values: Floats) -> Floats:
            if is_tall:
                return cho_solve(factor, values, check_finite=False)
            dual = cho_solve(factor, self.weigh(self.dot(values), 0.5), check_finite=False)
            return (values - self.transposed_dot(self.weigh(dual, -0.5))) / penalty

        return solve


class RangeScaled(Centred):
    """`Centred`, after each column is scaled to span `span`, as MATLAB's mapminmax does."""

    def __init__(self, X: Matrix, span: float, row_weights: Floats | None = None) -> None:
        X = compress_if_sparse(X, MAX_SPARSE_DENSITY)
        low = to_dense(X.min(axis=0)).ravel().astype(float)
        high = to_dense(X.max(axis=0)).ravel().astype(float)
        varies = high - low > 1e-13 * np.abs(high)
        self.factors = np.divide(span, high - low, out=np.zeros(len(low)), where=varies)
        scaler = Scaler(np.zeros(len(low)), self.factors, unit_rows=False)
        super().__init__(scaler(X), None, row_weights)
        #: The middle of each column's range, less its mean.
        self.middle = (low + high) / 2 * self.factors - self.mean

    def model(self, weights: Floats, intercept: Floats) -> Linear:
        scaled = super().model(weights, intercept)
        return Linear(self.factors[:, None] * scaled.weights, scaled.intercept)


def require_weights(n_features: int, n_labels: int, n_copies: int) -> None:
    """Refuse a linear model whose solver cannot hold `n_copies` of its weights."""
    require_memory(
        8 * n_copies * n_features * n_labels,
        f"A linear model of {n_features:,} features and {n_labels:,} labels",
        "Select fewer features, or drop the rarest labels.",
    )


def soft_threshold(values: Floats, cut: float) -> Floats:
    return values - np.clip(values, -cut, cut)
