"""Sparse noise and high-rank predictions, by an augmented Lagrangian (Si et al., 2025)."""

import numpy as np

from fastml._core.arrays import Bools, Floats
from fastml._runtime.progress import track
from fastml._solvers.baselines.low_rank_sparse import shrink_spectrum
from fastml._solvers.linear import Centred, require_weights

# The authors' schedule for the weight of the constraint C = X W.
_FIRST_RHO = 1e-4
_RHO_GROWTH = 1.1
_MAX_RHO = 10.0


def fit_high_rank(
    X: Centred, Y: Bools, *, alpha: float, beta: float, rank_weight: float, n_iter: int
) -> tuple[Floats, Floats, Bools]:
    """Lower |X W + b - (Y - N)|^2 + alpha |N|_1 + beta |W|^2 - 2 rank_weight |X W + b|_*.

    Return W, b and the noise N, which is 0 or 1 and lies within Y.
    """
    require_weights(X.shape[1], Y.shape[1], 4)
    solve = X.ridge_path()
    rho = _FIRST_RHO
    C = np.ones(Y.shape)
    dual = np.ones(Y.shape)
    for _ in track(range(n_iter), "augmented Lagrangian"):
        targets = C - dual / rho
        intercept = X.average(targets)
        W = solve(targets - intercept, 2 * beta / rho)
        fitted = X.dot(W) + intercept
        noise = Y & (1 - C - alpha / 2 > 0.5)
        blend = (2 * (Y & ~noise) + dual + rho * fitted) / (2 + rho)
        cut = -2 * rank_weight / (2 + rho)
        C = X.weigh(shrink_spectrum(X.weigh(blend, 0.5), cut), -0.5)
        dual = dual + rho * (fitted - C)
        rho = min(_RHO_GROWTH * rho, _MAX_RHO)
    return W, intercept, noise
