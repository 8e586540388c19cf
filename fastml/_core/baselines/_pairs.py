"""Losses over the pairs of a row's labels, weighted by confidences."""

import numpy as np

from fastml._core import threads
from fastml._core.arrays import Bools, Floats
from fastml._core.jit import kernel, subroutine
from fastml._core.reference._pairs import HINGE_WIDTH


def pair_loss(scores: Floats, confidences: Floats, costs: Floats) -> tuple[float, Floats]:
    gradient = np.zeros(scores.shape)

    def add_up(rows: slice) -> float:
        return _loss(scores[rows], confidences[rows], costs[rows], HINGE_WIDTH, gradient[rows])

    return sum(threads.map_row_blocks(add_up, len(scores), scores.shape[1] ** 2 / 2)), gradient


def pair_confidences(
    scores: Floats, candidates: Bools, costs: Floats, prices: Floats, start: Floats, n_steps: int
) -> Floats:
    P = start.copy()

    def solve(rows: slice) -> None:
        _solve(
            scores[rows], candidates[rows], costs[rows], prices[rows], HINGE_WIDTH, n_steps, P[rows]
        )

    threads.map_row_blocks(solve, len(P), n_steps * scores.shape[1] ** 2)
    return P


@subroutine
def _hinge(margin: float, width: float) -> tuple[float, float]:
    slope = min(max((1 - margin) / width, 0.0), 1.0)
    return slope * (1 - margin - slope * width / 2), slope


@kernel
def _loss(scores: Floats, P: Floats, costs: Floats, width: float, gradient: Floats) -> float:
    total = 0.0
    for row in range(len(scores)):
        for upper in range(scores.shape[1]):
            score = scores[row, upper]
            confidence = P[row, upper]
            total_slope = 0.0
            if confidence == 0:
                continue
            for lower in range(scores.shape[1]):
                weight = costs[row, lower] * max(0.0, confidence - P[row, lower])
                loss, slope = _hinge(score - scores[row, lower], width)
                total += weight * loss
                total_slope += weight * slope
                gradient[row, lower] += weight * slope
            gradient[row, upper] -= total_slope
    return total


@kernel
def _solve(
    scores: Floats,
    candidates: Bools,
    costs: Floats,
    prices: Floats,
    width: float,
    n_steps: int,
    P: Floats,
) -> None:
    n_labels = scores.shape[1]
    limits = np.empty((n_labels, n_labels))
    flows = np.empty((n_labels, n_labels))
    extrapolated = np.empty(n_labels)
    gradient = np.empty(n_labels)
    rate = 1 / (5 * n_labels)
    for row in range(len(P)):
        size = 0.0
        for upper in range(n_labels):
            outflow = 0.0
            for lower in range(n_labels):
                margin = scores[row, upper] - scores[row, lower]
                limits[upper, lower] = costs[row, lower] * _hinge(margin, width)[0]
                outflow += limits[upper, lower]
            size = max(size, outflow, abs(prices[row, upper]))
            extrapolated[upper] = P[row, upper]
        scale = 1 / (size + 1e-12)
        multiplier = 0.0
        flows[:] = 0.0
        for _ in range(n_steps):
            multiplier = max(0.0, multiplier + (1 - extrapolated.sum()) * rate)
            for label in range(n_labels):
                gradient[label] = prices[row, label] * scale - multiplier
            for upper in range(n_labels):
                outflow = 0.0
                height = extrapolated[upper]
                for lower in range(n_labels):
                    flow = flows[upper, lower] + (height - extrapolated[lower]) * rate
                    flow = min(max(flow, 0.0), limits[upper, lower] * scale)
                    flows[upper, lower] = flow
                    outflow += flow
                    gradient[lower] -= flow
                gradient[upper] += outflow
            for label in range(n_labels):
                moved = min(max(P[row, label] - 0.9 * gradient[label], 0.0), 1.0)
                moved *= candidates[row, label]
                extrapolated[label] = 2 * moved - P[row, label]
                P[row, label] = moved
