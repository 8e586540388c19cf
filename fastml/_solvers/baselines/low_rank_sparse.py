"""Candidates as a low-rank truth plus sparse noise, by ADMM (Sun et al., 2019)."""

from typing import NamedTuple

import numpy as np
from numpy.linalg import norm

from fastml._core import threads
from fastml._core.arrays import Floats
from fastml._runtime.progress import track
from fastml._solvers.linear import Centred, require_weights, soft_threshold


class Decomposition(NamedTuple):
    weights: Floats
    truth: Floats
    n_iter: int
    converged: bool


def decompose(
    X: Centred, Y: Floats, *, eta: float, gamma: float, beta: float, tol: float, max_iter: int
) -> Decomposition:
    """Minimise |P - X W - b|^2 + eta |W|_* + gamma |P|_* + beta |Y - P|_1.

    Each step solves for (P, W, b) together, then for a copy of P or W under each norm.
    """
    require_weights(X.shape[1], Y.shape[1], 8)
    rho = 2 * np.sqrt(X.n_rows * max(X.mean_square, 1e-12) / X.shape[1])
    solve = X.ridge_solver(rho)
    low_rank = Y.copy()
    unnoised = Y.copy()
    J = np.zeros((X.shape[1], Y.shape[1]))
    low_rank_dual = np.zeros(Y.shape)
    unnoised_dual = np.zeros(Y.shape)
    J_dual = np.zeros(J.shape)

    def weight_norm(weights: Floats) -> float:
        return np.sqrt(rho) * norm(weights)

    with threads.limit_blas(1):
        for n_iter in track(range(1, max_iter + 1), "ADMM"):
            anchor = (low_rank - low_rank_dual + unnoised - unnoised_dual) / 2
            W = solve(X.transposed_dot(anchor) + rho * (J - J_dual))
            P = (X.dot(W) + X.average(anchor) + anchor) / 2
            old_low_rank = low_rank
            old_unnoised = unnoised
            old_J = J
            low_rank = X.weigh(shrink_spectrum(X.weigh(P + low_rank_dual, 0.5), gamma), -0.5)
            unnoised = Y - soft_threshold(Y - P - unnoised_dual, beta)
            J = shrink_spectrum(W + J_dual, eta / rho)
            low_rank_dual += P - low_rank
            unnoised_dual += P - unnoised
            J_dual += W - J
            error = X.norm(P - low_rank) ** 2 + X.norm(low_rank - old_low_rank) ** 2
            error += X.norm(P - unnoised) ** 2 + X.norm(unnoised - old_unnoised) ** 2
            error += weight_norm(W - J) ** 2 + weight_norm(J - old_J) ** 2
            if np.sqrt(error) <= tol * X.norm(Y):
                return Decomposition(J, unnoised, n_iter, True)
    return Decomposition(J, unnoised, max_iter, False)


def shrink_spectrum(matrix: Floats, cut: float) -> Floats:
    """Soft-threshold the singular values, on the smaller side. A negative `cut` raises them."""
    if matrix.shape[0] < matrix.shape[1]:
        return shrink_spectrum(matrix.T, cut).T
    squares, directions = np.linalg.eigh(matrix.T @ matrix)
    values = np.sqrt(np.maximum(squares, 1e-300))
    factors = np.maximum(0, 1 - cut / values)
    if cut < 0:  # values that are zero but for rounding are not raised
        factors *= values > 1e-7 * values[-1]
    return matrix @ ((directions * factors) @ directions.T)
