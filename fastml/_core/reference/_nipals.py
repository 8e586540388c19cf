"""Soft-thresholded NIPALS."""

import numpy as np
from numpy.linalg import norm

from fastml._core.arrays import Floats, Matrix

__all__ = ["DeflatedRows", "nipals_component"]


class DeflatedRows:
    """The matrix (X - mean)(I - basis' basis), which is never formed.

    Its product with a unit vector counts as zero when it is no longer than `noise`.
    """

    def __init__(self, X: Matrix, mean: Floats, noise: float) -> None:
        self.X = X.astype(np.float64, copy=False)
        self.mean = mean
        self.noise = noise
        self.basis = np.empty((0, X.shape[1]))

    def dot(self, vector: Floats) -> Floats:
        projected = self._project(vector)
        return self.X @ projected - self.mean @ projected

    def transposed_dot(self, weights: Floats) -> Floats:
        return self._project(self.X.T @ weights - weights.sum() * self.mean)

    def deflate(self, direction: Floats) -> None:
        """Remove `direction` from every row."""
        direction = self._project(direction)
        self.basis = np.vstack([self.basis, direction / norm(direction)])

    def _project(self, vector: Floats) -> Floats:
        return vector - self.basis.T @ (self.basis @ vector)


def nipals_component(
    A: DeflatedRows,
    B: DeflatedRows,
    start: Floats,
    lambda_w: float,
    lambda_c: float,
    tol: float,
    max_iter: int,
) -> tuple[Floats, Floats, Floats, int, bool] | None:
    """Return (w, t, s, iterations, converged), or None if nothing is left along `start`."""
    s = start
    for n_iter in range(1, max_iter + 1):  # noqa: B007
        u = A.dot(s)
        if norm(u) <= A.noise * norm(s):
            return None
        w = soft_unit(u, lambda_w)
        t = A.transposed_dot(w)
        v = B.dot(t)
        if norm(v) <= B.noise * norm(t):
            return None
        s_old, s = s, B.transposed_dot(soft_unit(v, lambda_c))
        converged = bool(norm(s - s_old) <= tol * norm(s))
        if converged:
            break
    return w, t, s, n_iter, converged


def soft_unit(values: Floats, penalty: float) -> Floats:
    """Shrink by `penalty` times the root mean square, keep at least one entry, and normalise."""
    cut = penalty * norm(values) / np.sqrt(len(values))
    shrunk = values - np.clip(values, -cut, cut)
    if not shrunk.any():
        largest = np.abs(values).argmax()
        shrunk[largest] = values[largest]
    return shrunk / norm(shrunk)
