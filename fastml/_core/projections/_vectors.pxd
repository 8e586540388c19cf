"""Loops over one vector, which each module that uses them compiles for itself."""

from libc.math cimport sqrt

from fastml._core.projections._products cimport dot
from fastml._core._simd cimport simd_void


cdef inline simd_void shrink(double* values, Py_ssize_t size, double cut) noexcept nogil:
    cdef Py_ssize_t index
    for index in range(size):
        values[index] -= min(max(values[index], -cut), cut)


cdef inline simd_void subtract_multiple(
    double* target, double factor, const double* vector, Py_ssize_t size
) noexcept nogil:
    cdef Py_ssize_t index
    for index in range(size):
        target[index] -= factor * vector[index]


cdef inline simd_void scale(double* values, double factor, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t index
    for index in range(size):
        values[index] *= factor


cdef inline bint normalise(double* values, Py_ssize_t size) noexcept nogil:
    cdef double length = norm(values, size)
    if length > 0:
        scale(values, 1 / length, size)
    return length > 0


cdef inline double norm(const double* values, Py_ssize_t size) noexcept nogil:
    return sqrt(dot(values, values, size))


cdef inline double total(const double* values, Py_ssize_t size) noexcept nogil:
    cdef double lanes[8]
    cdef double result = 0
    cdef Py_ssize_t block, lane
    for lane in range(8):
        lanes[lane] = values[size - 1 - lane] if lane < size % 8 else 0
    for block in range(size // 8):
        for lane in range(8):
            lanes[lane] += values[8 * block + lane]
    for lane in range(8):
        result += lanes[lane]
    return result
