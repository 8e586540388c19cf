"""Canonical correlation analysis between features and labels, in its least-squares form."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh, lstsq, orth

from fastml._core.arrays import Floats
from fastml._solvers.linear import Centred, Linear, require_weights


class Canonical(NamedTuple):
    weights: Floats
    label_variates: Floats
    correlations: Floats


def fit_cca(X: Centred, Y: Floats, n_components: int, penalty: float) -> Canonical:
    """With H an orthonormal basis of the labels, diagonalise H'X (X'X + penalty I)^-1 X'H."""
    require_weights(X.shape[1], Y.shape[1], 4)
    H = orth(X.weigh(Y - X.average(Y), 0.5), rcond=1e-9)
    if X.is_constant:
        H = H[:, :0]
    H = X.weigh(H, -0.5)
    if H.shape[1] == 0:
        return Canonical(np.zeros((X.shape[1], 0)), H, np.zeros(0))
    cross = X.transposed_dot(H)
    regression = X.ridge_solver(penalty)(cross)
    squares, directions = eigh(cross.T @ regression)
    kept = np.flatnonzero(squares > 1e-12)[::-1][:n_components]
    directions = directions[:, kept]
    correlations = np.sqrt(squares[kept])
    return Canonical(regression @ directions / correlations, H @ directions, correlations)


def regress_on_projections(X: Centred, weights: Floats, Y: Floats) -> Linear:
    if not weights.any():
        return X.model(np.zeros((X.shape[1], Y.shape[1])), X.average(Y))
    loadings = lstsq(X.weigh(X.dot(weights), 0.5), X.weigh(Y - X.average(Y), 0.5), cond=1e-7)[0]
    return X.model(weights @ loadings, X.average(Y))
