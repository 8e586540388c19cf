"""Losses over the pairs of a row's labels, weighted by confidences."""

import numpy as np

from fastml._core.arrays import Bools, Floats

__all__ = ["pair_confidences", "pair_loss"]

# The hinge is rounded off over this width, so that it has a gradient.
HINGE_WIDTH = 0.5


def pair_loss(scores: Floats, confidences: Floats, costs: Floats) -> tuple[float, Floats]:
    """The sum of costs_il max(0, P_ik - P_il) hinge(f_ik - f_il), and its gradient in f."""
    weights = costs[:, None] * np.maximum(0, confidences[:, :, None] - confidences[:, None])
    losses, slopes = _hinge(scores)
    pulls = weights * slopes
    return float(np.sum(weights * losses)), pulls.sum(axis=1) - pulls.sum(axis=2)


def pair_confidences(
    scores: Floats, candidates: Bools, costs: Floats, prices: Floats, start: Floats, n_steps: int
) -> Floats:
    """Minimise `pair_loss` + sum(prices * P) over P in [0, 1], zero off the candidates.

    Each row of P sums to 1 or more. The linear programs are solved by primal-dual steps.
    """
    limits = costs[:, None] * _hinge(scores)[0]
    size = np.maximum(limits.sum(axis=2).max(axis=1), np.abs(prices).max(axis=1))[:, None] + 1e-12
    limits = limits / size[:, :, None]
    prices = prices / size
    n_labels = scores.shape[1]
    P = start
    extrapolated = start
    flows = np.zeros(limits.shape)
    multiplier = np.zeros((len(P), 1))
    for _ in range(n_steps):
        flows = np.clip(
            flows + (extrapolated[:, :, None] - extrapolated[:, None]) / (5 * n_labels), 0, limits
        )
        multiplier = np.maximum(
            0, multiplier + (1 - extrapolated.sum(axis=1, keepdims=True)) / (5 * n_labels)
        )
        gradient = flows.sum(axis=2) - flows.sum(axis=1) + prices - multiplier
        previous = P
        P = np.clip(P - 0.9 * gradient, 0, candidates)
        extrapolated = 2 * P - previous
    return P


def _hinge(scores: Floats) -> tuple[Floats, Floats]:
    """The loss of ranking label k above label l, and how fast it grows as the margin shrinks."""
    shortfall = 1 - scores[:, :, None] + scores[:, None]
    slopes = np.clip(shortfall / HINGE_WIDTH, 0, 1)
    return slopes * (shortfall - slopes * HINGE_WIDTH / 2), slopes
