"""Iterative stratification (Sechidis, Tsoumakas and Vlahavas, 2011)."""

import numpy as np

from fastml._core.arrays import Floats, Indices, Matrix

__all__ = ["stratify"]


def stratify(counts: Matrix, sizes: Floats, capacities: Floats) -> Indices:
    """Deal units (rows, or groups of rows) into folds, the rarest remaining label first.

    The CSR `counts` has each unit's positives for each label, and `sizes` its rows. A unit goes
    to a fold with room that most lacks the label in hand, then the unit's other labels, then rows.
    No fold stays empty.
    """
    table = counts.toarray()
    remaining = table.sum(axis=0)
    room = capacities.copy()
    # Scaled by the number of rows, so that these stay whole numbers and ties are exact.
    wanted = np.outer(capacities, remaining)
    folds = np.full(len(table), -1, np.intp)
    while (folds < 0).any():
        label = np.where(remaining > 0, remaining, np.inf).argmin()
        pending = (folds < 0) & ((table[:, label] > 0) | (remaining[label] == 0))
        for unit in np.flatnonzero(pending):
            is_empty = room == capacities
            must_fill = is_empty & (is_empty.sum() >= (folds < 0).sum())
            lack = wanted[:, label] * (table[unit, label] > 0)
            keys = (
                -room,
                -wanted @ table[unit],
                -lack,
                np.maximum(0, sizes[unit] - room),
                ~must_fill,
            )
            fold = np.lexsort(keys)[0]
            folds[unit] = fold
            wanted[fold] -= table[unit] * sizes.sum()
            remaining -= table[unit]
            room[fold] -= sizes[unit]
    return folds
