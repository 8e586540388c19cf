"""The label audit's inputs and outputs: groups, a person's verdicts, and suspects."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastml._core.arrays import Floats
from fastml._solvers.noise import Evidence
from fastml._training import TrainingData


class SuspectLabel(NamedTuple):
    """A training candidate that may be false. `row` and `label` are positions."""

    row: int
    label: int
    confidence: float
    row_name: str
    label_name: str


def rank_suspects(
    confidence: Floats,
    max_confidence: float,
    limit: int | None,
    row_names: Sequence[Any] | None,
    label_names: Sequence[Any] | None,
) -> list[SuspectLabel]:
    """Least confident first. Exactly 0 or 1 means that a pair is not in doubt."""
    row_names = _check_names(row_names, len(confidence), "row_names")
    label_names = _check_names(label_names, confidence.shape[1], "label_names")
    rows, labels = np.nonzero((confidence > 0) & (confidence < max_confidence))
    order = np.argsort(confidence[rows, labels], kind="stable")[:limit]
    return [
        SuspectLabel(i, j, float(confidence[i, j]), str(row_names[i]), str(label_names[j]))
        for i, j in zip(rows[order].tolist(), labels[order].tolist(), strict=True)
    ]


def gather_evidence(data: TrainingData) -> Evidence:
    """Join the candidates and the verdicts. A label that is verified true becomes a candidate."""
    if data.verdicts is None:
        return Evidence(data.Y, data.weights)
    confirmed, rejected = np.zeros((2, *data.Y.shape), bool)
    rows, labels, is_true = data.verdicts
    confirmed[rows, labels], rejected[rows, labels] = is_true, ~is_true
    return Evidence(data.Y | confirmed, data.weights, confirmed, rejected & data.Y)


def _check_names(names: Sequence[Any] | None, count: int, what: str) -> Sequence[Any]:
    if names is not None and len(names) != count:
        raise ValueError(f"{what} needs {count} names, but has {len(names)}.")
    return range(count) if names is None else list(names)
