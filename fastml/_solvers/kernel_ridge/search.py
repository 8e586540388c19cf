"""Chooses a scaling and a kernel by held-out error on the labels as given."""

import numpy as np

from fastml._core.arrays import Bools, Floats, Matrix, column_means, nonzeros_by_column
from fastml._runtime.progress import track
from fastml._solvers.groups import Holdout
from fastml._solvers.kernel_ridge.exact import PILOT_ROWS, ExactRidge, penalty_unit
from fastml._solvers.kernels import KernelChoice
from fastml._solvers.sampling import sample_rows

# Kernels are compared on so many labels: those whose frequencies are nearest to a half.
_MAX_LABELS = 100
# Features with no more than this share of non-zeros are treated as counts of words.
MAX_TEXT_DENSITY = 0.25
# The best kind of kernel is also tried at these multiples of its width.
_WIDTH_FACTORS = (0.7, 2)

# The first of each list is the default, unless another is significantly better.
_GAUSSIANS = [KernelChoice("gaussian", "standard", 0.6), KernelChoice("gaussian", "none", 0.6)]
_FOR_MEASUREMENTS = [KernelChoice("laplacian", "standard", 0.5), *_GAUSSIANS]
_FOR_COUNTS = [KernelChoice("gaussian", "tfidf", 0.6), *_GAUSSIANS]


def is_mostly_zeros(X: Matrix, weights: Floats) -> bool:
    return bool(nonzeros_by_column(X, weights).mean() <= MAX_TEXT_DENSITY * weights.sum())


def usual_kernels(X: Matrix, weights: Floats) -> list[KernelChoice]:
    return _FOR_COUNTS if is_mostly_zeros(X, weights) else _FOR_MEASUREMENTS


def choose_kernel(
    X: Matrix, labels: Bools, holdout: Holdout, weights: Floats, random: np.random.RandomState
) -> tuple[KernelChoice, float]:
    """Compare kinds of kernel on a sample, then widths. Return the best, and its penalty there."""
    rows = np.sort(random.permutation(sample_rows(len(labels)))[:PILOT_ROWS])
    X = X[rows]
    labels = labels[rows]
    weights = weights[rows]
    holdout = holdout.take(rows)
    best, *rivals = usual_kernels(X, weights)
    unit = penalty_unit(weights)
    shares = column_means(labels, weights)
    if not holdout.groups.any():
        return best, unit
    variances = shares * (1 - shares)
    most_varied = np.argsort(-variances, kind="stable")[:_MAX_LABELS]
    targets = labels[:, most_varied].astype(float)

    residuals = holdout.centre(targets.copy(), targets, weights)
    penalties: dict[KernelChoice, float] = {}

    def errors_of(choice: KernelChoice) -> Floats:
        ridge = ExactRidge(X, choice, None, weights)
        held_out = ridge.held_out(targets, holdout, start=penalties.get(best, unit))
        penalties[choice] = held_out.penalty
        return np.mean((held_out.signals - residuals) ** 2, axis=1)

    errors = {best: errors_of(best)}

    def mean_error(choice: KernelChoice) -> float:
        return round(np.average(errors[choice], weights=weights), 10)

    def winner(holder: KernelChoice, rivals: list[KernelChoice]) -> KernelChoice:
        clearly_better = []
        for rival in track(rivals, "choosing the kernel"):
            errors[rival] = errors_of(rival)
            if _is_clearly_lower(errors[rival], errors[holder], weights):
                clearly_better.append(rival)
        return min(clearly_better, key=mean_error, default=holder)

    best = winner(best, rivals)
    best = winner(best, [best._replace(width=best.width * factor) for factor in _WIDTH_FACTORS])
    return best, penalties[best]


def _is_clearly_lower(errors: Floats, others: Floats, weights: Floats) -> bool:
    """By two standard errors. Under heavy noise, smaller differences are mostly chance."""
    gains = others - errors
    mean = np.average(gains, weights=weights)
    variance = np.average((gains - mean) ** 2, weights=weights) / max(len(gains), weights.sum())
    return bool(mean > 2 * np.sqrt(variance) + 1e-10)
