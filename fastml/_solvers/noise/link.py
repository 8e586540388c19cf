"""The link from a model's held-out scores to the probability p that a label is true.

Under uniform noise a true label is always a tag, and a false one is with probability rho, so
P(tag) = rho + (1 - rho) p. Here logit p = slope * scale_j * signal + offset_j, where the signal is
a score, less what it would be without features. It is fitted to a histogram of each label's
signals, so a step costs the same for any number of rows.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from fastml import _core
from fastml._checks import fields as f
from fastml._core.arrays import Floats
from fastml._runtime.memory import row_blocks

# Beyond this, a probability would round to 0 or 1.
MAX_LOGIT = 30.0
# Weak Gaussian priors, which only matter for constant labels and separable scores.
_OFFSET_PRECISION = 0.1
_SLOPE_PRECISION = 0.01
_USUAL_SLOPE = 4.0
# The fit ends after so many steps, or when a step promises less than this.
_MAX_NEWTON_STEPS = 50
_TOLERANCE_NATS = 1e-3
# The knots of each label's histogram.
_N_KNOTS = 128


@dataclass
class Link:
    """Takes signals to the log odds that labels are true."""

    slopes: Floats
    offsets: Floats

    def __call__(self, signals: Floats, out: Floats | None = None) -> Floats:
        logits = np.multiply(signals, self.slopes, out=out)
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


class BinnedSignals(NamedTuple):
    """Knots x labels. Each row's weight is shared between the two knots around its signal."""

    signals: Floats
    totals: Floats
    hits: Floats

    @classmethod
    def of(cls, signals: Floats, targets: NDArray[Any], weights: Floats) -> Self:
        """Knots are even within a standard deviation of 0, and further apart in the tails."""
        n_labels = signals.shape[1]
        spreads = np.sqrt(np.einsum("i,ij,ij->j", weights, signals, signals) / weights.sum()) + 1e-9
        low = np.arcsinh(signals.min(axis=0) / spreads)
        high = np.arcsinh(signals.max(axis=0) / spreads + 1e-6)
        knots = spreads * np.sinh(np.linspace(low, high, _N_KNOTS))
        flat = knots.ravel()
        gaps = np.diff(knots, axis=0).ravel()
        totals = np.zeros(knots.size)
        hits = np.zeros(knots.size)
        for rows in row_blocks(len(signals), 64 * n_labels):
            places = (np.arcsinh(signals[rows] / spreads) - low) * ((_N_KNOTS - 1) / (high - low))
            below = np.minimum(places.astype(np.intp), _N_KNOTS - 2)
            below = below * n_labels + np.arange(n_labels)  # as an index of `flat`
            upper = np.clip((signals[rows] - flat[below]) / gaps[below], 0, 1) * weights[rows, None]
            for knot, part in [(below, weights[rows, None] - upper), (below + n_labels, upper)]:
                totals += np.bincount(knot.ravel(), part.ravel(), knots.size)
                hits += np.bincount(knot.ravel(), (part * targets[rows]).ravel(), knots.size)
        knots = np.ascontiguousarray(knots, float)
        return cls(knots, totals.reshape(knots.shape), hits.reshape(knots.shape))


def fit_link(binned: BinnedSignals, rates: Floats) -> LinkFit:
    """The most probable link, given each label's rate. At rate 0, targets may be probabilities."""
    return _Likelihood(binned, rates).minimise()


class _Point(NamedTuple):
    value: float
    step: Floats
    expected_decrease: float
    costs: Floats


class _Likelihood:
    """The negative log posterior of (slope, *offsets) at fixed rates."""

    def __init__(self, binned: BinnedSignals, rates: Floats) -> None:
        self.binned = binned
        self.rates = rates.astype(float)
        n_rows = binned.totals[:, 0].sum()
        shares = binned.hits.sum(axis=0) / n_rows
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
        current = self._evaluate(point)
        length = 1.0
        for _ in range(_MAX_NEWTON_STEPS):
            if length * current.expected_decrease < _TOLERANCE_NATS:
                break
            trial = point + length * current.step
            trial[0] = max(trial[0], 0)
            outcome = self._evaluate(trial)
            if outcome.value < current.value:
                point = trial
                current = outcome
                length = 1.0
            else:
                length /= 2
        return LinkFit(self._link(point), current.costs)

    def _link(self, point: Floats) -> Link:
        return Link(point[0] * self.scales, point[1:])

    def _evaluate(self, point: Floats) -> _Point:
        step, decrease, costs = _core.link_step(
            self.binned, self.rates, self.scales, self.prior, self.precisions, point, MAX_LOGIT
        )
        return _Point(costs.sum(), step, decrease, costs)
