"""The label audit's inputs and outputs: groups, a person's verdicts, and suspects."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from fastml._core.arrays import Bools, Floats
from fastml._solvers.noise import Evidence
from fastml._validation import as_numbers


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


def gather_evidence(candidates: Bools, verified: Any, label_names: Sequence[str]) -> Evidence:
    """Join the candidates and the verdicts. A label that is verified true becomes a candidate."""
    if verified is None:
        return Evidence(candidates)
    if isinstance(verified, Mapping):
        verified = _verdict_matrix(verified, candidates.shape, list(label_names))
    verdicts = as_numbers(verified, "verified")
    if verdicts.ndim == 1:
        verdicts = verdicts[:, None]
    confirmed, rejected = verdicts == 1, verdicts == 0
    if verdicts.shape != candidates.shape or not (confirmed | rejected | np.isnan(verdicts)).all():
        raise ValueError(
            f"verified must have the shape of y, {candidates.shape}, and hold 1 for true, 0 for "
            "false and NaN for unchecked; or be a dict of {(row, label): True or False}."
        )
    return Evidence(candidates | confirmed, confirmed, rejected & candidates)


def _verdict_matrix(
    verified: Mapping[Any, Any], shape: tuple[int, ...], names: list[str]
) -> Floats:
    verdicts = np.full(shape, np.nan)
    positions = {name: position for position, name in enumerate(names)}
    for key, verdict in verified.items():
        row, label = key[:2] if isinstance(key, tuple) and len(key) > 1 else (None, None)
        label = positions.get(label, label)
        if not all(
            isinstance(i, Integral) and 0 <= int(i) < n
            for i, n in zip((row, label), shape, strict=True)
        ):
            raise ValueError(
                f"verified has the key {key!r}, but keys are (row, label): a row's position below "
                f"{shape[0]}, and a label's position below {shape[1]} or its column name in y."
            )
        verdicts[row, label] = verdict
    return verdicts


def _check_names(names: Sequence[Any] | None, count: int, what: str) -> Sequence[Any]:
    if names is not None and len(names) != count:
        raise ValueError(f"{what} needs {count} names, but has {len(names)}.")
    return range(count) if names is None else list(names)
