"""Metrics of each row's first k labels, as extreme classification reports them.

A tie counts against the model. `scores` is as for `average_precision`.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastml._core.arrays import Floats, nonzeros_by_column, to_dense
from fastml._labels import LabelMatrix, check_label_matrix, sparse_labels
from fastml._validation import as_numbers, check_integer, check_real
from fastml.metrics._inputs import TopK, relative_weights, score_blocks


def recall_at_k(
    Y: Any, scores: Any, k: int = 5, *, sample_weight: ArrayLike | None = None
) -> float:
    """The share of a row's true labels that are among its `k` highest scores. Best at 1.

    Rows without a true label are left out. The rest is as for `average_precision`.
    """
    truth = check_label_matrix(Y)
    return _mean_share(_top_gains(truth, scores, k).sum(axis=1), truth.sum(axis=1), sample_weight)


def ndcg_at_k(Y: Any, scores: Any, k: int = 5, *, sample_weight: ArrayLike | None = None) -> float:
    """Normalised discounted cumulative gain, where a true label at rank r earns 1 / log2(1 + r).

    Rows without a true label are left out. The rest is as for `average_precision`.
    """
    truth = check_label_matrix(Y)
    gains, discounts = _top_gains(truth, scores, k), 1 / np.log2(2 + np.arange(k))
    best = np.append(0, np.cumsum(discounts))[np.minimum(truth.sum(axis=1), k)]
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
    truth, chances = check_label_matrix(Y), as_numbers(propensities, "propensities")
    if chances.shape != truth.shape[1:] or not np.all((chances > 0) & (chances <= 1)):
        raise ValueError(
            f"propensities needs a number above 0 and up to 1 for each of the {truth.shape[1]} "
            "labels. Make them with label_propensities."
        )
    weights = relative_weights(sample_weight, truth.shape[0])
    earned = weights @ _top_gains(truth, scores, k, 1 / chances).sum(axis=1)
    if not normalize:
        return float(earned / weights.sum() / k)
    cells = sparse_labels(truth).tocoo()
    gains = (1 / chances[cells.col])[np.lexsort((chances[cells.col], cells.row))]
    is_first = np.arange(len(gains)) - np.searchsorted(cells.row, cells.row) < k
    best = np.sum(gains * weights[cells.row] * is_first)
    return _mean_share(np.array([earned]), np.array([best]), None)


def label_propensities(Y_train: Any, *, a: float = 0.55, b: float = 1.5) -> Floats:
    """The chance that each label is tagged when it is true, by the model of Jain and others (2016).

    It is 1 / (1 + c (n + b)^-a) for a label with n tags, where c = (log(rows) - 1) (b + 1)^a.
    """
    tags = check_label_matrix(Y_train, "Y_train")
    a, b = check_real(a, "a", low=0, high=10), check_real(b, "b", low=1e-9)
    c = max(np.log(tags.shape[0]) - 1, 0) * (b + 1) ** a
    return 1 / (1 + c * (nonzeros_by_column(tags) + b) ** -a)


def _top_gains(truth: LabelMatrix, scores: Any, k: int, values: Floats | None = None) -> Floats:
    """What each of a row's first `k` labels earns: its value if it is true."""
    k, parts = check_integer(k, "k", low=1), []
    values = np.ones(truth.shape[1]) if values is None else values
    for own, block in score_blocks(scores, truth):
        if isinstance(block, TopK):
            labels, block = block
            gains = to_dense(own[np.arange(len(labels))[:, None], labels]) * values[labels]
        else:
            gains = own * values
        if k > block.shape[1]:
            raise ValueError(f"k is {k}, but only {block.shape[1]} labels have scores. Lower it.")
        # Only the labels that reach or tie with the k-th score need sorting.
        n_near = int((block >= np.partition(block, -k)[:, [-k]]).sum(axis=1).max())
        near = np.argpartition(block, -n_near)[:, -n_near:]
        gains, block = (np.take_along_axis(part, near, axis=1) for part in (gains, block))
        parts.append(np.take_along_axis(gains, np.lexsort((gains, -block))[:, :k], axis=1))
    return np.vstack(parts)


def _mean_share(earned: Floats, best: Floats, sample_weight: ArrayLike | None) -> float:
    weights = relative_weights(sample_weight, len(best)) * (best > 0)
    if not weights.any():
        raise ValueError(
            "No row of Y has a true label, so there is nothing to find. Score more rows."
        )
    return float(np.average(earned / np.where(best > 0, best, 1), weights=weights))
