"""What this machine can do at best, on the threads in force."""

from functools import partial

import numpy as np
from scipy.linalg import get_blas_funcs

from bench.measure import side_by_side
from bench.suite.inputs import size
from bench.suite.workload import Cost


def least_seconds(cost: Cost) -> float:
    rate = bandwidth(cost.amount) if cost.resource == "memory" else gemm_rate(cost.resource)
    return cost.amount * cost.passes / rate


def gemm_rate(dtype: str) -> float:
    """Operations a second in a large matrix product."""
    matrix = np.ones((size(2000),) * 2, dtype, order="F")
    product = partial(get_blas_funcs("gemm", [matrix]), 1.0, matrix, matrix)
    return 2 * len(matrix) ** 3 / side_by_side(product, repeats=3)[0].seconds


def bandwidth(n_bytes: float) -> float:
    """Bytes a second that BLAS reads from an array of this size, which a cache may hold."""
    matrix = np.ones((1000, 1 + int(n_bytes / 8000)), order="F")
    product = partial(get_blas_funcs("gemv", [matrix]), 1.0, matrix, np.ones(1000), trans=1)
    return matrix.nbytes / side_by_side(product, repeats=3)[0].seconds
