"""Metrics of predicted label sets."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fastml import _core
from fastml._core.arrays import Bools, Floats
from fastml._validation import check_labels
from fastml.metrics._inputs import check_same_shape, check_weights


class Agreement:
    """One pass over the predictions, from which every set metric is read."""

    def __init__(self, truth: Bools, predicted: Any, weights: Floats, zero_division: float) -> None:
        if zero_division not in (0, 1):
            raise ValueError(f"zero_division must be 0 or 1, not {zero_division!r}.")
        predicted = check_labels(predicted, "predicted")
        check_same_shape(predicted, truth, "predicted")
        self.by_row, self.by_label = _core.set_counts(truth, predicted, weights)
        self.weights = weights
        self.zero_division = zero_division

    @classmethod
    def of(
        cls, Y: Any, predicted: Any, sample_weight: ArrayLike | None, zero_division: float = 0
    ) -> Self:
        truth = check_labels(Y)
        return cls(truth, predicted, check_weights(sample_weight, len(truth)), zero_division)

    def hamming_loss(self) -> float:
        return float(np.average(self.by_row[:, 1], weights=self.weights)) / len(self.by_label)

    def subset_accuracy(self) -> float:
        return float(np.average(self.by_row[:, 1] == 0, weights=self.weights))

    def micro_f1(self) -> float:
        return float(self._f1(self.by_label.sum(axis=0, keepdims=True))[0])

    def macro_f1(self) -> float:
        return float(self._f1(self.by_label).mean())

    def example_f1(self) -> float:
        return float(np.average(self._f1(self.by_row), weights=self.weights))

    def _f1(self, counts: Floats) -> Floats:
        hits, errors = counts.T
        total = 2 * hits + errors
        undefined = np.full(len(total), float(self.zero_division))
        return np.divide(2 * hits, total, out=undefined, where=total > 0)


def hamming_loss(Y: Any, predicted: Any, *, sample_weight: ArrayLike | None = None) -> float:
    """The share of (row, label) pairs that are predicted wrongly. Best at 0.

    Parameters
    ----------
    Y, predicted : array, DataFrame or sparse matrix of shape (n_samples, n_labels)
        The true and the predicted labels.
    sample_weight : array of shape (n_samples,), optional
    """
    return Agreement.of(Y, predicted, sample_weight).hamming_loss()


def subset_accuracy(Y: Any, predicted: Any, *, sample_weight: ArrayLike | None = None) -> float:
    """The share of rows whose label set is predicted exactly. Best at 1."""
    return Agreement.of(Y, predicted, sample_weight).subset_accuracy()


def micro_f1(
    Y: Any, predicted: Any, *, sample_weight: ArrayLike | None = None, zero_division: float = 0
) -> float:
    """F1 over all (row, label) pairs; `zero_division` (0 or 1) if none is true or predicted."""
    return Agreement.of(Y, predicted, sample_weight, zero_division).micro_f1()


def macro_f1(
    Y: Any, predicted: Any, *, sample_weight: ArrayLike | None = None, zero_division: float = 0
) -> float:
    """The labels' mean F1. One that is never true or predicted scores `zero_division` (0 or 1)."""
    return Agreement.of(Y, predicted, sample_weight, zero_division).macro_f1()


def example_f1(
    Y: Any, predicted: Any, *, sample_weight: ArrayLike | None = None, zero_division: float = 0
) -> float:
    """The rows' mean F1. One with no true or predicted label scores `zero_division` (0 or 1)."""
    return Agreement.of(Y, predicted, sample_weight, zero_division).example_f1()
