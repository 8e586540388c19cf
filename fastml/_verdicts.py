"""A person's verdicts on some cells of the label matrix."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np

from fastml._core.arrays import Bools, Floats, Indices
from fastml._validation import as_numbers, in_label_order


class Verdicts(NamedTuple):
    """The cells that were checked, and whether each label is true of its row."""

    rows: Indices
    labels: Indices
    is_true: Bools

    def keep(self, wanted: Bools) -> Self:
        """The verdicts on the `wanted` rows, which are numbered afresh."""
        own = wanted[self.rows]
        return type(self)(
            np.cumsum(wanted)[self.rows[own]] - 1, self.labels[own], self.is_true[own]
        )


def check_verdicts(
    verified: Any, shape: tuple[int, int], names: list[str] | None
) -> Verdicts | None:
    if verified is None:
        return None
    if hasattr(verified, "columns"):
        verified = in_label_order(verified, names, "verified")
    if isinstance(verified, Mapping):
        verified = _verdict_matrix(verified, shape, names or [])
    verdicts = as_numbers(verified, "verified")
    if verdicts.ndim == 1:
        verdicts = verdicts[:, None]
    checked = (verdicts == 1) | (verdicts == 0)
    if verdicts.shape != shape or not (checked | np.isnan(verdicts)).all():
        raise ValueError(
            f"verified must have the shape of y, {shape}, and hold 1 for true, 0 for "
            "false and NaN for unchecked; or be a dict of {(row, label): True or False}."
        )
    rows, labels = np.nonzero(checked)
    return Verdicts(rows, labels, verdicts[checked] == 1)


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
