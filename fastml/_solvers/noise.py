"""The noise model: a true label is always a candidate, and a false one is with probability rho.

So P(candidate | x) = rho + (1 - rho) p(x), where p is the probability that the label is true.
Here logit p = slope * scale_j * signal + offset_j, and the signal is a model's score, less what
it would be without features. Everything is fitted to scores for rows that the model did not see.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.special import expit, logit

from fastml import _fields as f
from fastml._core.arrays import Bools, Floats, column_means, column_sums
from fastml._memory import row_blocks
from fastml._progress import track

# Beyond this, a probability would round to 0 or 1.
MAX_LOGIT = 30.0
# Weak Gaussian priors, which only matter for constant labels and separable scores.
_OFFSET_PRECISION = 0.1
_SLOPE_PRECISION = 0.01
_USUAL_SLOPE = 4.0
# In nats for each unit of rate, so that a flat likelihood means clean labels.
_RATE_PENALTY = 1.0
# Half the 95% point of chi-squared with one degree of freedom.
_INTERVAL_NATS = 1.92
_MAX_SEARCH_ROWS, _MAX_SEARCH_CELLS = 20_000, 400_000
_MAX_NEWTON_STEPS = 50


class Evidence(NamedTuple):
    """What is known of each (row, label) pair."""

    # 0 or 1 for a candidate; once the noise is removed, any probability.
    targets: NDArray[Any]
    row_weights: Floats
    # Where a person has said that a candidate is true, and where that it is false.
    confirmed: Bools | None = None
    rejected: Bools | None = None

    def take(self, rows: Any, labels: Any = np.s_[:]) -> Self:
        verdicts = (None if part is None else part[rows][:, labels] for part in self[2:])
        return type(self)(self.targets[rows][:, labels], self.row_weights[rows], *verdicts)

    def shares(self) -> Floats:
        """The share of rows that have each label."""
        return column_means(self.targets, self.row_weights)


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


class RateEstimate(NamedTuple):
    rate: float
    interval: tuple[float, float]


def posterior(p: Floats, evidence: Evidence, rates: Floats | float) -> Floats:
    """The probability that each label is true, given its prior `p` and the evidence."""
    belief = evidence.targets * p / (p + (1 - p) * rates)
    if evidence.confirmed is not None:
        belief[evidence.confirmed] = 1
        belief[evidence.rejected] = 0
    return belief


def estimate_rate(signals: Floats, evidence: Evidence) -> RateEstimate:
    """The one rate for all labels of highest likelihood, and its 95% profile interval."""
    if signals.size == 0:
        return RateEstimate(0.0, (0.0, 1.0))
    n_rows, n_labels = signals.shape
    random = np.random.default_rng(0)
    rows = np.sort(random.permutation(n_rows)[:_MAX_SEARCH_ROWS])
    labels = np.sort(random.permutation(n_labels)[: _MAX_SEARCH_CELLS // len(rows)])
    signals, evidence = signals[np.ix_(rows, labels)], evidence.take(rows, labels)
    costs: dict[float, float] = {}

    def cost(rate: float) -> float:
        costs[rate] = _Likelihood(signals, evidence, np.full(signals.shape[1], rate)).minimise()[1]
        return costs[rate] + _RATE_PENALTY * rate

    # The minimum can be narrow and just under the share of candidates, so the grid crowds there.
    grid = 0.995 * evidence.shares().mean() * np.sin(np.linspace(0, np.pi / 2, 9))
    nearest = int(np.argmin([cost(rate) for rate in track(grid, "estimating the noise")]))
    bounds = grid[max(nearest - 1, 0)], grid[min(nearest + 1, len(grid) - 1)]
    minimize_scalar(cost, bounds=bounds, method="bounded", options={"xatol": 0.01 * grid[-1]})
    rates, values = np.array(sorted(costs.items())).T
    fine = np.linspace(0, grid[-1], 500)
    plausible = fine[np.interp(fine, rates, values) <= values.min() + _INTERVAL_NATS]
    best = float(rates[np.argmin(values + _RATE_PENALTY * rates)])
    return RateEstimate(
        best, (float(plausible.min(initial=best)), float(plausible.max(initial=best)))
    )


def fit_link(signals: Floats, evidence: Evidence, rates: Floats) -> Link:
    """The link of highest likelihood, given each label's rate."""
    return _Likelihood(signals, evidence, rates).minimise()[0]


class _Likelihood:
    """The negative log posterior of (slope, *offsets) at fixed rates."""

    def __init__(self, signals: Floats, evidence: Evidence, rates: Floats) -> None:
        self.signals, self.evidence, self.rates = signals, evidence, rates
        n_rows, shares = evidence.row_weights.sum(), evidence.shares()
        # A label cannot be shown to be rarer than the sampling error of its share.
        margin = np.minimum(np.sqrt(shares * (1 - shares) / n_rows) / (1 - rates) + 1 / n_rows, 0.5)
        frequencies = np.clip((shares - rates) / (1 - rates), margin, 1 - margin)
        # A rare label's scores vary less, for the same change in its odds.
        self.scales = 0.5 / np.sqrt(frequencies * (1 - frequencies)) / (1 - rates)
        self.start = np.append(_USUAL_SLOPE / 2, logit(frequencies))
        self.prior = np.append(_USUAL_SLOPE, np.full(len(rates), logit(frequencies.mean())))
        self.precisions = np.append(_SLOPE_PRECISION, np.full(len(rates), _OFFSET_PRECISION))

    def minimise(self) -> tuple[Link, float]:
        """Fisher scoring, with steps halved until they help."""
        point = self.start
        value, step, expected_fall = self._evaluate(point)
        for _ in range(_MAX_NEWTON_STEPS):
            if expected_fall < 1e-3:
                break
            trial = point + step
            trial[0] = max(trial[0], 0)
            outcome = self._evaluate(trial)
            if outcome[0] < value:
                point, (value, step, expected_fall) = trial, outcome
            else:
                step, expected_fall = step / 2, expected_fall / 2
        return self._link(point), value

    def _link(self, point: Floats) -> Link:
        return Link(point[0] * self.scales, point[1:])

    def _evaluate(self, point: Floats) -> tuple[float, Floats, float]:
        """The value, the scoring step, and the fall that the step should bring."""
        link = self._link(point)
        blocks = row_blocks(len(self.signals), 512 * len(self.rates))
        sums = np.sum([self._block_sums(link, rows) for rows in blocks], axis=0)
        likelihood, errors, slope_errors, weights, cross, slope_weights = sums
        pull = self.precisions * (self.prior - point)
        descent = np.append(slope_errors @ self.scales, errors) + pull
        # Offsets meet only the slope, so the system is solved by eliminating them.
        weights, cross = weights + _OFFSET_PRECISION, cross * self.scales
        curvature = slope_weights @ self.scales**2 + _SLOPE_PRECISION - cross @ (cross / weights)
        slope_step = max((descent[0] - cross @ (descent[1:] / weights)) / curvature, -point[0])
        step = np.append(slope_step, (descent[1:] - cross * slope_step) / weights)
        return pull @ (self.prior - point) / 2 - likelihood.sum(), step, descent @ step / 2

    def _block_sums(self, link: Link, rows: slice) -> list[Floats]:
        signals, evidence = self.signals[rows], self.evidence.take(rows)
        p = expit(link(signals))
        falsely_on, off = (1 - p) * self.rates, (1 - p) * (1 - self.rates)
        on = p + falsely_on
        weights = off * p * p / on
        if evidence.confirmed is not None:
            assert evidence.rejected is not None
            on = np.where(evidence.rejected, falsely_on + (1 - p) * 1e-12, on)
            on = np.where(evidence.confirmed, p, on)
            weights = np.where(evidence.confirmed | evidence.rejected, p * (1 - p), weights)
        likelihood = evidence.targets * np.log(on) + (1.0 - evidence.targets) * np.log(off)
        errors, cross = posterior(p, evidence, self.rates) - p, weights * signals
        parts = likelihood, errors, errors * signals, weights, cross, cross * signals
        return [column_sums(part, evidence.row_weights) for part in parts]
