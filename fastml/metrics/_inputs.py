"""Validation that the metrics share."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from fastml._core.arrays import Floats, Indices, to_dense
from fastml._labels import LabelMatrix, dense_labels
from fastml._memory import row_blocks
from fastml._validation import as_numbers, canonical_csr, check_weights


class TopK(NamedTuple):
    """Each row's best labels, as `predict_top_k` gives them: their positions, and their scores."""

    indices: Indices
    scores: Floats


def score_blocks(
    scores: Any, truth: LabelMatrix
) -> Iterator[tuple[LabelMatrix, NDArray[Any] | TopK]]:
    """Checked scores for consecutive rows, beside their truth, which is dense unless for `TopK`."""
    is_list = isinstance(scores, list) and len(scores) > 0
    is_in_blocks = isinstance(scores, Iterator) or (is_list and _is_block(scores[0]))
    start = 0
    block: Any
    for block in scores if is_in_blocks else [scores]:
        is_top_k = isinstance(block, tuple) and len(block) == 2 and _is_block(block[0])
        block = _check_top_k(block, truth.shape[1]) if is_top_k else _as_matrix(block)
        shape = (len(block.indices), truth.shape[1]) if is_top_k else block.shape
        stop = start + shape[0] if is_in_blocks and shape else truth.shape[0]
        own = truth if stop - start == truth.shape[0] and not start else truth[start:stop]
        check_same_shape(shape, own, "scores")
        if is_top_k:
            yield own, TopK(block.indices, _check_finite(block.scores, start))
        elif sparse.issparse(own) or sparse.issparse(block):
            for rows in row_blocks(shape[0], 8 * shape[1]):
                yield to_dense(own[rows]), _check_finite(to_dense(block[rows]), start + rows.start)
        elif len(block):
            yield own, _check_finite(block, start)
        start = stop
    if start != truth.shape[0]:
        raise ValueError(f"scores has {start} rows but Y has {truth.shape[0]}. Give every block.")


def check_scores(scores: Any, truth: LabelMatrix) -> NDArray[Any]:
    """A whole, dense matrix of scores."""
    scores = _as_matrix(scores)
    check_same_shape(scores.shape, truth, "scores")
    return _check_finite(dense_labels(scores, "scores"), 0)


def _is_block(part: Any) -> bool:
    if isinstance(part, list | tuple):
        return len(part) > 0 and np.ndim(part[0]) > 0
    return np.ndim(part) == 2


def _as_matrix(scores: Any) -> Any:
    return (
        canonical_csr(scores, "scores") if sparse.issparse(scores) else as_numbers(scores, "scores")
    )


def _check_top_k(pair: tuple[Any, Any], n_labels: int) -> Any:
    indices, scores = (as_numbers(part, "scores") for part in pair)
    if (
        indices.dtype.kind in "iu"
        and indices.ndim == 2
        and indices.shape == scores.shape
        and indices.size
    ):
        ordered = np.sort(indices)
        is_distinct = (ordered[:, 1:] > ordered[:, :-1]).all()
        if is_distinct and ordered.min() >= 0 and ordered.max() < n_labels:
            return TopK(indices.astype(np.intp), scores)
    raise ValueError(
        "Top-k lists are a pair (indices, scores) of matrices of one shape, in which each row of "
        f"indices holds distinct label positions from 0 to {n_labels - 1}."
    )


def _check_finite(scores: NDArray[Any], first_row: int) -> NDArray[Any]:
    scores = np.ascontiguousarray(scores, np.float32 if scores.dtype == np.float32 else np.float64)
    if not np.isfinite(scores).all():
        row, column = np.argwhere(~np.isfinite(scores))[0]
        raise ValueError(
            f"scores contains NaN or infinity, first in row {first_row + row}, column {column}. "
            "Check the model that produced them."
        )
    return scores


def check_same_shape(shape: tuple[int, ...], truth: LabelMatrix, name: str) -> None:
    if shape != truth.shape:
        raise ValueError(
            f"{name} has shape {shape} but Y has {truth.shape}. "
            "Both need a row per example and a column per label."
        )


def relative_weights(sample_weight: ArrayLike | None, n_rows: int) -> Floats:
    """Return the weights scaled to a maximum of 1, so that no sum of them overflows."""
    if sample_weight is None:
        return np.ones(n_rows)
    weights = check_weights(sample_weight, n_rows)
    return weights / weights.max()
