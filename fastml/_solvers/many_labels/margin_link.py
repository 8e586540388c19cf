"""From the held-out scores of linear models or trees to probabilities, however many the labels.

All labels share six parameters, so that a rare one needs no examples of its own:
logit p = slope * asinh((score - centre) / width) + offset, where the offset and the logarithm of
the slope are linear in the logarithm of the label's frequency. They are fitted to a histogram.
"""

import numpy as np
from scipy.special import expit

from fastml._core.arrays import Floats, Matrix
from fastml._solvers.calibration import Calibration
from fastml._solvers.layout import Layout
from fastml._solvers.linalg import matmul
from fastml._solvers.noise.link import MAX_LOGIT, Link, tag_probability

_LOWEST = -30
_HIGHEST = 5
_BINS_PER_UNIT = 100
_N_BINS = (_HIGHEST - _LOWEST) * _BINS_PER_UNIT + 1
# More labels than this are pooled, in groups whose frequencies are this many to a factor of e.
_MAX_GROUPS = 100
_GROUPS_PER_NAT = 4
# Log slope and its trend, offset and its trend, centre, log width: a weak prior, and bounds.
_PRIOR = np.array([0.7, 0.0, -2.0, 0.0, -0.9, -1.2])
_PRECISIONS = np.array([0.5, 20.0, 0.05, 2.0, 1.0, 0.5])
_LOWER, _UPPER = np.transpose([(-5, 5), (-0.5, 0.5), (-30, 30), (-3, 3), (-10, 2), (-3.5, 2)])
_MAX_STEPS = 60


class Histogram:
    """The weight of the cells and of their targets, by group of labels and by score."""

    def __init__(self, counts: Floats, weights: Floats) -> None:
        """`counts` are the weighted sums of each label's targets, over rows with these weights."""
        self.unit = weights.mean()
        self.n_rows = weights.sum()
        self.shares = counts / self.n_rows
        keys = np.round(_GROUPS_PER_NAT * np.log(counts / self.unit + 0.5))
        keys = keys if len(keys) > _MAX_GROUPS else np.arange(len(keys))
        self.groups = np.unique(keys, return_inverse=True)[1]
        self.totals, self.hits = np.zeros((2, _N_BINS * (self.groups.max() + 1)))

    def add(self, layout: Layout, scores: Floats, targets: Matrix, weights: Floats) -> None:
        """The cells must have been chosen without regard to `targets`, which is CSR."""
        places = (
            np.clip(scores, _LOWEST, _HIGHEST) - (_LOWEST - 0.5 / _BINS_PER_UNIT)
        ) * _BINS_PER_UNIT
        bins = places.astype(np.intp) + layout.of_labels(_N_BINS * self.groups)
        each = (
            None
            if np.all(weights == 1)
            else np.broadcast_to(layout.of_rows(weights), bins.shape).ravel()
        )
        self.totals += np.bincount(bins.ravel(), each, len(self.totals))
        cells = targets.tocoo()
        listed = layout.has(cells.row, cells.col)
        rows = cells.row[listed]
        labels = cells.col[listed]
        hits = cells.data[listed] * weights[rows]
        self.hits += np.bincount(bins[layout.find(rows, labels)], hits, len(self.hits))

    def calibrate(self, rates: Floats | None = None) -> tuple[Calibration, float]:
        """The calibration under uniform noise at `rates`, and its negative log posterior."""
        rates = np.zeros(len(self.shares)) if rates is None else rates
        floor = (0.5 * self.unit + np.sqrt(rates * self.n_rows * self.unit)) / self.n_rows
        frequencies = np.maximum((self.shares - rates) / (1 - rates), 0) + floor
        trends = np.log(frequencies) - np.average(np.log(frequencies), weights=frequencies)
        filled = np.flatnonzero(self.totals)
        groups = filled // _N_BINS
        scores = filled % _N_BINS / _BINS_PER_UNIT + _LOWEST
        trend, rate = (
            (np.bincount(self.groups, part) / np.bincount(self.groups))[groups]
            for part in (trends, rates)
        )
        hits = self.hits[filled] / self.unit
        totals = self.totals[filled] / self.unit

        def evaluate(point: Floats) -> tuple[float, Floats, Floats]:
            """The loss, its gradient, and Fisher's information."""
            slopes = np.exp(point[0] + point[1] * trend)
            x = (scores - point[4]) / np.exp(point[5])
            bent = slopes * np.arcsinh(x)
            steepness = slopes / np.sqrt(1 + x * x)
            p = expit(np.clip(bent + point[2] + point[3] * trend, -MAX_LOGIT, MAX_LOGIT))
            on = tag_probability(p, rate)
            off = (1 - p) * (1 - rate)
            change = point - _PRIOR
            value = -np.sum(hits * np.log(on) + (totals - hits) * np.log(off))
            shifts = -steepness / np.exp(point[5]), -steepness * x
            jacobian = np.array([bent, bent * trend, np.ones(len(p)), trend, *shifts])
            gradient = np.einsum("kb,b->k", jacobian, p * (totals - hits / on))
            information = matmul(jacobian * (totals * off * p * p / on), jacobian.T)
            value += _PRECISIONS @ change**2 / 2
            return value, gradient + _PRECISIONS * change, information + np.diag(_PRECISIONS)

        # Levenberg-Marquardt.
        point = _PRIOR.copy()
        damping = 1e-3
        point[2:4] += np.log(self.shares.max() + 1e-9) / 2, 0.5
        value, gradient, information = evaluate(point)
        for _ in range(_MAX_STEPS):
            is_free = np.where(gradient > 0, point > _LOWER, point < _UPPER)
            damped = information * np.outer(is_free, is_free)
            damped += np.diag(damping * np.diag(information))
            step = -np.linalg.solve(damped, gradient * is_free)
            if -step @ gradient < 1e-2:
                break
            trial = np.clip(point + step / max(1, np.abs(step).max()), _LOWER, _UPPER)
            if (outcome := evaluate(trial))[0] < value:
                point = trial
                value, gradient, information = outcome
                damping = damping / 5
            else:
                damping *= 10
        a, a_trend, b, b_trend, centre, log_width = point
        link = Link(np.exp(a + a_trend * trends), b + b_trend * trends)
        calibration = Calibration(
            np.full(len(trends), centre), None, link, 0.0, float(np.exp(log_width))
        )
        return calibration, float(value)
