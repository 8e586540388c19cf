"""Balanced spherical k-means."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from fastml._core.arrays import Indices, Matrix


def balanced_k_means(
    X: Matrix, order: NDArray[np.int32], starts: Indices, k: int, n_iter: int
) -> NDArray[np.int32]:
    """Split each group of rows, order[starts[g]:starts[g + 1]], into k <= 16 of even size.

    Return each one's cluster. `X` is CSR with rows of unit length. A group's first rows seed it.
    """
    parts = [_split(X[order[start:stop]], k, n_iter) for start, stop in pairwise(starts)]
    return np.concatenate(parts, dtype=np.int32)


def _split(X: Matrix, k: int, n_iter: int) -> Indices:
    n = X.shape[0]
    clusters = np.arange(n)
    for _ in range(n_iter):
        centres = X.T @ (clusters[:, None] == np.arange(k)).astype(float)
        similarities = X @ centres / np.sqrt(np.sum(centres**2, axis=0) + 1e-30)
        second, best = np.sort(similarities)[:, -2:].T
        room = n // k + (np.arange(k) < n % k)
        # Greedy assignment, in order of regret.
        for row in np.argsort(second - best, kind="stable"):
            clusters[row] = np.argmax(np.where(room > 0, similarities[row], -np.inf))
            room[clusters[row]] -= 1
    return clusters
