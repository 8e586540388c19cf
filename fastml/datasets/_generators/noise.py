"""Turns true labels into candidate sets, as partial multi-label experiments do."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from fastml._labels import check_labels
from fastml._memory import row_blocks
from fastml._validation import check_integer, check_rates, check_real
from fastml.datasets._dataset import Labels


def add_label_noise(
    Y: Any,
    *,
    mean_candidates: float | None = None,
    n_candidates: int | None = None,
    false_candidate_rate: ArrayLike | None = None,
    random_state: int | np.random.RandomState | None = None,
) -> Labels:
    """Return the labels with false candidates added at random. No true label is removed.

    Give exactly one of `mean_candidates`, `n_candidates` and `false_candidate_rate`.

    Parameters
    ----------
    Y : array-like or sparse matrix of shape (n_samples, n_labels)
        The true labels, coded 0/1, -1/+1 or as booleans. It is not changed.
    mean_candidates : float, optional
        Draw uniformly from all irrelevant (row, label) pairs until rows have this many
        candidates on average. True labels count, so it must be at least their mean.
    n_candidates : int, optional
        Fill every row up to this many candidates, true labels included. A row that already
        has more keeps them all.
    false_candidate_rate : float or array-like of shape (n_labels,), optional
        The probability that an irrelevant pair becomes a candidate, overall or per label.
        It is not the share of candidates that are false.
    random_state : int, RandomState or None, default=None
        Pass an int for the same result on every call.

    Returns
    -------
    ndarray of shape (n_samples, n_labels)
        The candidates, as a new 0/1 int32 array.

    Examples
    --------
    >>> add_label_noise([[1, 0, 0], [0, 0, 1]], n_candidates=2, random_state=0).sum(axis=1)
    array([2, 2])
    """
    if sum(x is not None for x in (mean_candidates, n_candidates, false_candidate_rate)) != 1:
        raise ValueError(
            "Give exactly one of mean_candidates, n_candidates and false_candidate_rate."
        )
    candidates = check_labels(Y).astype(np.int32)
    random = check_random_state(random_state)
    if mean_candidates is not None:
        _fill_to_mean(candidates, mean_candidates, random)
    elif n_candidates is not None:
        _fill_each_row(candidates, n_candidates, random)
    else:
        _add_at_rate(candidates, false_candidate_rate, random)
    return candidates


def _fill_to_mean(candidates: Labels, mean: float, random: np.random.RandomState) -> None:
    n_rows, n_labels = candidates.shape
    mean = check_real(mean, "mean_candidates", low=0, high=n_labels)
    n_true = np.count_nonzero(candidates)
    n_false = round(mean * n_rows) - n_true
    if n_false < 0:
        raise ValueError(
            f"mean_candidates is {mean:g}, but rows already have {n_true / n_rows:g} true labels "
            "on average. It counts true and false candidates together, so raise it."
        )
    candidates.flat[random.choice(np.flatnonzero(candidates == 0), n_false, replace=False)] = 1


def _fill_each_row(candidates: Labels, count: int, random: np.random.RandomState) -> None:
    n_rows, n_labels = candidates.shape
    count = check_integer(count, "n_candidates", low=1)
    if count > n_labels:
        raise ValueError(f"n_candidates is {count}, but there are only {n_labels} labels.")
    for rows in row_blocks(n_rows, 8 * n_labels):
        block = candidates[rows]
        # True labels sort first, and the others follow in random order.
        order = np.argsort(random.random_sample(block.shape) - block, axis=1)
        np.put_along_axis(block, order[:, :count], 1, axis=1)


def _add_at_rate(candidates: Labels, rate: Any, random: np.random.RandomState) -> None:
    n_rows, n_labels = candidates.shape
    rates = check_rates(rate, n_labels)
    for rows in row_blocks(n_rows, 8 * n_labels):
        candidates[rows] |= random.random_sample(candidates[rows].shape) < rates
