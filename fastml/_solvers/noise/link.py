"""The link from a model's held-out scores to the probability p that a label is true.

Under uniform noise a true label is always a tag, and a false one is with probability rho, so
P(tag) = rho + (1 - rho) p. Here logit p = slope * scale_j * signal + offset_j, where the signal is
a score, less what it would be without features.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from fastml import _fields as f
from fastml._core.arrays import Floats, column_means, column_sums
from fastml._memory import row_blocks

# Beyond this, a probability would round to 0 or 1.
MAX_LOGIT = 30.0
# Weak Gaussian priors, which only matter for constant labels and separable scores.
_OFFSET_PRECISION = 0.1
_SLOPE_PRECISION = 0.01
_USUAL_SLOPE = 4.0
_MAX_NEWTON_STEPS = 50


@dataclass
class Link:
    """Takes signals to the log odds that labels are true."""

    slopes: Floats
    offsets: Floats

    def __call__(self, signals: Floats) -> Floats:
        logits = signals * self.slopes
        logits += self.offsets
        return np.clip(logits, -MAX_LOGIT, MAX_LOGIT, out=logits)


LINK_FIELD = f.record(Link, slopes=f.floats("labels"), offsets=f.floats("labels"))


class LinkFit(NamedTuple):
    link: Link
    # By label: its part of the negative log posterior.
    costs: Floats


def tag_probability(p: Floats, rates: Floats) -> Floats:
    """The probability of a tag, if the label is true with probability `p`."""
    return p + (1 - p) * rates


def fit_link(signals: Floats, targets: NDArray[Any], weights: Floats, rates: Floats) -> LinkFit:
    """The most probable link, given each label's rate. At rate 0, targets may be probabilities."""
    return _Likelihood(signals, targets, weights, rates).minimise()


class _Point(NamedTuple):
    value: float
    step: Floats
    expected_decrease: float
    costs: Floats


class _Likelihood:
    """The negative log posterior of (slope, *offsets) at fixed rates."""

    def __init__(
        self, signals: Floats, targets: NDArray[Any], weights: Floats, rates: Floats
    ) -> None:
        self.signals, self.targets, self.weights, self.rates = signals, targets, weights, rates
        n_rows, shares = weights.sum(), column_means(targets, weights)
        # A label cannot be shown to be rarer than the sampling error of its share.
        error = np.sqrt(np.maximum(shares * (1 - shares), 0) / n_rows)
        margin = np.minimum(error / (1 - rates) + 1 / n_rows, 0.5)
        frequencies = np.clip((shares - rates) / (1 - rates), margin, 1 - margin)
        # A rare label's scores vary less, for the same change in its odds.
        self.scales = 0.5 / np.sqrt(frequencies * (1 - frequencies)) / (1 - rates)
        self.start = np.append(_USUAL_SLOPE / 2, logit(frequencies))
        self.prior = np.append(_USUAL_SLOPE, np.full(len(rates), logit(frequencies.mean())))
        self.precisions = np.append(_SLOPE_PRECISION, np.full(len(rates), _OFFSET_PRECISION))

    def minimise(self) -> LinkFit:
        """Fisher scoring, with steps halved until they help."""
        point = self.start
        current, length = self._evaluate(point), 1.0
        for _ in range(_MAX_NEWTON_STEPS):
            if length * current.expected_decrease < 1e-3:
                break
            trial = point + length * current.step
            trial[0] = max(trial[0], 0)
            if (outcome := self._evaluate(trial)).value < current.value:
                point, current, length = trial, outcome, 1.0
            else:
                length /= 2
        return LinkFit(self._link(point), current.costs)

    def _link(self, point: Floats) -> Link:
        return Link(point[0] * self.scales, point[1:])

    def _evaluate(self, point: Floats) -> _Point:
        link = self._link(point)
        blocks = row_blocks(len(self.signals), 512 * len(self.rates))
        sums = np.sum([self._block_sums(link, rows) for rows in blocks], axis=0)
        likelihood, errors, slope_errors, weights, cross, slope_weights = sums
        prior_gradient = self.precisions * (self.prior - point)
        descent = np.append(slope_errors @ self.scales, errors) + prior_gradient
        # The offset block is diagonal: use its Schur complement.
        weights, cross = weights + _OFFSET_PRECISION, cross * self.scales
        curvature = slope_weights @ self.scales**2 + _SLOPE_PRECISION - cross @ (cross / weights)
        slope_step = max((descent[0] - cross @ (descent[1:] / weights)) / curvature, -point[0])
        step = np.append(slope_step, (descent[1:] - cross * slope_step) / weights)
        penalties = prior_gradient * (self.prior - point) / 2
        costs = penalties[1:] - likelihood + penalties[0] / len(weights)
        return _Point(costs.sum(), step, descent @ step / 2, costs)

    def _block_sums(self, link: Link, rows: slice) -> list[Floats]:
        signals, targets = self.signals[rows], self.targets[rows]
        p = expit(link(signals))
        on, off = tag_probability(p, self.rates), (1 - p) * (1 - self.rates)
        weights = off * p * p / on
        likelihood = targets * np.log(on) + (1.0 - targets) * np.log(off)
        errors, cross = targets * p / on - p, weights * signals
        parts = likelihood, errors, errors * signals, weights, cross, cross * signals
        return [column_sums(part, self.weights[rows]) for part in parts]
