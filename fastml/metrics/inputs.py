"""Validation that the metrics share."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from fastml._checks.validation import as_numbers, canonical_csr, check_weights
from fastml._core.arrays import Bools, Floats, Indices, to_dense
from fastml._runtime.memory import row_blocks
from fastml.tags.matrices import LabelMatrix, dense_labels


class TopK(NamedTuple):
    """Each row's best labels, as `predict_top_k` gives them: their positions, and their scores."""

    indices: Indices
    scores: Floats


def score_blocks(
    scores: Any, truth: LabelMatrix
) -> Iterator[tuple[LabelMatrix, NDArray[Any] | TopK]]:
    """Checked scores for consecutive rows, beside their truth, which is dense unless for `TopK`."""
    n_rows, n_labels = truth.shape
    is_in_blocks = _is_in_blocks(scores)
    blocks = scores if is_in_blocks else [scores]
    start = 0
    for block in blocks:
        if _is_top_k(block):
            block = _check_top_k(block, n_labels)
            shape = (len(block.indices), n_labels)
        else:
            block = _as_matrix(block)
            shape = block.shape
        block_truth = truth
        # A bare number has no rows to count, and fails the check of shapes.
        if is_in_blocks and shape != ():
            block_truth = truth[start : start + shape[0]]
        check_same_shape(shape, block_truth, "scores")
        yield from _finite_parts(block_truth, block, start)
        start += shape[0]
    if start != n_rows:
        raise ValueError(f"scores has {start} rows but Y has {n_rows}. Give every block.")


def listed_truth(truth: LabelMatrix, top: TopK) -> Bools:
    """Whether each label in the top-k lists is true."""
    rows = np.arange(len(top.indices))[:, None]
    return np.ascontiguousarray(to_dense(truth[rows, top.indices]))


def check_scores(scores: Any, truth: LabelMatrix) -> NDArray[Any]:
    """A whole, dense matrix of scores."""
    scores = _as_matrix(scores)
    check_same_shape(scores.shape, truth, "scores")
    return _check_finite(dense_labels(scores, "scores"), 0)


def _finite_parts(
    truth: LabelMatrix, block: Any, first_row: int
) -> Iterator[tuple[LabelMatrix, NDArray[Any] | TopK]]:
    """A block beside its truth. If either is sparse, a few rows at a time are made dense."""
    n_rows, n_labels = truth.shape
    if isinstance(block, TopK):
        yield truth, TopK(block.indices, _check_finite(block.scores, first_row))
    elif sparse.issparse(truth) or sparse.issparse(block):
        for rows in row_blocks(n_rows, bytes_per_row=8 * n_labels):
            scores = _check_finite(to_dense(block[rows]), first_row + rows.start)
            yield to_dense(truth[rows]), scores
    elif n_rows > 0:
        yield truth, _check_finite(block, first_row)


def _is_in_blocks(scores: Any) -> bool:
    if isinstance(scores, list):
        return len(scores) > 0 and _is_block(scores[0])
    return isinstance(scores, Iterator)


def _is_top_k(block: Any) -> bool:
    return isinstance(block, tuple) and len(block) == 2 and _is_block(block[0])


def _is_block(part: Any) -> bool:
    """Whether it is a matrix or a pair of them, and not a row of numbers."""
    if isinstance(part, list | tuple):
        return len(part) > 0 and np.ndim(part[0]) > 0
    return np.ndim(part) == 2


def _as_matrix(scores: Any) -> Any:
    if sparse.issparse(scores):
        return canonical_csr(scores, "scores")
    return as_numbers(scores, "scores")


def _check_top_k(pair: tuple[Any, Any], n_labels: int) -> TopK:
    indices = as_numbers(pair[0], "scores")
    scores = as_numbers(pair[1], "scores")
    if indices.shape != scores.shape or not _are_label_positions(indices, n_labels):
        raise ValueError(
            "Top-k lists are a pair (indices, scores) of matrices of one shape, in which each row "
            f"of indices holds distinct label positions from 0 to {n_labels - 1}."
        )
    return TopK(indices.astype(np.intp), scores)


def _are_label_positions(indices: NDArray[Any], n_labels: int) -> bool:
    if indices.dtype.kind not in "iu" or indices.ndim != 2 or indices.size == 0:
        return False
    ordered = np.sort(indices)
    are_distinct = (ordered[:, 1:] > ordered[:, :-1]).all()
    return bool(are_distinct and ordered.min() >= 0 and ordered.max() < n_labels)


def _check_finite(scores: NDArray[Any], first_row: int) -> NDArray[Any]:
    dtype = np.float32 if scores.dtype == np.float32 else np.float64
    scores = np.ascontiguousarray(scores, dtype)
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
