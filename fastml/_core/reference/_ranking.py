"""The counts from which every metric is made."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastml._core.arrays import Bools, Floats, column_sums

__all__ = ["ranking_counts", "set_counts"]

# The columns of `ranking_counts`. The cached kernels hold these numbers, so keep their order.
N_TRUE = 0  # true labels
MISORDERED = 1  # misordered (true, false) pairs
FIRST = 2  # true labels in first place
DEPTH = 3  # the deepest true rank
PRECISIONS = 4  # the sum of the precisions at the true labels
HITS = 5  # true labels in the first k places
N_COUNTS = 6


def ranking_counts(truth: Bools, scores: NDArray[Any], k: int) -> Floats:
    """The counts named above for each row, in which a tie goes against the true label."""
    n_rows, n_labels = truth.shape
    order = np.argsort(-scores)
    truth = np.take_along_axis(truth, order, axis=1)
    scores = np.take_along_axis(scores, order, axis=1)
    # A label's rank is the place of the last label that ties with it.
    ends_tie = np.ones(truth.shape, bool)
    ends_tie[:, :-1] = scores[:, :-1] != scores[:, 1:]
    places = np.where(ends_tie, np.arange(1, n_labels + 1), n_labels)
    ranks = np.minimum.accumulate(places[:, ::-1], axis=1)[:, ::-1]
    true_so_far = truth.cumsum(axis=1)

    # From here on, there is one entry for each true label.
    rows, columns = np.nonzero(truth)
    rank = ranks[rows, columns]
    true_rank = true_so_far[rows, rank - 1]
    false_ahead = rank - true_rank
    position = false_ahead + true_so_far[rows, columns]

    counts = np.zeros((n_rows, N_COUNTS))
    counts[:, N_TRUE] = true_so_far[:, -1]
    counts[:, MISORDERED] = np.bincount(rows, false_ahead, n_rows)
    counts[:, FIRST] = np.bincount(rows, position == 1, n_rows)
    counts[:, DEPTH] = ranks.max(axis=1, where=truth, initial=0)
    counts[:, PRECISIONS] = np.bincount(rows, true_rank / rank, n_rows)
    counts[:, HITS] = np.bincount(rows, position <= k, n_rows)
    return counts


def set_counts(truth: Bools, predicted: Bools, weights: Floats) -> tuple[Floats, Floats]:
    """The (true positives, errors) of each row, and their weighted sums for each label."""
    hits = truth & predicted
    errors = truth ^ predicted
    by_row = np.column_stack([hits.sum(axis=1), errors.sum(axis=1)]).astype(np.float64)
    by_label = np.column_stack([column_sums(hits, weights), column_sums(errors, weights)])
    return by_row, by_label
