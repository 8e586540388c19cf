"""Metrics of each row's first k labels, as extreme classification reports them.

A tie counts against the model. `scores` is as for `average_precision`.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastml._checks.validation import as_numbers, check_integer, check_real
from fastml._core.arrays import Floats, nonzeros_by_column
from fastml.metrics._ranking import Convention, check_convention
from fastml.metrics.inputs import TopK, listed_truth, relative_weights, score_blocks
from fastml.tags.matrices import LabelMatrix, check_label_matrix, sparse_labels


def recall_at_k(
    Y: Any, scores: Any, k: int = 5, *, sample_weight: ArrayLike | None = None
) -> float:
    """The share of a row's true labels that are among its `k` highest scores. Best at 1.

    Rows without a true label are left out. The rest is as for `average_precision`.
    """
    truth = check_label_matrix(Y)
    n_found = _top_gains(truth, scores, k).sum(axis=1)
    return _mean_share(n_found, truth.sum(axis=1), sample_weight)


def ndcg_at_k(
    Y: Any,
    scores: Any,
    k: int = 5,
    *,
    sample_weight: ArrayLike | None = None,
    convention: Convention = "standard",
) -> float:
    """Normalised discounted cumulative gain, where a true label at rank r earns 1 / log2(1 + r).

    Rows without a true label are left out. With ``convention="sklearn"`` they count as 0 and tied
    labels share their gains, as in scikit-learn. The rest is as for `average_precision`.
    """
    is_sklearn = check_convention(convention) == "sklearn"
    truth = check_label_matrix(Y)
    gains = _top_gains(truth, scores, k, ties_share=is_sklearn)
    discounts = 1 / np.log2(2 + np.arange(k))
    best_by_n_true = np.append(0, np.cumsum(discounts))
    best = best_by_n_true[np.minimum(truth.sum(axis=1), k)]
    if is_sklearn:
        best[best == 0] = 1
    return _mean_share(np.sum(gains * discounts, axis=1), best, sample_weight)


def propensity_scored_precision(
    Y: Any,
    scores: Any,
    k: int = 5,
    *,
    propensities: ArrayLike,
    normalize: bool = True,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Precision at `k` in which a true label counts 1 / its propensity, so rare ones count more.

    `propensities` come from `label_propensities`. `normalize` divides by the best value that any
    ranking could reach, as published tables do. The rest is as for `average_precision`.
    """
    truth = check_label_matrix(Y)
    chances = as_numbers(propensities, "propensities")
    if chances.shape != truth.shape[1:] or not np.all((chances > 0) & (chances <= 1)):
        raise ValueError(
            f"propensities needs a number above 0 and up to 1 for each of the {truth.shape[1]} "
            "labels. Make them with label_propensities."
        )
    weights = relative_weights(sample_weight, truth.shape[0])
    earned = weights @ _top_gains(truth, scores, k, 1 / chances).sum(axis=1)
    if not normalize:
        return float(earned / weights.sum() / k)
    # The best ranking puts each row's rarest true labels first.
    cells = sparse_labels(truth).tocoo()
    rarest_first = np.lexsort((chances[cells.col], cells.row))
    gains = 1 / chances[cells.col[rarest_first]]
    row_starts = np.searchsorted(cells.row, cells.row)
    place_in_row = np.arange(len(gains)) - row_starts
    best = np.sum(gains * weights[cells.row], where=place_in_row < k)
    return _mean_share(np.array([earned]), np.array([best]), None)


def label_propensities(Y_train: Any, *, a: float = 0.55, b: float = 1.5) -> Floats:
    """The chance that each label is tagged when it is true, by the model of Jain and others (2016).

    It is 1 / (1 + c (n + b)^-a) for a label with n tags, where c = (log(rows) - 1) (b + 1)^a.
    """
    tags = check_label_matrix(Y_train, "Y_train")
    a = check_real(a, "a", low=0, high=10)
    b = check_real(b, "b", low=1e-9)
    c = max(np.log(tags.shape[0]) - 1, 0) * (b + 1) ** a
    return 1 / (1 + c * (nonzeros_by_column(tags) + b) ** -a)


def _top_gains(
    truth: LabelMatrix, scores: Any, k: int, values: Floats | None = None, ties_share: bool = False
) -> Floats:
    """What each of a row's first `k` labels earns: its value if it is true."""
    k = check_integer(k, "k", low=1)
    if values is None:
        values = np.ones(truth.shape[1])
    parts = []
    for block_truth, block in score_blocks(scores, truth):
        if isinstance(block, TopK):
            gains = np.where(listed_truth(block_truth, block), values[block.indices], 0)
            parts.append(_first_k(gains, block.scores, k, ties_share))
        else:
            gains = np.where(block_truth, values, 0)
            parts.append(_first_k(gains, block, k, ties_share))
    return np.vstack(parts)


def _first_k(gains: Floats, scores: Floats, k: int, ties_share: bool) -> Floats:
    """The gains of each row's `k` highest scores. Ties get their mean, or else the lowest first."""
    if k > scores.shape[1]:
        raise ValueError(f"k is {k}, but only {scores.shape[1]} labels have scores. Lower it.")
    # Only the labels that reach or tie with the k-th score need sorting.
    kth_score = np.partition(scores, -k)[:, [-k]]
    n_contenders = int((scores >= kth_score).sum(axis=1).max())
    contenders = np.argpartition(scores, -n_contenders)[:, -n_contenders:]
    gains = np.take_along_axis(gains, contenders, axis=1)
    scores = np.take_along_axis(scores, contenders, axis=1)
    order = np.lexsort((gains, -scores))
    gains = np.take_along_axis(gains, order, axis=1)
    if ties_share:
        scores = np.take_along_axis(scores, order, axis=1)
        starts_tie = np.ones(scores.shape, bool)
        starts_tie[:, 1:] = scores[:, 1:] != scores[:, :-1]
        ties = np.cumsum(starts_tie) - 1
        means = np.bincount(ties, gains.ravel()) / np.bincount(ties)
        gains = means[ties].reshape(gains.shape)
    return gains[:, :k]


def _mean_share(earned: Floats, best: Floats, sample_weight: ArrayLike | None) -> float:
    """The mean of `earned` over `best`, in the rows that can earn anything."""
    can_earn = best > 0
    weights = np.where(can_earn, relative_weights(sample_weight, len(best)), 0)
    if not weights.any():
        raise ValueError(
            "No row of Y has a true label, so there is nothing to find. Score more rows."
        )
    return float(np.average(earned / np.where(can_earn, best, 1), weights=weights))
