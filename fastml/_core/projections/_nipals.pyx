"""Soft-thresholded NIPALS on data that is centred and deflated implicitly."""

import numpy as np
from scipy import sparse

from fastml._core.projections._products import product_pair
from fastml._core.reference._nipals import OVER_RELAXATION

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport copysign, fabs, sqrt
from libc.string cimport memcpy

from fastml._core.projections._products cimport Product, dot
from fastml._core.projections._screening cimport ScreenedRows
from fastml._core.projections._vectors cimport norm, normalise, shrink, subtract_multiple, total

cdef double WORK_BETWEEN_SIGNAL_CHECKS = 1e8
MAX_COPIED_ENTRIES = 2**26


cdef class DeflatedRows:
    """The matrix (X - mean)(I - basis' basis), which is never formed. Not for sharing by threads.

    If X is wide, it is applied as X - mean - scores' basis, which reads the long basis once and
    not twice. The scores are the products of X - mean with the basis.
    """

    cdef readonly object basis
    cdef readonly double noise
    cdef Product by_rows, by_columns, onto_basis, from_basis, onto_scores, from_scores
    cdef const double[::1] mean
    cdef double[::1] projected, removed, coordinates
    cdef Py_ssize_t n_rows, n_columns, n_steps
    cdef object X, scores
    cdef ScreenedRows screened

    def __init__(self, X, mean, noise):
        self.n_rows, self.n_columns = X.shape
        self.by_rows, self.by_columns = product_pair(X)
        self.X = X
        self.mean = mean
        self.noise = noise
        self.basis = np.empty((0, self.n_columns))
        self.scores = np.empty((0, self.n_rows))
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
        if self.n_rows < self.n_columns:
            self.scores = np.vstack([self.scores, self.dot(unit)])
            self.onto_scores, self.from_scores = product_pair(self.scores)
        self.basis = np.vstack([self.basis, unit.base])
        self.onto_basis, self.from_basis = product_pair(self.basis)
        self.coordinates = np.empty(len(self.basis))

    cdef prepare(self):
        """Screen tall dense rows, once the steps so far have cost as much as setting that up."""
        is_tall = self.n_rows >= 3 * self.n_columns and not sparse.issparse(self.X)
        is_time = self.screened is None and 4 * self.n_steps > self.n_columns
        if is_tall and is_time and self.X.size <= MAX_COPIED_ENTRIES:
            self.screened = ScreenedRows(self.X, np.asarray(self.mean))

    cdef void project(self, double* vector) noexcept nogil:
        if self.onto_basis is not None:
            self.subtract_through(self.onto_basis, self.from_basis, vector, vector)

    cdef void subtract_through(
        self, Product first, Product second, const double* vector, double* out
    ) noexcept nogil:
        first.multiply(vector, &self.coordinates[0])
        second.multiply(&self.coordinates[0], &self.removed[0])
        subtract_multiple(out, 1, &self.removed[0], second.n_out)

    cdef void multiply(self, const double* vector, double* out) noexcept nogil:
        cdef double* projected = &self.projected[0]
        cdef Py_ssize_t row, n_rows = self.n_rows
        memcpy(projected, vector, self.n_columns * sizeof(double))
        if self.onto_scores is None:
            self.project(projected)
        cdef double offset = dot(&self.mean[0], projected, self.n_columns)
        self.by_rows.multiply(projected, out)
        for row in range(n_rows):
            out[row] -= offset
        if self.onto_scores is not None:
            self.subtract_through(self.onto_basis, self.from_scores, vector, out)

    cdef void combine(self, const double* weights, double* out) noexcept nogil:
        self.by_columns.multiply(weights, out)
        subtract_multiple(out, total(weights, self.n_rows), &self.mean[0], self.n_columns)
        if self.onto_scores is None:
            self.project(out)
        else:
            self.subtract_through(self.onto_scores, self.from_basis, weights, out)

    cdef bint half_step(
        self, const double* vector, double penalty, double* weights, double* out
    ) noexcept nogil:
        """weights = unit(soft(M vector)) and out = M' weights; false if M vector is only noise."""
        self.multiply(vector, weights)
        cdef double length = norm(weights, self.n_rows)
        if length <= self.noise * norm(vector, self.n_columns):
            return False
        soft_threshold(weights, self.n_rows, length, penalty)
        self.combine(weights, out)
        return True

    cdef bint quick_step(
        self, const double* vector, double penalty, double* weights, double* out
    ) noexcept nogil:
        """`half_step`, which need not set `weights`."""
        cdef double* projected = &self.projected[0]
        self.n_steps += 1
        if self.screened is not None:
            memcpy(projected, vector, self.n_columns * sizeof(double))
            self.project(projected)
            if self.screened.half_step(
                projected, self.noise * norm(vector, self.n_columns), penalty, out
            ):
                self.project(out)
                return True
        return self.half_step(vector, penalty, weights, out)


def nipals_component(
    DeflatedRows A not None, DeflatedRows B not None, start,
    double lambda_w, double lambda_c, double tol, Py_ssize_t max_iter, bint momentum,
):
    cdef Py_ssize_t n_iter = 0, streak = 0, size = A.n_columns, n_bytes = size * sizeof(double)
    cdef double[::1] w = np.empty(A.n_rows), t = np.empty(size), c = np.empty(B.n_rows)
    cdef double[::1] s = np.empty(size), step = np.zeros(size)
    cdef double[:, ::1] room = np.tile(start / (np.linalg.norm(start) if momentum else 1), (4, 1))
    cdef double* point = &room[0, 0]
    cdef double* previous = &room[1, 0]
    cdef double* target = &room[2, 0]
    cdef double* residual = &room[3, 0]
    cdef bint converged = False, exhausted = False
    cdef double work = 0, relaxation = OVER_RELAXATION
    A.prepare()
    B.prepare()
    with nogil:
        while n_iter < max_iter:
            if n_iter:
                memcpy(point, previous, n_bytes)
                subtract_multiple(point, -streak / (streak + 2.0), &step[0], size)
                if momentum:
                    normalise(point, size)
            n_iter += 1
            exhausted = not (
                A.quick_step(point, lambda_w, &w[0], &t[0])
                and B.quick_step(&t[0], lambda_c, &c[0], &s[0])
            )
            if exhausted:
                break
            memcpy(target, &s[0], n_bytes)
            if momentum:
                normalise(target, size)
            subtract(target, point, residual, size)
            converged = norm(residual, size) <= tol * norm(target, size)
            if converged:
                break
            if momentum and n_iter > 2:
                subtract_multiple(target, -relaxation, residual, size)
            subtract(target, previous, &step[0], size)
            if momentum:
                streak = streak + 1 if n_iter > 1 and dot(residual, &step[0], size) >= 0 else 0
            previous, target = target, previous
            work += A.by_rows.work + B.by_rows.work + 16 * size
            if work > WORK_BETWEEN_SIGNAL_CHECKS:
                work = 0
                with gil:
                    PyErr_CheckSignals()
        if A.screened is not None and not exhausted:
            exhausted = not A.half_step(point, lambda_w, &w[0], &t[0])
    return None if exhausted else (w.base, t.base, s.base, step.base, n_iter, converged)


cdef void subtract(
    const double* left, const double* right, double* out, Py_ssize_t size
) noexcept nogil:
    memcpy(out, left, size * sizeof(double))
    subtract_multiple(out, 1, right, size)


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
