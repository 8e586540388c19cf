"""Iterative stratification (Sechidis, Tsoumakas and Vlahavas, 2011)."""

import numpy as np

from fastml._core.arrays import Floats, Indices, Matrix
from fastml._core.jit import kernel

# Labels in a block whose minimum count is cached, to find the rarest label quickly.
_BLOCK = 256


def stratify(counts: Matrix, sizes: Floats, capacities: Floats) -> Indices:
    by_label = counts.tocsc()
    totals = counts.sum(axis=0)
    folds = np.full(len(sizes), -1, np.intp)
    room = capacities.copy()
    # The extra last row stands for no label, for the units that have none.
    wanted = np.outer(np.append(totals, 0), capacities)
    n_rows = sizes.sum()
    n_left = len(sizes)
    rows = counts.data, counts.indices, counts.indptr
    # A label that is dealt out has an infinite count, and is never the rarest.
    remaining = np.full(len(totals) // _BLOCK * _BLOCK + _BLOCK, np.inf)
    remaining[np.flatnonzero(totals)] = totals[totals > 0]
    blocks = remaining.reshape(-1, _BLOCK)
    least = blocks.min(axis=1)
    while n_left:
        block = int(least.argmin())
        label = block * _BLOCK + int(blocks[block].argmin()) if least[block] < np.inf else -1
        if label < 0:
            units = np.flatnonzero(folds < 0).astype(by_label.indices.dtype)
        else:
            units = by_label.indices[by_label.indptr[label] : by_label.indptr[label + 1]]
        n_left = _deal(
            units,
            label,
            *rows,
            sizes,
            n_rows,
            capacities,
            room,
            wanted,
            blocks,
            least,
            folds,
            n_left,
        )
    return folds


@kernel
def _deal(
    units: Indices,
    label: int,
    counts: Floats,
    labels: Indices,
    starts: Indices,
    sizes: Floats,
    n_rows: float,
    capacities: Floats,
    room: Floats,
    wanted: Floats,
    remaining: Floats,
    least: Floats,
    folds: Indices,
    n_left: int,
) -> int:
    for unit in units:
        if folds[unit] >= 0:
            continue
        n_empty = 0
        for fold in range(len(room)):
            n_empty += room[fold] == capacities[fold]
        best = 0
        best_key = (-1.0, 0.0, 0.0, 0.0, 0.0)
        for fold in range(len(room)):
            lack = 0.0
            for entry in range(starts[unit], starts[unit + 1]):
                lack += wanted[labels[entry], fold] * counts[entry]
            must_fill = 1.0 if room[fold] == capacities[fold] and n_empty >= n_left else 0.0
            key = (
                must_fill,
                min(0.0, room[fold] - sizes[unit]),
                wanted[label, fold],
                lack,
                room[fold],
            )
            if key > best_key:
                best = fold
                best_key = key
        for entry in range(starts[unit], starts[unit + 1]):
            wanted[labels[entry], best] -= counts[entry] * n_rows
            block, place = divmod(labels[entry], _BLOCK)
            remaining[block, place] -= counts[entry]
            least[block] = min(least[block], remaining[block, place])
            if remaining[block, place] == 0:
                remaining[block, place] = np.inf
                least[block] = remaining[block].min()
        folds[unit] = best
        room[best] -= sizes[unit]
        n_left -= 1
    return n_left
