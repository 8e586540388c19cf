"""A ridge model as the sum of a low-rank and a sparse part, by ADMM (Xie and Huang, 2022)."""

from typing import NamedTuple

import numpy as np
from numpy.linalg import norm

from fastml._core.arrays import Floats
from fastml._runtime.progress import track
from fastml._solvers.baselines.low_rank_sparse import shrink_spectrum
from fastml._solvers.linear import Centred, require_weights, soft_threshold


class Parts(NamedTuple):
    low_rank: Floats
    sparse: Floats
    n_iter: int
    converged: bool


def split_weights(
    X: Centred, Y: Floats, *, alpha: float, beta: float, gamma: float, tol: float, max_iter: int
) -> Parts:
    """Minimise |Y - X W - b|^2 / 2 + alpha |W|^2 / 2 + beta |U|_* + gamma |V|_1 with W = U + V."""
    require_weights(X.shape[1], Y.shape[1], 8)
    rho = alpha  # the least curvature of the loss
    solve = X.ridge_solver(alpha + rho)
    moments = X.transposed_dot(Y)
    U = np.zeros(moments.shape)
    V = np.zeros(moments.shape)
    dual = np.zeros(moments.shape)
    for n_iter in track(range(1, max_iter + 1), "ADMM"):
        W = solve(moments + rho * (U + V - dual))
        old_U = U
        old_V = V
        U = shrink_spectrum(W - V + dual, beta / rho)
        V = soft_threshold(W - U + dual, gamma / rho)
        dual = dual + W - U - V
        if max(norm(W - U - V), norm(U - old_U), norm(V - old_V)) <= tol * norm(W):
            return Parts(U, V, n_iter, True)
    return Parts(U, V, max_iter, False)
