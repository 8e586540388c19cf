"""Pairwise quantities that BLAS does not offer."""

import numpy as np
from scipy.spatial.distance import cdist

from fastml._core.arrays import Floats, Matrix

__all__ = ["manhattan_distances", "sparse_products"]


def manhattan_distances(queries: Floats, points: Floats) -> Floats:
    """The L1 distance from each dense query to each dense point, both float32 or both float64."""
    return cdist(queries, points, "cityblock").astype(queries.dtype)


def sparse_products(queries: Matrix, points: Matrix) -> Floats:
    """The dense matrix of inner products of CSR `queries` with `points`, best given as CSC."""
    return (queries.astype(np.float64) @ points.T.astype(np.float64)).toarray()
