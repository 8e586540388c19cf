"""Pairwise quantities that BLAS does not offer."""

import numpy as np

from fastml._core.arrays import Floats, Matrix

__all__ = ["sparse_products"]


def sparse_products(queries: Matrix, points: Matrix) -> Floats:
    """The dense matrix of inner products of CSR `queries` with `points`, best given as CSC."""
    return (queries.astype(np.float64) @ points.T.astype(np.float64)).toarray()
