"""Gaussian kernel matrices."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg.blas import dgemm, dsyrk

from fastml import _core
from fastml._core.arrays import Floats, Matrix, column_means, like, squared_row_norms
from fastml._memory import row_blocks

# Rows of the kernel matrix that are transformed together, while they are in cache.
_STRIP = 32


@dataclass
class GaussianKernel:
    """exp(-d^2 / (2 sigma^2)) between any rows and a fixed set of points."""

    centre: Floats
    points: Matrix
    squared_norms: Floats
    sigma: float

    def expand(self, X: Matrix, coefficients: Floats) -> Floats:
        """kernel(X, points) @ coefficients, without holding the whole kernel matrix."""
        out = np.empty((X.shape[0], coefficients.shape[1]))
        for rows in row_blocks(len(out), 8 * max(self.points.shape)):
            queries = _shift(like(X[rows], self.points), self.centre)
            block = _products(queries, self.points)
            block -= squared_row_norms(queries)[:, None] / 2
            block -= self.squared_norms / 2
            np.minimum(block, 0, out=block)
            block /= self.sigma**2
            out[rows] = matmul(np.exp(block, out=block), coefficients)
        return out


def fit_gaussian_kernel(X: Matrix, sigma: float | None) -> tuple[GaussianKernel, Floats]:
    """Return the kernel on the rows of `X`, and their kernel matrix in the lower triangle.

    Without `sigma`, the width is the mean distance between two rows.
    """
    n_rows = X.shape[0]
    centre = _centre(X)
    points = _shift(X, centre)
    norms = squared_row_norms(points)
    if sparse.issparse(points):
        points, gram = points.tocsc(), np.empty((n_rows, n_rows))
        for rows in row_blocks(n_rows, 8 * n_rows):
            gram[rows] = -2 * _products(_shift(X[rows], centre), points)
    else:
        gram = dsyrk(-2.0, points.T, trans=1).T
    strips = [(start, min(start + _STRIP, n_rows)) for start in range(0, n_rows, _STRIP)]
    total = 0.0
    for start, stop in strips:
        strip = gram[start:stop, :stop]
        strip += norms[start:stop, None]
        strip += norms[:stop]
        np.maximum(strip, 0, out=strip)
        strip[:, start:] = np.tril(strip[:, start:], -1)
        if sigma is None:
            total += np.sqrt(strip).sum()
    if sigma is None:
        sigma = 2 * total / max(1, n_rows * (n_rows - 1)) or 1.0
    for start, stop in strips:
        strip = gram[start:stop, :stop]
        strip *= -0.5 / sigma**2
        np.exp(strip, out=strip)
    return GaussianKernel(centre, points, norms, float(sigma)), gram


def matmul(left: Floats, right: Floats) -> Floats:
    """left @ right on SciPy's BLAS, which LAPACK uses: NumPy's threads would spin against it."""
    if right.flags.f_contiguous:
        return dgemm(1.0, right, left.T, trans_a=1).T
    return dgemm(1.0, right.T, left.T).T


def _products(queries: Matrix, points: Matrix) -> Floats:
    if sparse.issparse(points):
        return _core.sparse_products(queries, points)
    return matmul(queries, points.T)


def _centre(X: Matrix) -> Floats:
    """An origin near the rows, so that distances taken from inner products do not cancel."""
    means = column_means(X)
    if sparse.issparse(X):
        # A column that is mostly zeros is near the origin already, and must stay sparse.
        means[np.bincount(X.indices, minlength=X.shape[1]) <= X.shape[0] / 2] = 0
    return means


def _shift(X: Matrix, centre: Floats) -> Matrix:
    if not sparse.issparse(X):
        return X - centre
    if not centre.any():
        return X
    return X - sparse.csr_array(np.ones((X.shape[0], 1))) @ sparse.csr_array(centre[None])
