"""Validation that the metrics share."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from fastml._core.arrays import Bools, Floats
from fastml._validation import as_numbers, dense_copy


def check_scores(scores: Any, truth: Bools) -> NDArray[Any]:
    if sparse.issparse(scores):
        scores = dense_copy(scores, "scores")
    scores = as_numbers(scores, "scores")
    check_same_shape(scores, truth, "scores")
    scores = np.ascontiguousarray(scores, np.float32 if scores.dtype == np.float32 else np.float64)
    if not np.isfinite(scores).all():
        row, column = np.argwhere(~np.isfinite(scores))[0]
        raise ValueError(
            f"scores contains NaN or infinity, first in row {row}, column {column}. "
            "Check the model that produced them."
        )
    return scores


def check_same_shape(values: NDArray[Any], truth: Bools, name: str) -> None:
    if values.shape != truth.shape:
        raise ValueError(
            f"{name} has shape {values.shape} but Y has {truth.shape}. "
            "Both need a row per example and a column per label."
        )


def check_weights(sample_weight: ArrayLike | None, n_rows: int) -> Floats:
    """Return the weights scaled to a maximum of 1, so that no sum of them overflows."""
    if sample_weight is None:
        return np.ones(n_rows)
    weights = as_numbers(sample_weight, "sample_weight").astype(np.float64)
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight needs one value for each of the {n_rows} rows, "
            f"but its shape is {weights.shape}."
        )
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.max() > 0):
        raise ValueError("sample_weight must be finite, non-negative and not all zero.")
    return weights / weights.max()
