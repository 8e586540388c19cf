"""A linear ranker and its candidates' confidences, fitted in turn (Xie and Huang, 2018)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from fastml import _core
from fastml._core import threads
from fastml._core.arrays import Bools, Floats
from fastml._runtime.progress import track
from fastml._solvers.linear import Centred, require_weights

# Steps towards the confidences, in each round.
_LINEAR_PROGRAM_STEPS = 200
# The penalty on the intercept, where that on a weight is 1.
_INTERCEPT_PENALTY = 0.01


class ConfidenceRanking(NamedTuple):
    weights: Floats
    intercept: Floats
    confidences: Floats
    n_iter: int
    converged: bool


def pair_costs(candidates: Bools, C1: float, C2: float) -> Floats:
    """What a row pays for a pair, by its lower label: C1 or C2, over the row's number of pairs."""
    n_candidates = candidates.sum(axis=1, keepdims=True)
    n_pairs = n_candidates * (candidates.shape[1] - (n_candidates + 1) / 2)
    return np.where(candidates, C1, C2) / np.maximum(n_pairs, 1)


def fit_confidence_ranking(
    X: Centred,
    candidates: Bools,
    costs: Floats,
    price: Callable[[Floats], Floats],
    *,
    tol: float,
    max_iter: int,
) -> ConfidenceRanking:
    """`price(P)` is the gradient in P of the term that tells the two variants apart."""
    require_weights(X.shape[1], candidates.shape[1], 32)
    P = candidates.astype(float)
    layer = np.zeros((X.shape[1] + 1, candidates.shape[1]))
    converged = False
    n_iter = 0
    with threads.limit_blas(1):
        layer = fit_ranker(X, P, costs, layer)
        for n_iter in track(range(1, max_iter + 1), "alternating"):  # noqa: B007
            scores = X.dot(layer[:-1]) + layer[-1]
            found = _core.pair_confidences(
                scores, candidates, costs, price(P), P, _LINEAR_PROGRAM_STEPS
            )
            # The steps meet the constraint on a row's sum only in the limit.
            shortfall = np.maximum(0, 1 - found.sum(axis=1, keepdims=True))
            found += shortfall * candidates / np.maximum(1, candidates.sum(axis=1, keepdims=True))
            change = X.weigh(np.abs(found - P)).sum()
            P = found
            layer = fit_ranker(X, P, costs, layer)
            converged = bool(change <= tol * X.weigh(P).sum())
            if converged:
                break
    return ConfidenceRanking(layer[:-1], layer[-1], P, n_iter, converged)


def fit_ranker(X: Centred, P: Floats, costs: Floats, start: Floats) -> Floats:
    """Minimise |W|^2 + pair_loss. The intercept is the last row, and is penalised a little."""
    penalties = np.append(np.ones(X.shape[1]), _INTERCEPT_PENALTY)[:, None]
    # A column of ones is this much longer than a feature's, which would slow L-BFGS.
    units = np.append(np.ones(X.shape[1]), np.sqrt(1 / X.shape[1]))[:, None]
    costs = X.weigh(costs)

    def value_and_gradient(flat: Floats) -> tuple[float, Floats]:
        layer = flat.reshape(start.shape) * units
        loss, slopes = _core.pair_loss(X.dot(layer[:-1]) + layer[-1], P, costs)
        gradient = np.vstack([X.transposed_dot(X.weigh(slopes, -1)), slopes.sum(axis=0)])
        gradient += 2 * penalties * layer
        return loss + np.sum(penalties * layer**2), (gradient * units).ravel()

    options = {"maxiter": 500, "ftol": 1e-13, "gtol": 1e-6}
    best = minimize(
        value_and_gradient, (start / units).ravel(), jac=True, method="L-BFGS-B", options=options
    )
    return best.x.reshape(start.shape) * units
