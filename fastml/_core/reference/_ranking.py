"""The counts from which every metric is made."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastml._core.arrays import Bools, Floats

__all__ = ["ranking_counts", "set_counts"]


def ranking_counts(truth: Bools, scores: NDArray[Any], k: int) -> Floats:
    """Six counts for each row, in which a tie goes against the true label.

    They are: true labels, misordered (true, false) pairs, true labels in first place, the deepest
    true rank, the sum of the precisions at the true labels, and true labels in the first `k`.
    """
    order = np.lexsort((truth, -scores))
    truth = np.take_along_axis(truth, order, axis=1)
    scores = np.take_along_axis(scores, order, axis=1)
    n_labels = truth.shape[1]
    # A label's rank is the place of the last label that ties with it.
    ends_tie = np.ones(truth.shape, bool)
    ends_tie[:, :-1] = scores[:, :-1] != scores[:, 1:]
    places = np.where(ends_tie, np.arange(1, n_labels + 1), n_labels)
    rank = np.minimum.accumulate(places[:, ::-1], axis=1)[:, ::-1]
    true_rank = np.take_along_axis(truth.cumsum(axis=1), rank - 1, axis=1)
    return np.column_stack(
        [
            truth.sum(axis=1),
            (truth * (rank - true_rank)).sum(axis=1),
            truth[:, 0],
            (truth * rank).max(axis=1),
            (truth * true_rank / rank).sum(axis=1),
            truth[:, :k].sum(axis=1),
        ]
    )


def set_counts(truth: Bools, predicted: Bools, weights: Floats) -> tuple[Floats, Floats]:
    """The (true positives, errors) of each row, and their weighted sums for each label."""
    hits, errors = truth & predicted, truth ^ predicted
    by_row = np.column_stack([hits.sum(axis=1), errors.sum(axis=1)]).astype(np.float64)
    return by_row, np.column_stack([weights @ hits, weights @ errors])
