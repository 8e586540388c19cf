"""The steps of iteratively reweighted least squares for the epsilon-insensitive loss."""

import numpy as np
from numpy.linalg import norm
from scipy.linalg import cho_solve

from fastml._core.arrays import Floats

__all__ = ["cholesky_solve", "line_search", "tube_objective", "tube_weights"]


def tube_weights(residuals: Floats, epsilon: float) -> Floats:
    """The share of each row's residual that lies outside the tube."""
    lengths = norm(residuals, axis=1)
    outside = lengths > epsilon
    return np.divide(lengths - epsilon, lengths, out=np.zeros(len(lengths)), where=outside)


def tube_objective(residuals: Floats, weights: Floats, epsilon: float) -> float:
    """Half the weighted sum of the squared distances from the rows to the tube."""
    return float(np.sum(weights * np.maximum(0, norm(residuals, axis=1) - epsilon) ** 2) / 2)


def line_search(
    residuals: Floats,
    change: Floats,
    weights: Floats,
    epsilon: float,
    slope: float,
    curvature: float,
) -> float:
    """Minimise tube_objective(residuals - t change) + slope t + curvature t^2 / 2 over t >= 0.

    The sum is convex, and the result is never past its minimum, so it never raises the sum.
    """

    def descends(step: float) -> bool:
        moved = residuals - step * change
        loss_slope = -np.sum((weights * tube_weights(moved, epsilon))[:, None] * moved * change)
        return bool(loss_slope + slope + curvature * step < 0)

    low = 0.0
    high = 1.0
    while high < 1024 and descends(high):
        low = high
        high = 2 * high
    for _ in range(20):
        middle = (low + high) / 2
        if descends(middle):
            low = middle
        else:
            high = middle
    return low


def cholesky_solve(lower: Floats, targets: Floats) -> Floats:
    """Solve L L' X = targets, reading only the lower triangle of the C-ordered L."""
    return np.ascontiguousarray(cho_solve((lower.T, False), targets, check_finite=False))
