from libc.stdint cimport int32_t


cdef struct Compressed:
    const double* values
    const int32_t* indices
    const Py_ssize_t* starts


cdef class SparseRows:
    cdef Compressed rows
    cdef object arrays


cdef void add_products(
    Compressed queries, Py_ssize_t query, Compressed columns, Py_ssize_t n_points, double* out
) noexcept nogil
