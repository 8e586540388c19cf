"""Turns true labels into candidate sets, as partial multi-label experiments do."""

from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from fastml._checks.validation import check_features, check_integer, check_rates, check_real
from fastml._core.arrays import Bools, Floats
from fastml._io.dataset import Labels
from fastml._runtime.memory import row_blocks
from fastml._solvers.neighbors.graph import count_neighbor_labels, find_neighbors, other_rows
from fastml._solvers.scaling import fit_scaler
from fastml.tags.matrices import check_labels

Follows = Literal["nothing", "frequency", "cooccurrence", "features"]
# Enough that a label's share among them is steady, and few enough that they are near.
_N_NEIGHBORS = 20
# Every label keeps some chance, so that there are always enough to draw.
_LEAST_AFFINITY = 1e-3


def add_label_noise(
    Y: Any,
    *,
    mean_candidates: float | None = None,
    n_candidates: int | None = None,
    false_candidate_rate: ArrayLike | None = None,
    follows: Follows = "nothing",
    X: Any = None,
    drop_rate: float | None = None,
    random_state: int | np.random.RandomState | None = None,
) -> Labels:
    """Return the labels with false candidates added at random, or true ones dropped, or both.

    Give exactly one of `mean_candidates`, `n_candidates` and `false_candidate_rate`, unless you
    give `drop_rate` alone.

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
    follows : {"nothing", "frequency", "cooccurrence", "features"}, default="nothing"
        Draw as many false candidates, but in proportion to the label's frequency, to how often it
        occurs with the row's true labels, or to its share among the row's 20 nearest neighbours.
    X : array or sparse matrix of shape (n_samples, n_features), optional
        The features, for ``follows="features"``. They are standardised to find neighbours.
    drop_rate : float, optional
        The probability that a true label then loses its tag.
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
    n_given = sum(x is not None for x in (mean_candidates, n_candidates, false_candidate_rate))
    if n_given > 1 or (n_given == 0 and drop_rate is None):
        raise ValueError(
            "Give exactly one of mean_candidates, n_candidates and false_candidate_rate."
        )
    truth = check_labels(Y)
    random = check_random_state(random_state)
    candidates = truth.astype(np.int32)
    if mean_candidates is not None:
        _fill_to_mean(candidates, mean_candidates, random)
    elif n_candidates is not None:
        _fill_each_row(candidates, n_candidates, random)
    elif false_candidate_rate is not None:
        _add_at_rate(candidates, false_candidate_rate, random)
    if follows != "nothing":
        if n_candidates is not None:
            axis = 1  # each row keeps its count
        elif false_candidate_rate is not None and np.ndim(false_candidate_rate) > 0:
            axis = 0  # each label does
        else:
            axis = None
        candidates = _redraw(candidates, truth, _affinities(truth, follows, X), axis, random)
    if drop_rate is not None:
        rate = check_real(drop_rate, "drop_rate", low=0, high=1)
        candidates[truth] = random.random_sample(truth.sum()) >= rate
    return candidates


def _affinities(truth: Bools, follows: str, X: Any) -> Floats:
    if follows == "frequency":
        return np.broadcast_to(truth.mean(axis=0), truth.shape)
    if follows == "cooccurrence":
        on = truth.astype(float)
        return on @ (on.T @ on / np.maximum(on.sum(axis=0), 1)[:, None])
    if follows != "features":
        raise ValueError(f"follows must be one of {get_args(Follows)}, not {follows!r}.")
    if X is not None:
        X = check_features(X)
    if X is None or X.shape[0] != len(truth):
        raise ValueError("follows='features' needs X, with a row for each row of Y.")
    n_neighbors = other_rows(_N_NEIGHBORS, len(truth))
    neighbors = find_neighbors(fit_scaler(X, "standard")(X), None, n_neighbors)[1]
    return count_neighbor_labels(neighbors, truth) / n_neighbors


def _redraw(
    candidates: Labels,
    truth: Bools,
    affinities: Floats,
    axis: int | None,
    random: np.random.RandomState,
) -> Labels:
    """As many candidates along `axis`. The largest Gumbel keys are a draw without replacement."""
    keys = np.log(affinities + _LEAST_AFFINITY) + random.gumbel(size=truth.shape)
    keys[truth] = np.inf
    places = np.argsort(np.argsort(-keys, axis=axis), axis=axis).reshape(truth.shape)
    return (places < candidates.sum(axis=axis, keepdims=True)).astype(np.int32)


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
