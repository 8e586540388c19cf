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

# The histogram's range of scores, to which they are clipped, and its resolution.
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
_LOWER = np.array([-5, -0.5, -30, -3, -10, -3.5])
_UPPER = np.array([5, 0.5, 30, 3, 2, 2])
# The fit ends after so many steps, or when a step promises less than this.
_MAX_STEPS = 60
_TOLERANCE_NATS = 1e-2


class Histogram:
    """The weight of the cells and of their targets, by group of labels and by score."""

    def __init__(self, counts: Floats, weights: Floats) -> None:
        """`counts` are the weighted sums of each label's targets, over rows with these weights."""
        self.unit = weights.mean()
        self.n_rows = weights.sum()
        self.shares = counts / self.n_rows
        if len(counts) > _MAX_GROUPS:
            keys = np.round(_GROUPS_PER_NAT * np.log(counts / self.unit + 0.5))
        else:
            keys = np.arange(len(counts))
        self.groups = np.unique(keys, return_inverse=True)[1]
        size = _N_BINS * (self.groups.max() + 1)
        self.totals = np.zeros(size)
        self.hits = np.zeros(size)

    def add(self, layout: Layout, scores: Floats, targets: Matrix, weights: Floats) -> None:
        """The cells must have been chosen without regard to `targets`, which is CSR."""
        lowest_edge = _LOWEST - 0.5 / _BINS_PER_UNIT
        places = (np.clip(scores, _LOWEST, _HIGHEST) - lowest_edge) * _BINS_PER_UNIT
        bins = places.astype(np.intp) + layout.of_labels(_N_BINS * self.groups)
        cell_weights = None
        if np.any(weights != 1):
            cell_weights = np.broadcast_to(layout.of_rows(weights), bins.shape).ravel()
        self.totals += np.bincount(bins.ravel(), cell_weights, len(self.totals))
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
        group_sizes = np.bincount(self.groups)
        trend = (np.bincount(self.groups, trends) / group_sizes)[groups]
        rate = (np.bincount(self.groups, rates) / group_sizes)[groups]
        hits = self.hits[filled] / self.unit
        totals = self.totals[filled] / self.unit

        def evaluate(point: Floats) -> tuple[float, Floats, Floats]:
            """The loss, its gradient, and Fisher's information."""
            log_slope, slope_trend, offset, offset_trend, centre, log_width = point
            slopes = np.exp(log_slope + slope_trend * trend)
            width = np.exp(log_width)
            x = (scores - centre) / width
            bent = slopes * np.arcsinh(x)
            steepness = slopes / np.sqrt(1 + x * x)
            p = expit(np.clip(bent + offset + offset_trend * trend, -MAX_LOGIT, MAX_LOGIT))
            on = tag_probability(p, rate)
            off = (1 - p) * (1 - rate)
            change = point - _PRIOR
            value = -np.sum(hits * np.log(on) + (totals - hits) * np.log(off))
            jacobian = np.array(
                [bent, bent * trend, np.ones(len(p)), trend, -steepness / width, -steepness * x]
            )
            gradient = np.einsum("kb,b->k", jacobian, p * (totals - hits / on))
            information = matmul(jacobian * (totals * off * p * p / on), jacobian.T)
            value += _PRECISIONS @ change**2 / 2
            return value, gradient + _PRECISIONS * change, information + np.diag(_PRECISIONS)

        # Levenberg-Marquardt.
        point = _PRIOR.copy()
        damping = 1e-3
        point[2] += np.log(self.shares.max() + 1e-9) / 2  # the offset
        point[3] += 0.5  # its trend
        value, gradient, information = evaluate(point)
        for _ in range(_MAX_STEPS):
            is_free = np.where(gradient > 0, point > _LOWER, point < _UPPER)
            damped = information * np.outer(is_free, is_free)
            damped += np.diag(damping * np.diag(information))
            step = -np.linalg.solve(damped, gradient * is_free)
            if -step @ gradient < _TOLERANCE_NATS:
                break
            trial = np.clip(point + step / max(1, np.abs(step).max()), _LOWER, _UPPER)
            trial_value, trial_gradient, trial_information = evaluate(trial)
            if trial_value < value:
                point = trial
                value = trial_value
                gradient = trial_gradient
                information = trial_information
                damping = damping / 5
            else:
                damping *= 10
        log_slope, slope_trend, offset, offset_trend, centre, log_width = point
        link = Link(np.exp(log_slope + slope_trend * trends), offset + offset_trend * trends)
        centres = np.full(len(trends), centre)
        calibration = Calibration(centres, mixing=None, link=link, width=float(np.exp(log_width)))
        return calibration, float(value)
