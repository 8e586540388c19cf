"""The rate of uniform noise, which shows where the features rule a label out."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from fastml._core.arrays import Bools, Floats, column_means
from fastml._runtime.progress import track
from fastml._solvers.noise.link import BinnedSignals, fit_link

# A linear penalty on the rate, in nats, so that a flat likelihood gives a rate of 0.
_RATE_PENALTY = 1.0
# Half the 95% point of chi-squared with one degree of freedom.
_INTERVAL_NATS = 1.92
# What it costs to call a label clean among noisy ones, and the share of labels that may be.
_EXEMPTION_NATS = 5.0
_MAX_EXEMPT_SHARE = 1 / 3
# Signals beyond this many of a label's standard deviations are compressed, if that fits better.
# They would flatten the link, whose lower tail would then stand in for the noise.
_LINEAR_SPREADS = 0.5
# The rate is estimated from a sample of at most so many rows and cells.
_MAX_SEARCH_ROWS = 20_000
_MAX_SEARCH_CELLS = 400_000
# The search starts from so many rates, up to this share of the labels' median frequency.
_N_GRID_RATES = 9
_HIGHEST_SHARE = 0.995


class RateEstimate(NamedTuple):
    rate: float
    interval: tuple[float, float]


def estimate_rate(signals: Floats, tags: Bools, weights: Floats) -> RateEstimate:
    """The rate of highest likelihood, and its 95% interval.

    A few labels may be exempt from it, so that one rare, clean label cannot hide the noise.
    """
    if signals.size == 0:
        return RateEstimate(0.0, (0.0, 1.0))
    n_rows, n_labels = signals.shape
    random = np.random.default_rng(0)
    rows = np.sort(random.permutation(n_rows)[:_MAX_SEARCH_ROWS])
    labels = np.sort(random.permutation(n_labels)[: _MAX_SEARCH_CELLS // len(rows)])
    signals = signals[np.ix_(rows, labels)]
    tags = tags[rows][:, labels]
    weights = weights[rows]
    shares = column_means(tags, weights)
    spreads = np.sqrt(shares * (1 - shares)) + 1e-3
    compressed = spreads * np.arcsinh(signals / (_LINEAR_SPREADS * spreads))
    compressed_cost = _Profile(compressed, tags, weights)
    linear_cost = _Profile(signals, tags, weights)
    estimate = _search(compressed_cost)
    if estimate.rate > 0 and linear_cost(estimate.rate) < compressed_cost(estimate.rate):
        return _search(linear_cost)
    return estimate


class _Profile:
    """The negative log likelihood of a rate, at the best link for it."""

    def __init__(self, signals: Floats, tags: Bools, weights: Floats) -> None:
        self.fit = partial(fit_link, BinnedSignals.of(signals, tags, weights))
        self.shares = column_means(tags, weights)
        self.n_rows = weights.sum()
        self.clean = self.fit(np.zeros(len(self.shares))).costs
        self.costs = {0.0: self.clean.sum()}

    def __call__(self, rate: float) -> float:
        if rate not in self.costs:
            noisy = self.fit(np.full(len(self.shares), rate)).costs
            gains = np.maximum(noisy - self.clean - _EXEMPTION_NATS, 0)
            gains = np.sort(gains * is_exempt(rate, self.shares, self.n_rows))[::-1]
            self.costs[rate] = noisy.sum() - gains[: int(_MAX_EXEMPT_SHARE * len(gains))].sum()
        return self.costs[rate] + _RATE_PENALTY * rate


def _search(cost: _Profile) -> RateEstimate:
    # The minimum can be narrow and just under the rarest labels' shares, so the grid crowds there.
    highest = _HIGHEST_SHARE * np.median(cost.shares)
    grid = highest * np.sin(np.linspace(0, np.pi / 2, _N_GRID_RATES))
    nearest = int(np.argmin([cost(rate) for rate in track(grid, "estimating the noise")]))
    bounds = grid[max(nearest - 1, 0)], grid[min(nearest + 1, len(grid) - 1)]
    minimize_scalar(cost, bounds=bounds, method="bounded", options={"xatol": 0.01 * highest})
    rates, values = np.array(sorted(cost.costs.items())).T
    fine = np.linspace(0, highest, 500)
    plausible = fine[np.interp(fine, rates, values) <= values.min() + _INTERVAL_NATS]
    best = float(rates[np.argmin(values + _RATE_PENALTY * rates)])
    low = float(plausible.min(initial=best))
    high = float(plausible.max(initial=best))
    return RateEstimate(best, (low, high))


def is_exempt(rate: float, shares: Floats, n_rows: float) -> Bools:
    """The labels that plainly escape the common rate, even if it is overestimated by a third."""
    return too_rare_for(0.75 * rate, shares, n_rows)


def too_rare_for(rates: Floats | float, shares: Floats, n_rows: float) -> Bools:
    """The labels with fewer tags than noise alone would give them, by four standard errors."""
    return shares < rates - 4 * np.sqrt(rates * (1 - rates) / n_rows)
