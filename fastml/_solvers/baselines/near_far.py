"""Near and far neighbours, and a linear model with a non-linear guide (Chen et al., 2024)."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from fastml._core.arrays import Bools, Floats, squared_row_norms, to_dense
from fastml._runtime.memory import row_blocks
from fastml._runtime.progress import track
from fastml._solvers.linear import Centred, RangeScaled

# The authors' step for the hidden layer.
_STEP = 1e-3
# The rounds before the authors test for convergence.
_MIN_ROUNDS = 6


class Penalties(NamedTuple):
    weights: float
    correlations: float
    output_layer: float
    hidden_layer: float


def enhance_by_neighbors(X: Centred, Y: Bools, alpha: float, beta: float, mu: float) -> Floats:
    """A candidate gains from near rows that have its label, and from far rows that lack it."""
    counts = X.weigh(np.ones(len(Y)))
    # The second smallest distance, since the smallest is to the row itself.
    nearest = np.concatenate([np.sort(block)[:, :2][:, -1] for _, block in _distances(X)])
    width = X.average(nearest * np.clip(2 - counts, 0, 1))  # a repeated row is its own nearest
    enhanced = np.empty(Y.shape)
    for rows, block in _distances(X):
        similarity = np.exp(-block / np.maximum(2 * width**2, 1e-100))
        least = similarity.min(axis=1, keepdims=True)
        near = (similarity >= 1 - mu * (1 - least)) * counts
        far = (similarity <= least + mu * (1 - least)) * counts
        near = near @ Y / near.sum(axis=1, keepdims=True)
        far = far @ Y / far.sum(axis=1, keepdims=True)
        enhanced[rows] = alpha * Y[rows] + (1 - alpha - beta) * near + beta * (1 - far)
    return enhanced * Y


def _distances(X: Centred) -> Iterator[tuple[slice, Floats]]:
    norms = squared_row_norms(X.rows)
    for rows in track(row_blocks(len(norms), 8 * len(norms)), "distances"):
        sums = norms[rows, None] + norms
        squares = sums - 2 * to_dense(X.rows[rows] @ X.rows.T)
        yield rows, np.sqrt(squares * (squares > 1e-12 * sums))


def fit_guided(
    X: RangeScaled,
    targets: Floats,
    penalties: Penalties,
    random: np.random.RandomState,
    *,
    tol: float,
    max_iter: int,
) -> tuple[Floats, Floats, int]:
    """Fit X W + b to the targets and to a network sigmoid(X V) U, which is fitted to X W + b."""
    n_labels = targets.shape[1]
    # In the eigenbasis of the labels' Laplacian, each column of W is a ridge regression.
    together = X.weigh(targets).T @ targets
    shares = together / np.maximum(np.diag(together), 1e-300)[:, None]
    values, basis = np.linalg.eigh(np.diag(shares.sum(axis=1)) - (shares + shares.T) / 2)
    ridges = penalties.weights + penalties.correlations * np.maximum(values, 0)
    solve = X.ridge_path()
    targets = targets @ basis
    V = random.normal(size=(X.shape[1], n_labels))
    bias = random.normal(size=n_labels)
    guide = np.zeros(targets.shape)
    losses = []
    hidden = expit(X.dot(V) - X.middle @ V + bias)
    for n_iter in track(range(1, max_iter + 1), "alternating"):
        mean = (targets + guide) / 2
        intercept = X.average(mean)
        W = solve(mean - intercept, ridges / 2)
        fitted = X.dot(W) + intercept
        weighted = X.weigh(hidden).T
        U = np.linalg.solve(
            weighted @ hidden + penalties.output_layer * np.eye(n_labels), weighted @ fitted
        )
        errors = hidden * (1 - hidden) * ((hidden @ U - fitted) @ U.T)
        total = X.weigh(errors).sum(axis=0)
        gradient = X.transposed_dot(errors) - np.outer(X.middle, total)
        V -= _STEP * (gradient + penalties.hidden_layer * V)
        bias -= _STEP * (total + penalties.hidden_layer * bias)
        hidden = expit(X.dot(V) - X.middle @ V + bias)
        guide = hidden @ U
        losses.append(
            X.norm(fitted - targets) ** 2
            + X.norm(fitted - guide) ** 2
            + np.sum(ridges * W**2)
            + penalties.output_layer * np.sum(U**2)
            + penalties.hidden_layer * (np.sum(V**2) + bias @ bias)
        )
        if n_iter >= _MIN_ROUNDS and losses[-2] - losses[-1] < tol * losses[-2]:
            break
    return W @ basis.T, basis @ intercept, n_iter
