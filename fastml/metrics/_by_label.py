"""How well each label is predicted."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastml._checks.validation import check_weights
from fastml._core.arrays import Bools, Floats, Indices, column_sums, pick
from fastml.metrics.inputs import TopK, check_same_shape, score_blocks
from fastml.tags.matrices import LabelMatrix, check_label_matrix, sparse_labels

# A label's scores, whether it is true of their rows, and those rows.
_ScoredRows = tuple[Floats, Bools, Indices | slice]


def label_report(
    Y: Any,
    scores: Any = None,
    predicted: Any = None,
    *,
    label_names: Sequence[str] | None = None,
    sample_weight: ArrayLike | None = None,
) -> Any:
    """A pandas DataFrame with a row for each label.

    Its columns are `precision`, `recall` and `f1` of `predicted`; `support`, the number of rows
    that have the label; and `auc` and `average_precision` of `scores`, which rank the rows as in
    scikit-learn. Either input may be left out. A figure is NaN where it is undefined, such as the
    precision of a label that is never predicted. In top-k lists, unlisted cells tie for last place.
    The rows are named by `label_names`, or else by the columns of `Y`.
    """
    import pandas as pd

    truth = sparse_labels(check_label_matrix(Y))
    n_rows, n_labels = truth.shape
    weights = np.ones(n_rows) if sample_weight is None else check_weights(sample_weight, n_rows)
    if label_names is None:
        names = list(getattr(Y, "columns", range(n_labels)))
    else:
        names = list(label_names)
    if len(names) != n_labels:
        raise ValueError(f"label_names needs {n_labels} names, but has {len(names)}.")
    support = column_sums(truth, weights)
    columns: dict[str, NDArray[Any]] = {}
    with np.errstate(invalid="ignore"):
        if predicted is not None:
            columns |= _prediction_columns(truth, predicted, weights, support)
        columns["support"] = support.astype(int) if sample_weight is None else support
        if scores is not None:
            columns |= _score_columns(truth, scores, weights, support)
    return pd.DataFrame(columns, pd.Index(names, name="label"))


def _prediction_columns(
    truth: LabelMatrix, predicted: Any, weights: Floats, support: Floats
) -> dict[str, NDArray[Any]]:
    predicted = sparse_labels(check_label_matrix(predicted, "predicted"))
    check_same_shape(predicted.shape, truth, "predicted")
    hits = column_sums(truth * predicted, weights)
    n_predicted = column_sums(predicted, weights)
    return {
        "precision": hits / n_predicted,
        "recall": hits / support,
        "f1": 2 * hits / (n_predicted + support),
    }


def _score_columns(
    truth: LabelMatrix, scores: Any, weights: Floats, support: Floats
) -> dict[str, NDArray[Any]]:
    blocks: list[Any] = [block for _, block in score_blocks(scores, truth)]
    if isinstance(blocks[0], TopK):
        by_label = _listed_rows_by_label(truth, blocks)
    else:
        by_label = _all_rows_by_label(truth, blocks)
    total_weight = weights.sum()
    auc = np.empty(len(support))
    average_precision = np.empty(len(support))
    for label, (label_scores, is_true, rows) in enumerate(by_label):
        n_true = support[label]
        n_false = total_weight - n_true
        true, false = _curve(label_scores, is_true, weights[rows], n_true, n_false)
        auc[label] = _area_under_roc(true, false)
        average_precision[label] = _area_under_precision_recall(true, false)
    return {"auc": auc, "average_precision": average_precision}


def _all_rows_by_label(truth: LabelMatrix, blocks: list[Floats]) -> Iterator[_ScoredRows]:
    true_rows = truth.T.tocsr()
    for label, (start, stop) in enumerate(pairwise(true_rows.indptr)):
        scores = np.concatenate([block[:, label] for block in blocks])
        is_true = np.zeros(len(scores), bool)
        is_true[true_rows.indices[start:stop]] = True
        yield scores, is_true, slice(None)


def _listed_rows_by_label(truth: LabelMatrix, blocks: list[TopK]) -> Iterator[_ScoredRows]:
    indices = np.vstack([block.indices for block in blocks])
    order = np.argsort(indices, axis=None)
    rows = order // indices.shape[1]
    labels = indices.ravel()[order]
    scores = np.vstack([block.scores for block in blocks]).ravel()[order]
    is_true = pick(truth, rows, labels)
    label_starts = np.searchsorted(labels, np.arange(truth.shape[1] + 1))
    for start, stop in pairwise(label_starts):
        yield scores[start:stop], is_true[start:stop], rows[start:stop]


def _curve(
    scores: Floats, is_true: Bools, weights: Floats, n_true: float, n_false: float
) -> tuple[Floats, Floats]:
    """The weight of the true rows, and of the false, at or above each distinct score.

    The last point holds the totals, so that the rows that have no score tie for last place.
    """
    levels, level_of_row = np.unique(-scores, return_inverse=True)
    true = np.bincount(level_of_row, np.where(is_true, weights, 0), len(levels))
    false = np.bincount(level_of_row, np.where(is_true, 0, weights), len(levels))
    return np.append(np.cumsum(true), n_true), np.append(np.cumsum(false), n_false)


def _area_under_roc(true: Floats, false: Floats) -> float:
    n_true = true[-1]
    n_false = false[-1]
    if n_false <= 0:
        return np.nan
    widths = np.diff(false, prepend=0)
    mean_heights = true - np.diff(true, prepend=0) / 2
    return np.sum(widths * mean_heights) / (n_true * n_false)


def _area_under_precision_recall(true: Floats, false: Floats) -> float:
    n_true = true[-1]
    selected = true + false
    # Nothing is selected while only rows of no weight have been passed.
    precision = true / np.where(selected > 0, selected, 1)
    return np.sum(np.diff(true, prepend=0) * precision) / n_true
