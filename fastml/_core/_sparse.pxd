from libc.stdint cimport int32_t


cdef struct Compressed:
    const double* values
    const int32_t* indices
    const Py_ssize_t* starts


cdef class SparseRows:
    cdef Compressed rows
    cdef object arrays


cdef inline void add_products(
    Compressed queries, Py_ssize_t query, Compressed columns, double* out
) noexcept nogil:
    """Add the query's inner product with every row, visiting only rows that share a feature."""
    cdef Py_ssize_t entry, other, feature
    cdef double value
    for entry in range(queries.starts[query], queries.starts[query + 1]):
        feature = queries.indices[entry]
        value = queries.values[entry]
        for other in range(columns.starts[feature], columns.starts[feature + 1]):
            out[columns.indices[other]] += value * columns.values[other]
