"""Fisher scoring for the link from binned signals to probabilities."""

import numpy as np
from scipy.special import expit

from fastml._core.arrays import Floats

__all__ = ["link_step"]


def link_step(
    binned: tuple[Floats, Floats, Floats],
    rates: Floats,
    scales: Floats,
    prior: Floats,
    precisions: Floats,
    point: Floats,
    max_logit: float,
) -> tuple[Floats, float, Floats]:
    """The step from `point`, the decrease that it promises, and each label's cost there.

    `binned` has the knots' signals, weights and weights of tags, as C-ordered knots x labels.
    `point` is (slope, *offsets), with Gaussian priors. The step keeps the slope at 0 or more.
    """
    signals, totals, hits = binned
    signals = signals * scales
    p = expit(np.clip(point[0] * signals + point[1:], -max_logit, max_logit))
    on = p + (1 - p) * rates
    off = (1 - p) * (1 - rates)
    errors = p * (hits / on - totals)
    weights = totals * off * p * p / on
    prior_gradient = precisions * (prior - point)
    products = weights * signals
    gradient = np.append(np.vdot(errors, signals), errors.sum(axis=0)) + prior_gradient
    # The offset block is diagonal: use its Schur complement.
    diagonal = weights.sum(axis=0) + precisions[1:]
    cross = products.sum(axis=0)
    curvature = np.vdot(products, signals) + precisions[0] - cross @ (cross / diagonal)
    slope_step = max((gradient[0] - cross @ (gradient[1:] / diagonal)) / curvature, -point[0])
    step = np.append(slope_step, (gradient[1:] - cross * slope_step) / diagonal)
    likelihood = np.sum(hits * np.log(on) + (totals - hits) * np.log(off), axis=0)
    penalties = prior_gradient * (prior - point) / 2
    return step, gradient @ step / 2, penalties[1:] - likelihood + penalties[0] / len(rates)
