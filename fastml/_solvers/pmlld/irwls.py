"""The regression of PML-LD (Xu, Liu and Geng, 2020, Eq. 13 to 15)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastml import _core
from fastml._core.arrays import Bools, Floats
from fastml._runtime.progress import track
from fastml._solvers.kernel_ridge.exact import RidgeFit


class TubeRegression(NamedTuple):
    model: RidgeFit
    objectives: list[float]
    converged: bool


def sign_targets(candidates: Bools) -> Floats:
    """Z of the sign loss: z'f is the mean output on the candidates less that on the others."""
    inside = candidates.sum(axis=1, keepdims=True)
    outside = candidates.shape[1] - inside
    signs = np.where(candidates, 1 / np.maximum(inside, 1), -1 / np.maximum(outside, 1))
    return signs * ((inside > 0) & (outside > 0))


def fit_tube_regression(
    solve: Callable[[Floats], RidgeFit],
    penalty: float,
    targets: Floats,
    sign_term: Floats,
    weights: Floats,
    *,
    epsilon: float,
    tol: float,
    max_iter: int,
) -> TubeRegression:
    """Minimise penalty/2 tr(B' K B) + 1/2 sum max(0, |d_i - f_i| - epsilon)^2 - sum s_i' f_i.

    With s the `sign_term`, that is the paper's objective over 2 beta1. Reweighting changes only
    the diagonal, so the ridge regression `solve` preconditions every step, and steps are conjugate.
    Each row's terms count `weights` times, as they do in `solve`.
    """

    def inner(left: Floats, right: Floats) -> float:
        return float(np.einsum("i,ij,ij->", weights, left, right))

    def objective(model: RidgeFit) -> float:
        # B sums to zero, so tr(B' K B) = sum(B * f) and K is never multiplied.
        rest = inner(penalty / 2 * model.dual - sign_term, model.fitted)
        return _core.tube_objective(targets - model.fitted, weights, epsilon) + rest

    model = solve(targets + sign_term)
    objectives = [objective(model)]
    previous: tuple[RidgeFit, Floats, float] | None = None
    for _ in track(range(max_iter), "regression"):
        residuals = targets - model.fitted
        force = _core.tube_weights(residuals, epsilon)[:, None] * residuals + sign_term
        negative_gradient = force - penalty * model.dual
        direction = solve(negative_gradient)
        gain = inner(negative_gradient, direction.fitted)
        if previous is not None:
            last_direction, last_negative_gradient, last_gain = previous
            carried = max(0, (gain - inner(last_negative_gradient, direction.fitted)) / last_gain)
            direction = _advance(direction, last_direction, carried)
        previous = (direction, negative_gradient, gain) if gain > 0 else None
        slope = inner(penalty * model.dual - sign_term, direction.fitted)
        curvature = penalty * inner(direction.dual, direction.fitted)
        step = _core.line_search(residuals, direction.fitted, weights, epsilon, slope, curvature)
        model = _advance(model, direction, step)
        objectives.append(objective(model))
        # The objective may be negative, or tend to zero.
        if objectives[-2] - objectives[-1] <= tol * max(abs(objectives[0]), abs(objectives[-1])):
            return TubeRegression(model, objectives, True)
    return TubeRegression(model, objectives, False)


def _advance(model: RidgeFit, direction: RidgeFit, step: float) -> RidgeFit:
    return RidgeFit(*(part + step * change for part, change in zip(model, direction, strict=True)))
