"""Rows that nobody has tagged yet, and the tags that verdicts add."""

from dataclasses import replace
from typing import Any

from scipy import sparse

from fastml._core.arrays import Bools, Matrix, like
from fastml._training import TrainingData


def ignore_untagged(data: TrainingData) -> tuple[TrainingData, Bools]:
    """Give such rows no weight, and say which they are. A verdict can tag one."""
    is_untagged = data.labels.sum(axis=1) == 0
    tags = data.labels + like(confirmed_labels(data, is_untagged), data.labels)
    is_ignored: Any = tags.sum(axis=1) == 0
    if is_ignored.any():
        data = replace(data, sample_weight=data.weights * ~is_ignored)
    return replace(data, labels=tags), is_ignored


def confirmed_labels(data: TrainingData, in_rows: Bools | None = None) -> Matrix:
    """The labels that verdicts call true, as CSR."""
    if (verdicts := data.verdicts) is None:
        return sparse.csr_array(data.labels.shape, dtype=bool)
    wanted = verdicts.is_true & (True if in_rows is None else in_rows[verdicts.rows])
    cells = verdicts.rows[wanted], verdicts.labels[wanted]
    return sparse.csr_array((wanted[wanted], cells), data.labels.shape)
