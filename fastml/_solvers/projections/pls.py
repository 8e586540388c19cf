"""PLS2 regression by NIPALS, with optional soft thresholds on either side's weights."""

from typing import NamedTuple

import numpy as np
from numpy.linalg import norm
from scipy import sparse

from fastml import _core
from fastml._core import threads
from fastml._core.arrays import Floats, Matrix
from fastml._runtime.progress import track
from fastml._solvers.linear import Centred, Linear, require_weights
from fastml._solvers.projections.swim import rounding_noise


class PartialLeastSquares(NamedTuple):
    model: Linear
    weights: Floats
    n_iter: list[int]
    converged: list[bool]


def fit_pls(
    X: Matrix,
    Y: Floats,
    row_weights: Floats | None,
    *,
    n_components: int,
    lambda_w: float,
    lambda_c: float,
    tol: float,
    max_iter: int,
) -> PartialLeastSquares:
    """NIPALS needs X and Y only through X'Y, so that is iterated on and deflated."""
    require_weights(X.shape[1], Y.shape[1], 4)
    # Only the weights' ratios matter, and the rounding thresholds are for weights near 1.
    relative_weights = None if row_weights is None else row_weights / row_weights.mean()
    centred = Centred(X, None, relative_weights)
    residuals = Y - centred.average(Y)
    n_rows, n_features = X.shape
    n_labels = Y.shape[1]
    n_components = min(n_components, n_rows, n_features)
    noise = rounding_noise(X, centred.mean)
    origin = np.zeros(n_labels)
    # By component: the weights, their equivalents on the undeflated X, and the unit scores.
    W = np.zeros((n_components, n_features))
    R = np.zeros((n_components, n_features))
    T = np.zeros((n_components, n_rows))
    n_iter = []
    converged = []
    weighted = centred.weigh(residuals)
    with threads.beside_openmp():
        cross = np.ascontiguousarray(centred.transposed_dot(residuals))
        # A step takes high powers of it, which a power of two keeps in range without rounding.
        _, exponent = np.frexp(np.abs(cross).max())
        unit = 2.0 ** -np.clip(exponent, -1000, 1000)
        cross *= unit
        floor = 1e-13 * norm(cross) + unit * noise * norm(residuals) / np.sqrt(n_rows)
        labels = _core.DeflatedRows(sparse.eye_array(n_labels, format="csr"), origin, 0.0)
        for k in track(range(n_components), "components"):
            start = cross[int(norm(cross, axis=1).argmax())]
            features = _core.DeflatedRows(cross, origin, floor)
            found = _core.nipals_component(
                features, labels, start, lambda_w, lambda_c, tol, max_iter, False
            )
            if found is None:
                break
            w, *_, steps, has_converged = found
            t = centred.dot(w)
            r = w
            for _ in range(2):  # the second pass removes what rounding left
                overlap = T[:k] @ centred.weigh(t)
                t = t - overlap @ T[:k]
                r = r - overlap @ R[:k]
            length = centred.norm(t)
            if length <= noise * norm(r):
                break
            W[k] = w
            R[k] = r / length
            T[k] = t / length
            cross = cross - np.outer(unit * centred.transposed_dot(T[k]), T[k] @ weighted)
            n_iter.append(steps)
            converged.append(has_converged)
        model = centred.model(R.T @ (T @ weighted), centred.average(Y))
    return PartialLeastSquares(model, W[: len(n_iter)].T, n_iter, converged)
