"""The steps of iteratively reweighted least squares for the epsilon-insensitive loss."""

import numpy as np
from scipy.linalg import cho_solve

from fastml._core.arrays import Floats
from fastml._core.jit import kernel, subroutine

# LAPACK repacks the factor for every solve, which only pays with many right-hand sides.
_MAX_DIRECT_COLUMNS = 8
_PANEL = 4


@kernel
def tube_weights(residuals: Floats, epsilon: float) -> Floats:
    weights = np.empty(len(residuals))
    for row in range(len(residuals)):
        length = np.sqrt(_row_dot(residuals, residuals, row))
        weights[row] = 1 - epsilon / length if length > epsilon else 0.0
    return weights


@kernel
def tube_objective(residuals: Floats, weights: Floats, epsilon: float) -> float:
    total = 0.0
    for row in range(len(residuals)):
        total += (
            weights[row] * max(0.0, np.sqrt(_row_dot(residuals, residuals, row)) - epsilon) ** 2
        )
    return total / 2


@kernel
def line_search(
    residuals: Floats,
    change: Floats,
    weights: Floats,
    epsilon: float,
    slope: float,
    curvature: float,
) -> float:
    # Each row's squared residual is a quadratic in the step size: keep its three coefficients.
    terms = np.empty((len(residuals), 3))
    for row in range(len(residuals)):
        terms[row, 0] = _row_dot(residuals, residuals, row)
        terms[row, 1] = _row_dot(residuals, change, row)
        terms[row, 2] = _row_dot(change, change, row)
    low = 0.0
    high = 1.0
    while high < 1024 and _loss_slope(terms, weights, epsilon, high) + slope + curvature * high < 0:
        low = high
        high = 2 * high
    for _ in range(20):
        middle = (low + high) / 2
        if _loss_slope(terms, weights, epsilon, middle) + slope + curvature * middle < 0:
            low = middle
        else:
            high = middle
    return low


def cholesky_solve(lower: Floats, targets: Floats) -> Floats:
    if targets.shape[1] > _MAX_DIRECT_COLUMNS:
        return np.ascontiguousarray(cho_solve((lower.T, False), targets, check_finite=False))
    columns = np.array(targets.T, order="C")
    _substitute_forward(lower, columns)
    _substitute_backward(lower, columns)
    return np.ascontiguousarray(columns.T)


@subroutine
def _row_dot(left: Floats, right: Floats, row: int) -> float:
    total = 0.0
    for column in range(left.shape[1]):
        total += left[row, column] * right[row, column]
    return total


@subroutine
def _loss_slope(terms: Floats, weights: Floats, epsilon: float, step: float) -> float:
    total = 0.0
    for row in range(len(terms)):
        growth = step * terms[row, 2] - terms[row, 1]
        length = np.sqrt(max(0.0, terms[row, 0] + step * (growth - terms[row, 1])))
        if length > epsilon:
            total += weights[row] * (1 - epsilon / length) * growth
    return total


@kernel
def _substitute_forward(lower: Floats, columns: Floats) -> None:
    """Solve in place, a panel of the factor's rows at a time, so that memory is read once."""
    size = len(lower)
    for start in range(0, size, _PANEL):
        stop = min(start + _PANEL, size)
        done = start if stop - start == _PANEL else 0
        for column in range(len(columns)):
            x = columns[column]
            if done:
                a = 0.0
                b = 0.0
                c = 0.0
                d = 0.0
                for j in range(done):
                    a += lower[start, j] * x[j]
                    b += lower[start + 1, j] * x[j]
                    c += lower[start + 2, j] * x[j]
                    d += lower[start + 3, j] * x[j]
                x[start] -= a
                x[start + 1] -= b
                x[start + 2] -= c
                x[start + 3] -= d
            for i in range(start, stop):
                for j in range(done, i):
                    x[i] -= lower[i, j] * x[j]
                x[i] /= lower[i, i]


@kernel
def _substitute_backward(lower: Floats, columns: Floats) -> None:
    size = len(lower)
    for start in range((size - 1) // _PANEL * _PANEL, -1, -_PANEL):
        stop = min(start + _PANEL, size)
        pending = start if stop - start == _PANEL else 0
        for column in range(len(columns)):
            x = columns[column]
            for i in range(stop - 1, start - 1, -1):
                x[i] /= lower[i, i]
                for j in range(pending, i):
                    x[j] -= lower[i, j] * x[i]
            if pending:
                a = x[start]
                b = x[start + 1]
                c = x[start + 2]
                d = x[start + 3]
                for j in range(pending):
                    x[j] -= (
                        lower[start, j] * a
                        + lower[start + 1, j] * b
                        + lower[start + 2, j] * c
                        + lower[start + 3, j] * d
                    )
