"""A cut for the scores of a method that has no usable one of its own."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from fastml._core.arrays import Floats, Matrix
from fastml._estimator.training import TrainingData
from fastml._solvers.calibration import Signals
from fastml._solvers.groups import MIN_EXAMPLES, Holdout, plan_holdout
from fastml._solvers.kernel_ridge.exact import PILOT_ROWS, ExactRidge
from fastml._solvers.kernel_ridge.search import usual_kernels
from fastml._solvers.label_sets import best_cut

# Lighter noise hardly moves the best cut.
_MIN_RATE = 0.05


def cut_under_noise(score: Callable[[Matrix], Floats], data: TrainingData) -> float | None:
    """Where the noise model expects the fewest errors on a sample; None if it sees little noise."""
    step = 1 + len(data.Y) // PILOT_ROWS
    data = data.take(np.arange(0, len(data.Y), step))
    holdout = plan_holdout(data.X, None, data.sample_weight)
    weights = data.weights
    if not holdout.groups.any():
        return None
    ridge = ExactRidge(data.X, usual_kernels(data.X, weights)[0], None, weights)
    fit = ridge.held_out(data.Y.astype(float), holdout)
    rate, proba = expected_truth(fit.signals, fit.target_means, data, holdout)
    return None if rate < _MIN_RATE else best_cut(score(data.X), proba, weights)


def expected_truth(
    held_out: Floats, centre: Floats, data: TrainingData, holdout: Holdout
) -> tuple[float, Floats]:
    """The rate of uniform noise, and each label's probability, from scores less their `centre`."""
    signals = Signals(held_out.copy(), centre, data.Y, data.weights)
    rates, estimate = signals.estimate_rates(holdout.count_examples(data.Y) >= MIN_EXAMPLES)
    _, logits = signals.calibrate(rates)
    return estimate.rate, expit(logits)
