"""Soft-thresholded NIPALS on data that is centred and deflated implicitly."""

import numpy as np
from scipy import sparse

from fastml._core._products import product_pair
from fastml._memory import row_blocks

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport copysign, fabs, sqrt
from libc.string cimport memcpy

from fastml._core._products cimport Product, dot
from fastml._core._simd cimport simd_void

cdef double WORK_BETWEEN_SIGNAL_CHECKS = 1e8


cdef class DeflatedRows:
    """The matrix (X - mean)(I - basis' basis), which is never formed. Not for sharing by threads."""

    cdef readonly object basis
    cdef readonly double noise
    cdef Product by_rows, by_columns, onto_basis, from_basis
    cdef const double[::1] mean
    cdef double[::1] projected, removed, coordinates
    cdef Py_ssize_t n_rows, n_columns, n_steps
    cdef object X
    cdef Shortcut shortcut

    def __init__(self, X, mean, noise):
        self.n_rows, self.n_columns = X.shape
        self.by_rows, self.by_columns = product_pair(X)
        self.X = X
        self.mean = mean
        self.noise = noise
        self.basis = np.empty((0, self.n_columns))
        self.projected = np.empty(self.n_columns)
        self.removed = np.empty(self.n_columns)

    def dot(self, const double[::1] vector):
        cdef double[::1] out = np.empty(self.n_rows)
        with nogil:
            self.multiply(&vector[0], &out[0])
        return out.base

    def transposed_dot(self, const double[::1] weights):
        cdef double[::1] out = np.empty(self.n_columns)
        with nogil:
            self.combine(&weights[0], &out[0])
        return out.base

    def deflate(self, direction):
        cdef double[::1] unit = direction.copy()
        self.project(&unit[0])
        normalise(&unit[0], self.n_columns)
        self.basis = np.vstack([self.basis, unit.base])
        self.onto_basis, self.from_basis = product_pair(self.basis)
        self.coordinates = np.empty(len(self.basis))

    cdef prepare(self):
        """Set up the shortcut, for tall dense rows, once the steps so far have cost as much."""
        is_tall = not sparse.issparse(self.X) and self.n_rows >= 3 * self.n_columns
        if self.shortcut is None and is_tall and 4 * self.n_steps > self.n_columns:
            self.shortcut = Shortcut(self.X, self.mean, self.by_columns)

    cdef void project(self, double* vector) noexcept nogil:
        if self.onto_basis is not None:
            self.onto_basis.multiply(vector, &self.coordinates[0])
            self.from_basis.multiply(&self.coordinates[0], &self.removed[0])
            subtract_multiple(vector, 1, &self.removed[0], self.n_columns)

    cdef void multiply(self, const double* vector, double* out) noexcept nogil:
        cdef double* projected = &self.projected[0]
        cdef Py_ssize_t row, n_rows = self.n_rows
        memcpy(projected, vector, self.n_columns * sizeof(double))
        self.project(projected)
        cdef double offset = dot(&self.mean[0], projected, self.n_columns)
        self.by_rows.multiply(projected, out)
        for row in range(n_rows):
            out[row] -= offset

    cdef void combine(self, const double* weights, double* out) noexcept nogil:
        self.by_columns.multiply(weights, out)
        subtract_multiple(out, total(weights, self.n_rows), &self.mean[0], self.n_columns)
        self.project(out)

    cdef bint half_step(
        self, const double* vector, double penalty, double* weights, double* out
    ) noexcept nogil:
        """weights = unit(soft(M vector)) and out = M' weights; false if M vector is only noise."""
        self.multiply(vector, weights)
        cdef double length = norm(weights, self.n_rows)
        if length <= self.noise * norm(vector, self.n_columns):
            return False
        self.n_steps += 1
        if self.shortcut is not None and self.shortcut.suits(vector, length, penalty):
            self.shortcut.finish(&self.projected[0], weights, length, penalty, out)
            self.project(out)
        else:
            soft_threshold(weights, self.n_rows, length, penalty)
            self.combine(weights, out)
        return True


cdef class Shortcut:
    """Saves the second pass over the centred rows A, by A' soft(A v) = A'A v - cut A' signs.

    `signs` is A v / cut, clipped to [-1, 1]. Few of them change in a step, and only those rows
    are read to update A' signs.
    """

    cdef Product gram, by_columns
    cdef const double[::1] mean
    cdef double[::1] signs, changes, sum_of_signs, update
    cdef double size

    def __init__(self, X, mean, Product by_columns):
        gram = np.zeros((X.shape[1], X.shape[1]))
        for rows in row_blocks(len(X), 8 * X.shape[1]):
            centred = X[rows] - np.asarray(mean)
            gram += centred.T @ centred
            PyErr_CheckSignals()
        self.gram, self.by_columns, self.mean = product_pair(gram)[0], by_columns, mean
        self.size = sqrt(gram.trace())
        self.signs, self.changes = np.zeros((2, len(X)))
        self.sum_of_signs, self.update = np.zeros((2, X.shape[1]))

    cdef bint suits(self, const double* vector, double length, double penalty) noexcept nogil:
        """A high penalty leaves few rows to add anyway, and A'A loses the digits of a short A v."""
        return 0 < penalty <= 0.4 and length > 1e-3 * self.size * norm(vector, self.gram.n_in)

    cdef void finish(
        self, const double* vector, double* weights, double length, double penalty, double* out
    ) noexcept nogil:
        """Given weights = A vector, set weights = unit(soft(weights)) and out = A' weights."""
        cdef Py_ssize_t n = self.signs.shape[0], d = self.update.shape[0]
        cdef double cut = penalty * length / sqrt(<double>n)
        cdef double* changes = &self.changes[0]
        cdef double* sum_of_signs = &self.sum_of_signs[0]
        update_signs(weights, n, cut, &self.signs[0], changes)
        self.by_columns.multiply(changes, &self.update[0])
        subtract_multiple(sum_of_signs, -1, &self.update[0], d)
        subtract_multiple(sum_of_signs, total(changes, n), &self.mean[0], d)
        self.gram.multiply(vector, out)
        subtract_multiple(out, cut, sum_of_signs, d)
        shrink(weights, n, cut)
        length = norm(weights, n)
        scale(weights, 1 / length, n)
        scale(out, 1 / length, d)


def nipals_component(
    DeflatedRows A not None, DeflatedRows B not None, start,
    double lambda_w, double lambda_c, double tol, Py_ssize_t max_iter,
):
    cdef double[::1] w = np.empty(A.n_rows), t = np.empty(A.n_columns), c = np.empty(B.n_rows)
    cdef double[::1] s = start.copy(), change = np.empty(A.n_columns)
    cdef Py_ssize_t n_iter = 0, size = A.n_columns
    cdef bint converged = False, exhausted = False
    cdef double work = 0
    A.prepare()
    B.prepare()
    with nogil:
        while n_iter < max_iter and not converged:
            n_iter += 1
            memcpy(&change[0], &s[0], size * sizeof(double))
            exhausted = not (
                A.half_step(&s[0], lambda_w, &w[0], &t[0])
                and B.half_step(&t[0], lambda_c, &c[0], &s[0])
            )
            if exhausted:
                break
            subtract_multiple(&change[0], 1, &s[0], size)
            converged = norm(&change[0], size) <= tol * norm(&s[0], size)
            work += A.by_rows.work + B.by_rows.work + 16 * size
            if work > WORK_BETWEEN_SIGNAL_CHECKS:
                work = 0
                with gil:
                    PyErr_CheckSignals()
    return None if exhausted else (w.base, t.base, s.base, n_iter, converged)


cdef void soft_threshold(
    double* values, Py_ssize_t size, double length, double penalty
) noexcept nogil:
    """Shrink by `penalty` times the root mean square, then scale to unit length."""
    cdef double cut = penalty * length / sqrt(<double>size)
    cdef Py_ssize_t index, largest = 0
    # Some entry is at least the root mean square, so only a penalty near 1 can remove them all.
    if penalty > 0.99:
        for index in range(size):
            if fabs(values[index]) > fabs(values[largest]):
                largest = index
    cdef double sign = copysign(1, values[largest])
    shrink(values, size, cut)
    if not normalise(values, size):
        values[largest] = sign


cdef simd_void shrink(double* values, Py_ssize_t size, double cut) noexcept nogil:
    cdef Py_ssize_t index
    for index in range(size):
        values[index] -= min(max(values[index], -cut), cut)


cdef simd_void update_signs(
    const double* values, Py_ssize_t size, double cut, double* signs, double* changes
) noexcept nogil:
    cdef Py_ssize_t index
    cdef double sign
    for index in range(size):
        sign = min(max(values[index], -cut), cut) / cut
        changes[index] = sign - signs[index]
        signs[index] = sign


cdef simd_void subtract_multiple(
    double* target, double factor, const double* vector, Py_ssize_t size
) noexcept nogil:
    cdef Py_ssize_t index
    for index in range(size):
        target[index] -= factor * vector[index]


cdef simd_void scale(double* values, double factor, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t index
    for index in range(size):
        values[index] *= factor


cdef bint normalise(double* values, Py_ssize_t size) noexcept nogil:
    cdef double length = norm(values, size)
    if length > 0:
        scale(values, 1 / length, size)
    return length > 0


cdef inline double norm(const double* values, Py_ssize_t size) noexcept nogil:
    return sqrt(dot(values, values, size))


cdef double total(const double* values, Py_ssize_t size) noexcept nogil:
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
