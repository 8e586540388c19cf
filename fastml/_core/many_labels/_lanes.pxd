"""Sixteen linear models side by side, so that one read of a sparse row serves them all.

Their weights are stored feature by feature: a feature's sixteen fill one cache line.
"""

from libc.stdint cimport int32_t, uint64_t

from fastml._core._simd cimport LANES, PARTS, ZEROS, Vector, prefetch


cdef struct Rows:
    const float* values
    const int32_t* indices
    const Py_ssize_t* starts


cdef class SingleRows:
    cdef Rows rows
    cdef object arrays


cdef class Lanes:
    cdef float* values
    cdef object array


cdef inline void lane_products(
    Rows X, Py_ssize_t row, const float* weights, float* out
) noexcept nogil:
    """Two sums for each lane, so that one addition does not wait for the last."""
    cdef Vector even[PARTS]
    cdef Vector odd[PARTS]
    cdef Py_ssize_t part, entry = X.starts[row], stop = X.starts[row + 1]
    cdef const Vector* lines = <const Vector*>weights
    for part in range(PARTS):
        even[part] = odd[part] = ZEROS
    while entry + 1 < stop:
        for part in range(PARTS):
            even[part] += X.values[entry] * lines[<Py_ssize_t>PARTS * X.indices[entry] + part]
            odd[part] += X.values[entry + 1] * lines[<Py_ssize_t>PARTS * X.indices[entry + 1] + part]
        entry += 2
    for part in range(PARTS):
        if entry < stop:
            even[part] += X.values[entry] * lines[<Py_ssize_t>PARTS * X.indices[entry] + part]
        (<Vector*>out)[part] = even[part] + odd[part]


cdef inline void add_row(
    Rows X, Py_ssize_t row, const Vector* factors, float* weights
) noexcept nogil:
    cdef Vector own[PARTS]
    cdef Py_ssize_t part, entry
    cdef Vector* line
    cdef float value
    for part in range(PARTS):
        own[part] = factors[part]
    for entry in range(X.starts[row], X.starts[row + 1]):
        line, value = <Vector*>weights + <Py_ssize_t>PARTS * X.indices[entry], X.values[entry]
        for part in range(PARTS):
            line[part] += value * own[part]


cdef inline void prefetch_row(Rows X, Py_ssize_t row) noexcept nogil:
    cdef Py_ssize_t line
    for line in range(min((X.starts[row + 1] - X.starts[row]) // 16 + 1, 4)):
        prefetch(X.values + X.starts[row] + 16 * line)
        prefetch(X.indices + X.starts[row] + 16 * line)


cdef Py_ssize_t list_features(
    Rows X, const int32_t* rows, Py_ssize_t n_rows, uint64_t* marks, Py_ssize_t n_features,
    int32_t* out,
) noexcept nogil
