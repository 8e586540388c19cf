"""NIPALS steps on tall dense rows A that read few of the rows, and are still exact.

With signs = A v / cut, clipped to [-1, 1],  A' soft(A v) = A'A v - cut A' signs.  A'A is small.
Most signs are 1 or -1, and such a sign cannot change until v / cut has travelled as far as the
row's margin over its length. Only rows that are due by that rule are read.
"""

import numpy as np

from fastml._core import threads
from fastml._core.projections._products import product_pair
from fastml._core.arrays import squared_row_norms

from libc.math cimport fabs, sqrt

from fastml._core.projections._products cimport Product, dot
from fastml._core.projections._vectors cimport norm, scale, subtract_multiple


cdef class ScreenedRows(Product):
    def __init__(self, X, mean):
        rows = X - mean
        n_rows, self.n_in = rows.shape
        self.rows, self.lengths = rows, np.sqrt(squared_row_norms(rows))
        self.gram, self.size = product_pair(rows.T @ rows)[0], np.linalg.norm(self.lengths)
        self.n_threads = threads.openmp_count(rows.size, 100_000)
        self.signs, self.due = np.zeros((2, n_rows))
        self.position = np.zeros(self.n_in)
        # Each thread's part of A' signs, padded so that no two write to one cache line.
        self.sums = np.zeros((self.n_threads, self.n_in + 16))

    cdef bint half_step(
        self, const double* vector, double least_length, double penalty, double* out
    ) noexcept nogil:
        """out = A' unit(soft(A vector)), or false if that must be found the plain way."""
        cdef Py_ssize_t n = self.rows.shape[0], d = self.n_in, index
        cdef double* position = &self.position[0]
        if not 0 < penalty <= 0.4:  # above that, too many signs are between -1 and 1
            return False
        self.gram.multiply(vector, out)
        cdef double squares = dot(vector, out, d)
        # A'A keeps only half the digits of a short product.
        if squares <= max(least_length, 1e-3 * self.size * norm(vector, d)) ** 2:
            return False
        cdef double cut = penalty * sqrt(squares / n)
        subtract_multiple(position, 1 / cut, vector, d)
        self.travelled += norm(position, d)
        for index in range(d):
            position[index] = vector[index] / cut
        self.multiply(position, NULL)
        squares += cut * cut * dot(&self.signs[0], &self.signs[0], n)
        for index in range(self.n_threads):
            subtract_multiple(out, cut, &self.sums[index, 0], d)
            squares -= 2 * cut * dot(vector, &self.sums[index, 0], d)
        scale(out, 1 / sqrt(squares), d)
        return True

    cdef void do_part(self, Py_ssize_t part, const double* position, double* _) noexcept nogil:
        cdef Py_ssize_t n = self.rows.shape[0], row
        cdef double product, sign
        for row in range(n * part // self.n_threads, n * (part + 1) // self.n_threads):
            if self.due[row] > self.travelled:
                continue
            product = dot(&self.rows[row, 0], position, self.n_in)
            self.due[row] = self.travelled + (fabs(product) - 1) / self.lengths[row]
            sign = min(max(product, -1), 1)
            if sign != self.signs[row]:
                subtract_multiple(
                    &self.sums[part, 0], self.signs[row] - sign, &self.rows[row, 0], self.n_in
                )
                self.signs[row] = sign
