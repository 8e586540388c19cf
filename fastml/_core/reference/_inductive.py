"""NIPALS with one query as the second block, where each component takes a single step."""

import numpy as np
from numpy.linalg import norm

from fastml._core.arrays import Floats, Matrix

__all__ = ["inductive_weights"]


def inductive_weights(
    X: Matrix,
    mean: Floats,
    queries: Floats,
    readout: Matrix,
    n_components: int,
    lambda_w: float,
    noise: float,
    single: bool,
) -> Floats:
    """The weights with which the centred float64 rows of `X` rebuild each dense query.

    They are returned times the transpose of the CSR `readout`, which has a column for each row.
    A product of the centred rows and a unit vector counts as zero if no longer than `noise`.
    If `single`, the kernel may work in single precision.
    """
    r = (queries - mean).T
    negligible = (1e-5 if single else 1e-9) * norm(r, axis=0)
    weights = np.zeros((X.shape[0], len(queries)))
    alive = np.ones(len(queries), bool)
    found: list[tuple[Floats, Floats]] = []
    for _ in range(n_components):
        u = X @ r - mean @ r
        length = norm(u, axis=0)
        remaining = norm(r, axis=0)
        alive &= (remaining > negligible) & (length > noise * remaining)
        cut = lambda_w * length / np.sqrt(len(u))
        w = u - np.clip(u, -cut, cut)
        for query in np.flatnonzero(~w.any(axis=0)):
            largest = np.abs(u[:, query]).argmax()
            w[largest, query] = u[largest, query]
        t = X.T @ w - np.outer(mean, w.sum(axis=0))
        floor = noise * norm(w, axis=0)
        for earlier_w, earlier_t in found:
            overlap = np.einsum("ij,ij->j", earlier_t, t)
            t -= overlap * earlier_t
            w -= overlap * earlier_w
        size = norm(t, axis=0)
        alive &= size > floor
        scale = np.divide(1, size, out=np.zeros(len(size)), where=alive)
        w = w * scale
        t = t * scale
        found.append((w, t))
        gain = np.einsum("ij,ij->j", t, r)
        r = r - gain * t
        weights += gain * w
    return (readout @ weights).T
