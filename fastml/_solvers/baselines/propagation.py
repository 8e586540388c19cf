"""Credible labels by propagation, the first stage of PARTICLE (Fang and Zhang, 2019)."""

import numpy as np
from scipy import sparse
from scipy.optimize import nnls

from fastml._core.arrays import Bools, Floats, Indices, Matrix
from fastml._runtime.progress import track
from fastml._solvers.neighbors.graph import neighbor_matrix

# A small ridge penalty makes the weights unique when neighbours are linearly dependent.
_RIDGE = 1e-4


def reconstruction_weights(X: Matrix, neighbors: Indices) -> Floats:
    """Each row's non-negative least-squares weights on its neighbours, scaled to sum to 1."""
    weights = np.empty(neighbors.shape)
    size = neighbors.shape[1]
    for row in track(range(len(neighbors)), "reconstruction weights"):
        local = X[np.append(neighbors[row], row)]
        if sparse.issparse(local):
            local = local[:, np.unique(local.indices)].toarray()
        local = local.astype(np.float64)
        local /= np.linalg.norm(local) or 1  # some versions of nnls have an absolute tolerance
        ridge = _RIDGE * np.eye(size)
        system = np.vstack([local[:-1].T, ridge])
        target = np.append(local[-1], np.zeros(size))
        weights[row] = nnls(system, target, maxiter=100 * size)[0]
    totals = weights.sum(axis=1, keepdims=True)
    return np.divide(weights, totals, out=np.full(weights.shape, 1 / size), where=totals > 1e-9)


def propagate(
    weights: Floats, neighbors: Indices, candidates: Bools, alpha: float, tol: float, max_iter: int
) -> tuple[Floats, int, bool]:
    """Repeat F = alpha W F + (1 - alpha) F0, then mask to the candidates and normalise by row.

    Masking inside the loop would feed each row's leader back to itself until it took everything.
    """
    graph = neighbor_matrix(weights, neighbors, len(neighbors))
    start = _normalised(candidates.astype(float))
    F = start
    for n_iter in track(range(1, max_iter + 1), "propagating"):  # noqa: B007
        previous = F
        F = alpha * (graph @ F) + (1 - alpha) * start
        converged = bool(np.abs(F - previous).mean() <= tol * start.mean())
        if converged:
            break
    return _normalised(F * candidates), n_iter, converged


def elicit(
    F: Floats, distances: Floats, neighbors: Indices, candidates: Bools, threshold: float
) -> tuple[Floats, Bools]:
    """Pool the neighbours' confidences. Return those, and the candidates that are credible."""
    if neighbors.shape[1] > 1:
        totals = distances.sum(axis=1, keepdims=True)
        closeness = 1 - distances / np.where(totals > 0, totals, 1)
    else:
        closeness = np.ones_like(distances)
    pooled = neighbor_matrix(closeness, neighbors, len(F)) @ F
    # The small term leaves a row a best candidate when its neighbours favour none.
    pooled = (pooled - pooled.min(axis=1, keepdims=True) + 1e-9) * candidates
    pooled /= np.maximum(pooled.max(axis=1, keepdims=True), 1e-300)
    return pooled, candidates & (pooled >= threshold)


def _normalised(F: Floats) -> Floats:
    return F / np.maximum(F.sum(axis=1, keepdims=True), 1e-300)
