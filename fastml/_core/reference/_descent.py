"""Dual coordinate descent (Hsieh and others, 2008), for a block of linear models at a time.

A model minimises |w|^2 / 2 + (b - offset)^2 / (2 intercept_weight) + sum_i cost_i loss(w.x_i + b).
With a target t between 0 and 1, the loss of a score u is t l(u) + (1 - t) l(-u), where l is
max(0, 1 - u)^2 or log(1 + exp(-u)). In the dual, w = sum_i dual_i x_i. A step solves for one
row's dual variable, dual = -cost loss'(u), with the others fixed. That makes u = z + q dual, where
z is the row's score without its own term and q its squared norm.
"""

from collections.abc import Callable
from itertools import count
from math import gcd
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit

from fastml._core.arrays import Floats, Indices, Matrix, squared_row_norms

_GOLDEN_RATIO = 0.6180339887498949


class Settings(NamedTuple):
    loss: str
    C: float
    # Passes end when each model's dual variables have moved by less than this share of their norm.
    tol: float
    max_iter: int
    # Weights that are no larger are dropped.
    prune: float
    intercept_weight: float = 1.0


class Blocks(NamedTuple):
    """Block b holds up to 16 models, from starts[b], which learn from examples[owners[b]]."""

    owners: Indices
    starts: Indices


def fit_blocks(
    X: Matrix,
    targets: Matrix,
    examples: Matrix,
    blocks: Blocks,
    offsets: Floats,
    settings: Settings,
    poll: Callable[[], None],
) -> tuple[Matrix, NDArray[np.float32], NDArray[np.int32]]:
    """The models' weights (models x features) and intercepts, and each block's number of passes.

    All matrices are CSR. `targets` is models x rows. `examples` has a line for each owner, with the
    weights of its rows, and these include every row with a target. `poll` may raise, to stop.
    """
    fits = []
    for owner, start, stop in zip(blocks.owners, blocks.starts, blocks.starts[1:], strict=False):
        own = examples[[owner]]
        wanted = targets[start:stop][:, own.indices].T.toarray().astype(float)
        rows = X[own.indices].astype(float)
        fits.append(_fit(rows, wanted, settings.C * own.data, offsets[start:stop], settings, poll))
    weights, intercepts, n_passes = zip(*fits, strict=True)
    return (
        sparse.vstack(weights, "csr", np.float32),
        np.concatenate(intercepts, dtype=np.float32),
        np.array(n_passes, np.int32),
    )


def _fit(
    X: Matrix, targets: Floats, costs: Floats, offsets: Floats, settings: Settings, poll: Any
) -> tuple[Matrix, Floats, int]:
    weights = np.zeros((X.shape[1], len(offsets)))
    intercepts = offsets.copy()
    duals = np.zeros(targets.shape)
    norms = squared_row_norms(X) + settings.intercept_weight
    solve = _logistic_dual if settings.loss == "logistic" else _hinge_dual
    for n_passes in range(1, settings.max_iter + 1):
        before = duals.copy()
        for i in _order(len(duals), n_passes):
            entries = slice(X.indptr[i], X.indptr[i + 1])
            features = X.indices[entries]
            values = X.data[entries]
            scores = values @ weights[features] + intercepts
            step = solve(scores, scores - norms[i] * duals[i], targets[i], costs[i], norms[i])
            step -= duals[i]
            duals[i] += step
            weights[features] += values[:, None] * step
            intercepts += settings.intercept_weight * step
        poll()
        moved, sizes = (np.linalg.norm(part, axis=0) for part in (duals - before, duals))
        if np.all(moved <= settings.tol * sizes + 1e-14 * np.linalg.norm(costs)):
            break
    return sparse.csr_array(weights.T * (np.abs(weights.T) > settings.prune)), intercepts, n_passes


def _order(n: int, number: int) -> Indices:
    """Another stride in each pass mixes the rows as a shuffle would, and needs no seed."""
    strides = count(1 + int(n * (number * _GOLDEN_RATIO % 1)))
    return np.arange(1, n + 1) * next(s for s in strides if gcd(n, s) == 1 or n == 0) % max(n, 1)


def _hinge_dual(scores: Floats, z: Floats, t: Floats, cost: float, q: float) -> Floats:
    """u is piecewise linear in z, with a piece between -1 and 1 and one on either side."""
    a = 2 * cost * q
    above = np.maximum(z - 1 - 2 * a * (1 - t), 0)
    below = np.maximum(-z - 1 - 2 * a * t, 0)
    u = (z - above + below + a * (2 * t - 1)) / (1 + a)
    u += above / (1 + a * (1 - t)) - below / (1 + a * t)
    return 2 * cost * (t * np.maximum(1 - u, 0) - (1 - t) * np.maximum(1 + u, 0))


def _logistic_dual(scores: Floats, z: Floats, t: Floats, cost: float, q: float) -> Floats:
    """Two Newton steps for u. They cannot diverge while u is kept on its root's side of 0."""
    a = cost * q
    u = scores
    side = np.where(z + a * (t - 0.5) >= 0, 1, -1)
    for _ in range(2):
        u = side * np.maximum(side * u, 0)
        p = expit(u)
        change = (z - u + a * (t - p)) / (1 + a * p * (1 - p))
        u = u + change
    return cost * (t - p - p * (1 - p) * change)
