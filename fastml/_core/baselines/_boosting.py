"""The search for a decision stump."""

import numpy as np

from fastml._core import threads
from fastml._core.arrays import Floats, Indices, Matrix
from fastml._core.jit import kernel


def stump_costs(members: Matrix, rest_bins: Indices, weights: Floats) -> Floats:
    n_bins = members.shape[0] // len(rest_bins)
    costs = np.empty((len(rest_bins), n_bins - 1))
    total = weights.sum(axis=0)

    def search(part: slice) -> None:
        starts = members.indptr[part.start * n_bins :]
        _search(starts, members.indices, rest_bins[part], weights, total, costs[part])

    work = (members.nnz + members.shape[0]) * weights.shape[1] / len(rest_bins)
    threads.map_row_blocks(search, len(rest_bins), work)
    return costs


@kernel
def _search(
    starts: Indices,
    rows: Indices,
    rest_bins: Indices,
    weights: Floats,
    total: Floats,
    costs: Floats,
) -> None:
    n_bins = costs.shape[1] + 1
    width = weights.shape[1]
    n_labels = width // 2
    sums = np.empty((n_bins, width))
    below = np.empty(width)
    rest = np.empty(width)
    for feature in range(len(rest_bins)):
        for j in range(width):
            below[j] = 0.0
            rest[j] = total[j]
        for bin_ in range(n_bins):
            own = sums[bin_]
            first = feature * n_bins + bin_
            own[:] = 0.0
            for entry in range(starts[first], starts[first + 1]):
                row = weights[rows[entry]]
                for j in range(width):
                    own[j] += row[j]
            for j in range(width):
                rest[j] -= own[j]
        for bin_ in range(n_bins - 1):
            own = rest if bin_ == rest_bins[feature] else sums[bin_]
            for j in range(width):
                below[j] += own[j]
            cost = 0.0
            for j in range(n_labels):
                on = max(below[j], 0.0)
                off = max(below[n_labels + j], 0.0)
                cost += np.sqrt(on * off)
                cost += np.sqrt(max(total[j] - on, 0.0) * max(total[n_labels + j] - off, 0.0))
            costs[feature, bin_] = cost
