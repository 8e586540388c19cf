"""One layout for sparse rows, so that a kernel is compiled once and not once per index width."""

import numpy as np

from libc.stdint cimport int32_t


cdef class SparseRows:
    """Pointers into the rows of a CSR matrix, or into the columns of a CSC one."""

    def __init__(self, X):
        if max(X.shape) >= 2**31:
            raise ValueError(f"A sparse matrix of shape {X.shape} is too large: drop empty columns.")
        cdef const double[::1] values = np.asarray(X.data if X.nnz else [0], np.float64)
        cdef const int32_t[::1] indices = np.asarray(X.indices if X.nnz else [0], np.int32)
        cdef const Py_ssize_t[::1] starts = np.asarray(X.indptr, np.intp)
        self.arrays = values, indices, starts
        self.rows = Compressed(&values[0], &indices[0], &starts[0])
