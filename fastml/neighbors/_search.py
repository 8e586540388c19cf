"""The validated entry points to the neighbour kernels."""

from typing import Any

from scipy import sparse

from fastml._checks.validation import check_features, check_integer, check_n_jobs
from fastml._core import threads
from fastml._core.arrays import Floats, Indices
from fastml._solvers.neighbors.graph import find_neighbors, neighbor_matrix


def knn_graph(X: Any, n_neighbors: int = 10, *, n_jobs: int | None = None) -> sparse.csr_array:
    """Join each row to its nearest other rows.

    The search is exact, also far from the origin. Ties go to the lower index, and memory grows
    with the size of `X` and of the graph, never with the number of pairs.

    Parameters
    ----------
    X : array, DataFrame or sparse matrix of shape (n_samples, n_features)
    n_neighbors : int, default=10
        Fewer than there are rows.
    n_jobs : int, optional
        Threads. None uses every core that the process is allowed.

    Returns
    -------
    csr_array of shape (n_samples, n_samples)
        Row i stores `n_neighbors` distances, nearest first. A row is never its own neighbour,
        but its duplicate is, with a stored zero.
    """
    X = check_features(X)
    n_neighbors = _check_count(n_neighbors, X.shape[0] - 1, "other rows")
    with threads.limit(check_n_jobs(n_jobs)):
        distances, indices = find_neighbors(X, None, n_neighbors)
        return neighbor_matrix(distances, indices, X.shape[0])


def knn_query(
    X: Any, queries: Any, n_neighbors: int = 10, *, n_jobs: int | None = None
) -> tuple[Floats, Indices]:
    """Find the rows of `X` that are nearest to each query, exactly. Ties go to the lower index.

    Parameters
    ----------
    X : array, DataFrame or sparse matrix of shape (n_samples, n_features)
    queries : array, DataFrame or sparse matrix of shape (n_queries, n_features)
    n_neighbors : int, default=10
        At most the number of rows of `X`.
    n_jobs : int, optional
        Threads. None uses every core that the process is allowed.

    Returns
    -------
    distances, indices : ndarrays of shape (n_queries, n_neighbors), nearest first
    """
    X = check_features(X)
    queries = check_features(queries, "queries")
    if queries.shape[1] != X.shape[1]:
        raise ValueError(
            f"queries has {queries.shape[1]} features but X has {X.shape[1]}. "
            "Give both the same columns."
        )
    n_neighbors = _check_count(n_neighbors, X.shape[0], "rows")
    with threads.limit(check_n_jobs(n_jobs)):
        return find_neighbors(X, queries, n_neighbors)


def _check_count(n_neighbors: int, available: int, what: str) -> int:
    if check_integer(n_neighbors, "n_neighbors", low=1) > available:
        raise ValueError(f"n_neighbors is {n_neighbors}, but X has {available} {what}. Lower it.")
    return int(n_neighbors)
