"""Kernel ridge regression with a free intercept, and its leave-one-out error."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from fastml import _core
from fastml._core.arrays import Floats
from fastml._progress import track

# Penalties are tried in half decades, from 10^-4 to 10^4.
_MAX_HALF_DECADES = 8


class RidgeFit(NamedTuple):
    """The model K coefficients + intercept, and its values on the training rows."""

    coefficients: Floats
    intercept: Floats
    fitted: Floats


class KernelRidge:
    """One factorisation of K + penalty I, for any number of targets. It overwrites `gram`."""

    def __init__(self, gram: Floats, penalty: float) -> None:
        self.penalty = penalty
        gram.flat[:: len(gram) + 1] += penalty
        upper, failed_at = dpotrf(gram.T, overwrite_a=True, clean=False)
        if failed_at:
            raise ValueError(
                f"The kernel matrix is singular to within a penalty of {penalty:g}. Raise alpha."
            )
        self.lower = upper.T
        self.inverse_ones = _core.cholesky_solve(self.lower, np.ones((len(gram), 1)))

    def fit(self, targets: Floats) -> RidgeFit:
        """Solve (K + penalty I) B + intercept = targets, with each column of B summing to 0."""
        solved = _core.cholesky_solve(self.lower, targets)
        intercept = solved.sum(axis=0) / self.inverse_ones.sum()
        coefficients = solved - self.inverse_ones * intercept
        return RidgeFit(coefficients, intercept, targets - self.penalty * coefficients)


def leave_one_out(gram: Floats, targets: Floats, penalty: float) -> Floats:
    """Each row's prediction by the ridge model fitted to all the other rows."""
    ridge = KernelRidge(gram.copy(), penalty)
    coefficients = ridge.fit(targets).coefficients
    inverse = dtrtri(ridge.lower.T, overwrite_c=True)[0].T
    diagonal = -(ridge.inverse_ones[:, 0] ** 2) / ridge.inverse_ones.sum()
    for start in range(0, len(gram), 128):
        strip = inverse[start : start + 128, : start + 128]
        strip[:, start:] = np.tril(strip[:, start:])
        diagonal[: start + 128] += np.einsum("ij,ij->j", strip, strip)
    return targets - coefficients / diagonal[:, None]


def choose_penalty(error: Callable[[float], float]) -> float:
    """Walk downhill on `error` from a penalty of 1."""

    @cache
    def error_at(half_decades: int) -> float:
        return error(10 ** (half_decades / 2))

    best = 0
    step = 1 if error_at(1) < error_at(0) else -1
    for _ in track(range(_MAX_HALF_DECADES), "choosing the penalty"):
        if error_at(best + step) >= error_at(best):
            break
        best += step
    return 10 ** (best / 2)
