"""How well each label is predicted."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastml._core.arrays import Floats, column_sums, pick
from fastml._labels import LabelMatrix, check_label_matrix, sparse_labels
from fastml._validation import check_weights
from fastml.metrics._inputs import TopK, check_same_shape, score_blocks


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
    names = list(getattr(Y, "columns", range(n_labels)) if label_names is None else label_names)
    if len(names) != n_labels:
        raise ValueError(f"label_names needs {n_labels} names, but has {len(names)}.")
    support, columns = column_sums(truth, weights), {}
    with np.errstate(invalid="ignore"):
        if predicted is not None:
            chosen = sparse_labels(check_label_matrix(predicted, "predicted"))
            check_same_shape(chosen.shape, truth, "predicted")
            hits, n_chosen = column_sums(truth * chosen, weights), column_sums(chosen, weights)
            columns = {"precision": hits / n_chosen, "recall": hits / support}
            columns["f1"] = 2 * hits / (n_chosen + support)
        columns["support"] = support.astype(int) if sample_weight is None else support
        if scores is not None:
            listed = zip(_scored_rows(truth, scores), support, strict=True)
            areas = [_areas(*own[:2], weights[own[2]], n, weights.sum() - n) for own, n in listed]
            columns["auc"], columns["average_precision"] = np.transpose(areas)
    return pd.DataFrame(columns, pd.Index(names, name="label"))


def _scored_rows(truth: LabelMatrix, scores: Any) -> Iterator[tuple[Any, Any, Any]]:
    """For each label: its scores, whether it is true of their rows, and those rows."""
    blocks: list[Any] = [block for _, block in score_blocks(scores, truth)]
    if not isinstance(blocks[0], TopK):
        by_label = truth.T.tocsr()
        for j, (start, stop) in enumerate(pairwise(by_label.indptr)):
            is_true = np.bincount(by_label.indices[start:stop], minlength=truth.shape[0]) > 0
            yield np.concatenate([block[:, j] for block in blocks]), is_true, np.s_[:]
        return
    indices, values = map(np.vstack, zip(*blocks, strict=True))
    order = np.argsort(indices, axis=None)
    rows, labels, values = order // indices.shape[1], indices.ravel()[order], values.ravel()[order]
    is_true = pick(truth, rows, labels)
    for start, stop in pairwise(np.searchsorted(labels, np.arange(truth.shape[1] + 1))):
        yield values[start:stop], is_true[start:stop], rows[start:stop]


def _areas(scores: Floats, is_true: Any, weights: Floats, n_true: float, n_false: float) -> Any:
    """Under the ROC curve and the precision-recall curve, given the totals over all rows."""
    levels, places = np.unique(-scores, return_inverse=True)
    true, false = (
        np.append(np.cumsum(np.bincount(places, weights * side, len(levels))), total)
        for side, total in ((is_true, n_true), (~is_true, n_false))
    )
    new_true, new_false = np.diff(true, prepend=0), np.diff(false, prepend=0)
    auc = np.sum(new_false * (true - new_true / 2)) / (n_true * n_false) if n_false > 0 else np.nan
    return auc, np.sum(new_true * true / np.maximum(true + false, 1e-300)) / n_true
