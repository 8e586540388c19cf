"""Pairwise quantities that BLAS does not offer."""

import numpy as np

from fastml._core import threads

from cython.parallel cimport prange

from fastml._core._sparse cimport Compressed, SparseRows, add_products


def sparse_products(queries, points):
    cdef SparseRows left = SparseRows(queries), right = SparseRows(points.tocsc())
    cdef double[:, ::1] out = np.zeros((queries.shape[0], points.shape[0]))
    cdef int n_threads = threads.openmp_count(out.shape[0], 8)
    cdef Py_ssize_t query
    for query in prange(
        out.shape[0], nogil=True, num_threads=n_threads, schedule="dynamic", chunksize=4
    ):
        add_products(left.rows, query, right.rows, &out[query, 0])
    return out.base
