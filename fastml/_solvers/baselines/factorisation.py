"""Labels and features through one non-negative factor of the rows (Yu et al., 2018)."""

from typing import NamedTuple

import numpy as np
from numpy.linalg import norm
from scipy.linalg import pinvh

from fastml._core import threads
from fastml._core.arrays import Floats
from fastml._runtime.progress import track
from fastml._solvers.linear import Centred, require_weights, soft_threshold

# Proximal steps on W, in each round.
_LASSO_STEPS = 10
# Steps of the power method, and the margin for what they have not reached.
_POWER_STEPS = 30
_EIGENVALUE_MARGIN = 1.1


class Factorisation(NamedTuple):
    weights: Floats
    labels: Floats
    objectives: list[float]
    converged: bool


def factorise(
    X: Centred,
    Y: Floats,
    rank: int,
    random: np.random.RandomState,
    *,
    lambda1: float,
    lambda2: float,
    lambda3: float,
    tol: float,
    max_iter: int,
) -> Factorisation:
    """Minimise |Y - S G|^2 + lambda1 |X - S F|^2 + lambda2 |S G - X W - b|^2 + lambda3 |W|_1.

    S and G are non-negative. No step raises the objective.
    """
    require_weights(X.shape[1], Y.shape[1], 8)
    S = random.random_sample((len(Y), rank))
    G = np.zeros((rank, Y.shape[1]))
    W = np.zeros((X.shape[1], Y.shape[1]))
    predicted = np.broadcast_to(X.average(Y), Y.shape)
    objectives: list[float] = []
    with threads.limit_blas(1):
        curvature = _largest_eigenvalue(X, random)
        for _ in track(range(max_iter), "factorising"):
            # The two squared errors in S G combine into one, against this weighted sum.
            blend = Y + lambda2 * predicted
            weight = 1 + lambda2
            gram = X.weigh(S).T @ S
            F = pinvh(gram, rtol=1e-12) @ X.transposed_dot(S).T
            G = _non_negative_sweep(G, weight * gram, X.weigh(S).T @ blend)
            explained = X.dot(F.T)
            S = _non_negative_sweep(
                S.T.copy(),
                weight * G @ G.T + lambda1 * F @ F.T,
                G @ blend.T + lambda1 * explained.T,
            ).T
            labels = S @ G
            W = _lasso_steps(X, labels, W, lambda3 / (2 * lambda2), curvature)
            predicted = X.dot(W) + X.average(labels)
            explained_squares = np.vdot(2 * explained - S @ (F @ F.T), X.weigh(S))
            unexplained = X.n_rows * X.mean_square - explained_squares
            objectives.append(
                X.norm(Y - labels) ** 2
                + lambda1 * unexplained
                + lambda2 * X.norm(labels - predicted) ** 2
                + lambda3 * np.abs(W).sum()
            )
            if len(objectives) > 1 and objectives[-2] - objectives[-1] <= tol * objectives[0]:
                return Factorisation(W, labels, objectives, True)
    return Factorisation(W, labels, objectives, False)


def _non_negative_sweep(factor: Floats, gram: Floats, moments: Floats) -> Floats:
    """Minimise tr(A' gram A) - 2 tr(A' moments) over each non-negative row of A in turn."""
    for k in np.flatnonzero(gram.diagonal() > 1e-14 * gram.diagonal().max()):
        factor[k] = np.maximum(0, factor[k] + (moments[k] - gram[k] @ factor) / gram[k, k])
    return factor


def _lasso_steps(
    X: Centred, targets: Floats, start: Floats, penalty: float, curvature: float
) -> Floats:
    """Accelerated proximal steps on |targets - X W|^2 / 2 + penalty |W|_1."""
    targets = targets - X.average(targets)
    W = start
    extrapolated = start
    for step in range(_LASSO_STEPS):
        moved = extrapolated + X.transposed_dot(targets - X.dot(extrapolated)) / curvature
        previous = W
        W = soft_threshold(moved, penalty / curvature)
        extrapolated = W + step / (step + 3) * (W - previous)
    return W


def _largest_eigenvalue(X: Centred, random: np.random.RandomState) -> float:
    """Of X'X, with a margin for what the power method has not reached."""
    vector = random.standard_normal(X.shape[1])
    value = 0.0
    for _ in range(_POWER_STEPS):
        vector = X.transposed_dot(X.dot(vector / max(norm(vector), 1e-150)))
        value = float(norm(vector))
    return _EIGENVALUE_MARGIN * value + 1e-12
