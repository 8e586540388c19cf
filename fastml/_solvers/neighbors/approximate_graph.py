"""An approximate neighbour graph, in time that grows with the rows and not with their square."""

from collections.abc import Iterator

import numpy as np

from fastml._core.arrays import Floats, Indices, Matrix, column_means, entries_per_row, to_dense
from fastml._runtime.memory import row_blocks
from fastml._runtime.progress import track
from fastml._solvers.neighbors.graph import find_neighbors

# The rows are split in so many ways, each time into parts of at most so many rows.
_N_TREES = 6
_LEAF_ROWS = 8000
# The direction of a split is found from this many rows.
_SPLIT_SAMPLE = 256
# Up to here, the exact search is about as cheap.
MAX_EXACT_GRAPH_ROWS = 50_000


def approximate_neighbors(
    X: Matrix, n_neighbors: int, random: np.random.RandomState, leaf_rows: int = _LEAF_ROWS
) -> tuple[Floats, Indices]:
    """Split the rows in several random ways, search each part exactly, and keep the best."""
    n_rows = X.shape[0]
    distances = np.full((n_rows, n_neighbors), np.inf)
    indices = np.full((n_rows, n_neighbors), -1, np.intp)
    for _ in track(range(_N_TREES), "approximate neighbours"):
        for leaf in _leaves(X, np.arange(n_rows), max(leaf_rows, 4 * n_neighbors), random):
            found, local = find_neighbors(X[leaf], None, n_neighbors)
            distances[leaf], indices[leaf] = _merge(
                np.hstack([distances[leaf], found]), np.hstack([indices[leaf], leaf[local]])
            )
    return distances, indices


def _leaves(
    X: Matrix, rows: Indices, leaf_rows: int, random: np.random.RandomState
) -> Iterator[Indices]:
    if len(rows) <= leaf_rows:
        yield np.sort(rows)
        return
    direction = _split_direction(X[random.choice(rows, _SPLIT_SAMPLE)], random)
    blocks = row_blocks(len(rows), 8 * entries_per_row(X))
    heights = np.concatenate([X[rows[block]] @ direction for block in blocks])
    for half in np.array_split(rows[np.argsort(heights, kind="stable")], 2):
        yield from _leaves(X, np.sort(half), leaf_rows, random)


def _split_direction(sample: Matrix, random: np.random.RandomState) -> Floats:
    """From between two random rows, two steps of 2-means towards a gap in the data."""
    first, second = to_dense(sample[random.choice(sample.shape[0], 2, replace=False)])
    direction: Floats = (first - second).astype(np.float64)
    for _ in range(2):
        low, high = np.array_split(np.argsort(sample @ direction, kind="stable"), 2)
        direction = column_means(sample[high]) - column_means(sample[low])
    return direction


def _merge(distances: Floats, indices: Indices) -> tuple[Floats, Indices]:
    """The nearer half of each row's entries, counting an index once."""
    order = np.argsort(indices, axis=1)
    distances = np.take_along_axis(distances, order, 1)
    indices = np.take_along_axis(indices, order, 1)
    is_repeat = indices[:, 1:] == indices[:, :-1]
    distances[:, 1:][is_repeat] = np.inf
    best = np.argsort(distances, axis=1, kind="stable")[:, : indices.shape[1] // 2]
    return np.take_along_axis(distances, best, 1), np.take_along_axis(indices, best, 1)
