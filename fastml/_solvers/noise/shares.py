"""The shares of false and of missing tags, with intervals from a random sample of checked rows.

This is prediction-powered inference (Angelopoulos and others, 2023): the model's total for the
unchecked rows is corrected by its mean error on the sample, and the spread of those errors gives
the interval. The model need not be right, but it must not have seen the verdicts that it predicts.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from fastml._core.arrays import Floats, Matrix

# Errors that are added to the sample's, as Agresti and Coull add cases: so that a sample in which
# nothing is wrong does not claim certainty.
_PSEUDO_ERRORS = 3.84


class Total(NamedTuple):
    """A count for each label, of which the unchecked part is predicted."""

    predicted: Floats
    # Sampled rows x labels: the truth, less the prediction.
    errors: Matrix

    def pooled(self) -> "Total":
        return Total(self.predicted.sum(keepdims=True), self.errors.sum(axis=1)[:, None])

    def corrected(self, n_rest: int) -> Floats:
        return np.maximum(self.predicted + n_rest * self.errors.mean(axis=0), 0)


def share(part: Floats, rest: Floats) -> Floats:
    return np.divide(part, part + rest, out=np.zeros(len(part)), where=part + rest > 0)


def estimate_share(
    part: Total, rest: Total, n_rest: int, row_weight: float
) -> tuple[Floats, Floats]:
    """part / (part + rest) and its 95% interval, with `n_rest` rows outside the sample."""
    n = part.errors.shape[0]
    totals = part.corrected(n_rest), rest.corrected(n_rest)
    value = share(*totals)
    errors = part.errors * (1 - value) - rest.errors * value
    squares = (
        (errors**2).sum(axis=0) - n * errors.mean(axis=0) ** 2 + _PSEUDO_ERRORS * row_weight**2
    )
    spread = np.sqrt(squares / (n - 1) * (n_rest**2 / n + n_rest))
    margin = stdtrit(n - 1, 0.975) * spread / np.maximum(sum(totals), 1e-9)
    return value, np.clip(np.column_stack([value - margin, value + margin]), 0, 1)
