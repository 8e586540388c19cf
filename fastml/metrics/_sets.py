"""Metrics of predicted label sets."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from fastml import _core
from fastml._core.arrays import Floats, column_sums
from fastml.metrics.inputs import check_same_shape, relative_weights
from fastml.tags.matrices import LabelMatrix, check_label_matrix, sparse_labels


class Agreement:
    """One pass over the predictions, from which every set metric is read."""

    def __init__(
        self, truth: LabelMatrix, predicted: Any, weights: Floats, zero_division: float
    ) -> None:
        if zero_division not in (0, 1):
            raise ValueError(f"zero_division must be 0 or 1, not {zero_division!r}.")
        predicted = check_label_matrix(predicted, "predicted")
        check_same_shape(predicted.shape, truth, "predicted")
        if sparse.issparse(truth) or sparse.issparse(predicted):
            set_counts = _sparse_set_counts
        else:
            set_counts = _core.metric_kernel("set_counts", truth.size)
        # Each has two columns: true positives, and errors.
        self.by_row, self.by_label = set_counts(truth, predicted, weights)
        self.errors_by_row = self.by_row[:, 1]
        self.weights = weights
        self.zero_division = zero_division

    @classmethod
    def of(
        cls, Y: Any, predicted: Any, sample_weight: ArrayLike | None, zero_division: float = 0
    ) -> Self:
        truth = check_label_matrix(Y)
        return cls(truth, predicted, relative_weights(sample_weight, truth.shape[0]), zero_division)

    def hamming_loss(self) -> float:
        n_labels = len(self.by_label)
        return float(np.average(self.errors_by_row, weights=self.weights)) / n_labels

    def subset_accuracy(self) -> float:
        return float(np.average(self.errors_by_row == 0, weights=self.weights))

    def micro_f1(self) -> float:
        overall = self.by_label.sum(axis=0, keepdims=True)
        return float(self._f1(overall)[0])

    def macro_f1(self) -> float:
        return float(self._f1(self.by_label).mean())

    def example_f1(self) -> float:
        return float(np.average(self._f1(self.by_row), weights=self.weights))

    def _f1(self, counts: Floats) -> Floats:
        hits, errors = counts.T
        total = 2 * hits + errors
        undefined = np.full(len(total), float(self.zero_division))
        return np.divide(2 * hits, total, out=undefined, where=total > 0)


def _sparse_set_counts(
    truth: LabelMatrix, predicted: LabelMatrix, weights: Floats
) -> tuple[Floats, Floats]:
    truth = sparse_labels(truth)
    predicted = sparse_labels(predicted)
    hits = truth * predicted
    errors = truth != predicted
    by_row = np.column_stack([hits.sum(axis=1), errors.sum(axis=1)]).astype(np.float64)
    by_label = np.column_stack([column_sums(hits, weights), column_sums(errors, weights)])
    return by_row, by_label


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
