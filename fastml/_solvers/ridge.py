"""Kernel ridge regression with a free intercept, and its predictions for held-out rows."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg.blas import dtrmm
from scipy.linalg.lapack import dpotrf, dpotrs, dtrtri

from fastml import _core
from fastml._core.arrays import Floats, Indices, column_means
from fastml._memory import row_blocks
from fastml._progress import track
from fastml._solvers.groups import Holdout, members_by_size
from fastml._solvers.kernels import Kernel

# Penalties are tried in half decades, from 10^-4 to 10^4.
_MAX_HALF_DECADES = 8
_PILOT_ROWS = 700
MIN_PENALTY = 10 ** (-_MAX_HALF_DECADES / 2)


class RidgeFit(NamedTuple):
    """The model kernel(X) @ weights + intercept. Every field is linear in the targets."""

    weights: Floats
    intercept: Floats
    # The training residuals over the penalty. With unit row weights and the exact kernel,
    # they are the weights.
    dual: Floats
    fitted: Floats


class HeldOut(NamedTuple):
    """A model, and what it would predict for each row had that row's group been left out."""

    weights: Floats
    intercept: Floats
    penalty: float
    scores: Floats


class Ridge(Protocol):
    kernel: Kernel
    # The rows that are the kernel's points.
    landmarks: Indices

    def solver(self, penalty: float) -> Callable[[Floats], RidgeFit]:
        """A function that fits any targets. After this call, `held_out` may not be used."""

    def held_out(
        self,
        targets: Floats,
        holdout: Holdout,
        penalty: float | None = None,
        start: float | None = None,
    ) -> HeldOut:
        """Fit with `penalty`, or else with the best one that a search from `start` finds."""

    def smoother(self, holdout: Holdout, penalty: float) -> Callable[[Floats], HeldOut]:
        """`held_out` for any targets, with the work that they share done once."""


class ExactRidge:
    """Ridge regression on a whole kernel matrix, given in its lower triangle with zeros above."""

    def __init__(self, kernel: Kernel, gram: Floats, row_weights: Floats) -> None:
        self.kernel = kernel
        self.row_weights = row_weights
        self.gram, self.landmarks = gram, np.arange(len(gram))

    def solver(self, penalty: float) -> Callable[[Floats], RidgeFit]:
        gram = self.gram
        del self.gram
        return _Factor(gram, penalty, self.row_weights, _core.cholesky_solve).fit

    def held_out(
        self,
        targets: Floats,
        holdout: Holdout,
        penalty: float | None = None,
        start: float | None = None,
    ) -> HeldOut:
        if penalty is not None:
            return self.smoother(holdout, penalty)(targets)
        tried: dict[float, HeldOut] = {}

        def error(scores: Floats) -> float:
            return float(column_means((scores - targets) ** 2, self.row_weights).mean())

        def gain(penalty: float) -> float:
            tried[penalty] = self.smoother(holdout, penalty)(targets)
            return baseline - error(tried[penalty].scores)

        baseline = error(-holdout.centre(np.zeros(targets.shape), targets, self.row_weights))
        start = start or self._guess_start(targets, holdout)
        return tried[choose_penalty(gain, start, penalty_unit(self.row_weights))]

    def smoother(self, holdout: Holdout, penalty: float) -> Callable[[Floats], HeldOut]:
        """With H the matrix that takes targets to weights, a group's residuals are H_gg^-1 B_g."""
        # Use LAPACK, to avoid Numba's start-up cost.
        factor = _Factor(self.gram.copy(), penalty, self.row_weights, _solve_by_lapack)
        ones = factor.inverse_ones[:, 0] / np.sqrt(factor.inverse_ones.sum())
        inverse = dtrtri(factor.lower.T, overwrite_c=True)[0].T  # zero above the diagonal, as gram
        factor.lower, factor.solve = inverse, _solve_by_inverse
        diagonal = holdout.fractions * (np.einsum("ij,ij->j", inverse, inverse) - ones**2)
        diagonal += (1 - holdout.fractions) * self.row_weights / penalty
        blocks = []
        for members in members_by_size(
            holdout.groups, row_blocks(len(ones), 8 * len(ones))[0].stop
        ):
            if members.shape[1] > 1:
                columns, own = inverse.T[members], ones[members]
                products = columns @ columns.transpose(0, 2, 1)
                blocks.append((members, products - own[:, :, None] * own[:, None]))

        def held_out(targets: Floats) -> HeldOut:
            model = factor.fit(targets)
            scores = targets - model.weights / diagonal[:, None]
            for members, block in blocks:
                scores[members] = targets[members] - np.linalg.solve(block, model.weights[members])
            return HeldOut(model.weights, model.intercept, penalty, scores)

        return held_out

    def _guess_start(self, targets: Floats, holdout: Holdout) -> float:
        """Warm-start the penalty search on a subsample."""
        sample = np.s_[:: 1 + len(targets) // _PILOT_ROWS]
        holdout, unit = holdout.take(sample), penalty_unit(self.row_weights)
        if sample.step == 1 or not holdout.groups.any():
            return unit
        pilot = ExactRidge(self.kernel, self.gram[sample, sample], self.row_weights[sample])
        return max(unit, pilot.held_out(targets[sample], holdout, start=unit).penalty / 10**0.5)


class _Factor:
    """The Cholesky factor of gram + penalty / row_weights on the diagonal, written over `gram`."""

    def __init__(
        self,
        gram: Floats,
        penalty: float,
        row_weights: Floats,
        solve: Callable[[Floats, Floats], Floats],
    ) -> None:
        self.penalty, self.solve = penalty, solve
        self.row_weights = row_weights
        gram.flat[:: len(gram) + 1] += penalty / row_weights
        upper, failed_at = dpotrf(gram.T, overwrite_a=True, clean=False)
        if failed_at:
            raise ValueError(
                f"The kernel matrix is singular to within a penalty of {penalty:g}. Raise alpha."
            )
        self.lower = upper.T
        self.inverse_ones = solve(self.lower, np.ones((len(gram), 1)))

    def fit(self, targets: Floats) -> RidgeFit:
        """Solve (K + penalty I) B + intercept = targets, with each column of B summing to 0."""
        solved = self.solve(self.lower, targets)
        intercept = solved.sum(axis=0) / self.inverse_ones.sum()
        weights = solved - self.inverse_ones * intercept
        dual = weights / self.row_weights[:, None]
        return RidgeFit(weights, intercept, dual, targets - self.penalty * dual)


def _solve_by_lapack(lower: Floats, targets: Floats) -> Floats:
    return np.ascontiguousarray(dpotrs(lower.T, targets)[0])


def _solve_by_inverse(inverse: Floats, targets: Floats) -> Floats:
    """`inverse` is that of the lower Cholesky factor."""
    half = dtrmm(1.0, inverse.T, targets, trans_a=True)
    return np.ascontiguousarray(dtrmm(1.0, inverse.T, half, overwrite_b=True))


def penalty_unit(row_weights: Floats) -> float:
    """The order of magnitude of the weights, on which the search for a penalty is centred."""
    return float(10 ** np.trunc(np.log10(row_weights.mean())))


def choose_penalty(gain: Callable[[float], float], start: float, unit: float) -> float:
    """Walk uphill from the penalty `start`, while `gain` over predicting the mean grows by 0.2%."""

    @cache
    def gain_at(half_decades: int) -> float:
        return gain(unit * 10 ** (half_decades / 2))

    best = round(2 * np.log10(start / unit))
    step = 1 if gain_at(best + 1) > gain_at(best) else -1
    for _ in track(range(_MAX_HALF_DECADES - step * best), "choosing the penalty"):
        if gain_at(best + step) - gain_at(best) <= 0.002 * abs(gain_at(best)) + 1e-14:
            break
        best += step
    return unit * 10 ** (best / 2)
