"""Exact nearest neighbours."""

import numpy as np
from scipy import sparse

from fastml._core.arrays import Floats, Indices, Matrix, squared_row_norms, to_dense
from fastml._runtime.memory import row_blocks
from fastml._runtime.progress import track

__all__ = ["nearest_neighbors"]


def nearest_neighbors(
    X: Matrix, queries: Matrix | None, n_neighbors: int
) -> tuple[Floats, Indices]:
    """The Euclidean distances and indices of each query's nearest rows of `X`, nearest first.

    Ties go to the lower index. Without `queries`, each row of `X` asks and is itself left out.
    `X` and `queries` are both dense or both CSR.
    """
    is_graph = queries is None
    X = X.astype(np.float64, copy=False)
    queries = X if queries is None else queries.astype(np.float64, copy=False)
    centre = 0 if sparse.issparse(X) else X.mean(axis=0)
    points = X - centre
    point_norms = squared_row_norms(points)
    distances = np.empty((queries.shape[0], n_neighbors))
    indices = np.empty(distances.shape, np.intp)
    for block in track(row_blocks(len(distances), 8 * X.shape[0]), "neighbours"):
        batch = queries[block] - centre
        norms = squared_row_norms(batch)
        estimates = norms[:, None] + point_norms - 2 * to_dense(batch @ points.T)
        if is_graph:
            np.fill_diagonal(estimates[:, block], np.inf)
        # The estimates cancel badly, so all that rounding could have misplaced are measured.
        rounding = 8 * (X.shape[1] + 16) * np.finfo(float).eps * (norms + point_norms.max())
        limits = np.partition(estimates, n_neighbors - 1)[:, n_neighbors - 1] + rounding
        rows, columns = np.nonzero(estimates <= limits[:, None])
        exact = _squared_distances(queries, rows + block.start, X, columns)
        order = np.lexsort((columns, exact, rows))
        firsts = np.searchsorted(rows, np.arange(len(norms)))
        best = order[firsts[:, None] + np.arange(n_neighbors)]
        distances[block] = np.sqrt(exact[best])
        indices[block] = columns[best]
    return distances, indices


def _squared_distances(left: Matrix, rows: Indices, right: Matrix, columns: Indices) -> Floats:
    blocks = row_blocks(len(rows), 16 * right.size // right.shape[0])
    return np.concatenate([squared_row_norms(left[rows[b]] - right[columns[b]]) for b in blocks])
