"""Threaded matrix-vector products, laid out for being repeated thousands of times."""

import numpy as np
from scipy import sparse

from fastml._core import threads

from cython cimport floating
from cython.parallel cimport prange
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memset

from fastml._core._simd cimport LANES, simd_void, sum_lanes

ctypedef fused csr_index:
    int32_t
    int64_t

ctypedef fused packed_index:
    uint16_t
    uint32_t

cdef enum:
    SLICE = 8
    MIN_THREAD_WORK = 8192


def product_pair(X):
    """Return the products with `X` and with its transpose."""
    if sparse.issparse(X):
        return SparseProduct(X), SparseProduct(X.T.tocsr())
    return DenseProduct(X), DenseTransposedProduct(X)


cdef class Product:
    """A fixed matrix, by which vectors are multiplied without the GIL."""

    cdef void multiply(self, const double* vector, double* out) noexcept nogil:
        cdef Py_ssize_t part
        if self.n_threads == 1:  # even a team of one takes longer to start than a small product
            self.do_part(0, vector, out)
            return
        for part in prange(self.n_threads, num_threads=self.n_threads, schedule="static"):
            self.do_part(part, vector, out)

    cdef void do_part(self, Py_ssize_t part, const double* vector, double* out) noexcept nogil:
        """One thread's share, which a subclass defines."""


cdef class DenseProduct(Product):
    cdef object X
    cdef const float* singles
    cdef const double* doubles

    def __init__(self, X):
        cdef const float[:, ::1] singles
        cdef const double[:, ::1] doubles
        self.X = X
        self.n_out, self.n_in = X.shape
        self.work = X.size
        self.n_threads = threads.openmp_count(X.size, 4 * MIN_THREAD_WORK)
        if X.dtype == np.float32:
            singles = X
            self.singles = &singles[0, 0]
        else:
            doubles = X
            self.doubles = &doubles[0, 0]

    cdef void do_part(self, Py_ssize_t part, const double* vector, double* out) noexcept nogil:
        cdef Py_ssize_t start = self.n_out * part // self.n_threads, width = self.n_in
        cdef Py_ssize_t count = self.n_out * (part + 1) // self.n_threads - start
        if self.singles:
            dot_rows(self.singles + start * width, count, width, vector, out + start)
        else:
            dot_rows(self.doubles + start * width, count, width, vector, out + start)


cdef class DenseTransposedProduct(DenseProduct):
    """Each thread sums the rows that it read in `DenseProduct`, which its cache may still hold."""

    cdef double[:, ::1] sums

    def __init__(self, X):
        super().__init__(X)
        self.n_in, self.n_out = X.shape
        # Padded, so that no two threads write to one cache line.
        self.sums = np.empty((self.n_threads, self.n_out + 16))

    cdef void multiply(self, const double* vector, double* out) noexcept nogil:
        cdef Py_ssize_t part, column
        Product.multiply(self, vector, out)
        for part in range(1, self.n_threads):
            for column in range(self.n_out):
                out[column] += self.sums[part, column]

    cdef void do_part(self, Py_ssize_t part, const double* vector, double* out) noexcept nogil:
        cdef Py_ssize_t start = self.n_in * part // self.n_threads, width = self.n_out
        cdef Py_ssize_t count = self.n_in * (part + 1) // self.n_threads - start
        cdef double* total = &self.sums[part, 0] if part else out
        if self.singles:
            sum_rows(self.singles + start * width, count, width, vector + start, total)
        else:
            sum_rows(self.doubles + start * width, count, width, vector + start, total)


cdef class SparseProduct(Product):
    """Sliced ELLPACK: rows of like length are interleaved eight at a time and padded with zeros.

    That gives eight independent sums and one loop exit for eight rows, where CSR waits on one sum
    and mispredicts the end of each short row. Values and columns take the narrowest type that
    holds them exactly, since the time goes into reading them.
    """

    cdef const uint8_t[::1] values, columns
    cdef bint is_single, is_narrow
    cdef const Py_ssize_t[::1] rows, starts, parts

    def __init__(self, X):
        self.n_out, self.n_in = X.shape
        self.work = X.nnz + self.n_out
        self.n_threads = threads.openmp_count(self.work, MIN_THREAD_WORK)
        rows, starts, self.parts = plan_slices(X.indptr, self.n_threads)
        with np.errstate(over="ignore", under="ignore"):
            singles = X.data.astype(np.float32, copy=False)
        self.is_single, self.is_narrow = np.array_equal(singles, X.data), self.n_in <= 2**16
        data = singles if self.is_single else X.data
        values = np.zeros(starts[len(starts) - 1] + 1, data.dtype)
        columns = np.zeros(len(values), np.uint16 if self.is_narrow else np.uint32)
        interleave(data, X.indices, X.indptr, rows, starts, values, columns)
        self.values, self.columns = values.view(np.uint8), columns.view(np.uint8)
        self.rows, self.starts = rows, starts

    cdef void do_part(self, Py_ssize_t part, const double* vector, double* out) noexcept nogil:
        cdef Py_ssize_t first = self.parts[part], count = self.parts[part + 1] - first
        if not count:
            return
        cdef const void* values = &self.values[0]
        cdef const void* columns = &self.columns[0]
        cdef const Py_ssize_t* starts = &self.starts[first]
        cdef const Py_ssize_t* rows = &self.rows[first * SLICE]
        if self.is_single and self.is_narrow:
            dot_slices(<float*>values, <uint16_t*>columns, starts, rows, count, vector, out)
        elif self.is_single:
            dot_slices(<float*>values, <uint32_t*>columns, starts, rows, count, vector, out)
        elif self.is_narrow:
            dot_slices(<double*>values, <uint16_t*>columns, starts, rows, count, vector, out)
        else:
            dot_slices(<double*>values, <uint32_t*>columns, starts, rows, count, vector, out)


def plan_slices(indptr, n_threads):
    """Return the rows of each slice (-1 pads), its offset, and each thread's first slice."""
    lengths = np.diff(indptr).astype(np.intp)
    work = np.cumsum(lengths + 1)
    cuts = np.searchsorted(work, work.max() * np.arange(1, n_threads) / n_threads)
    # Each thread owns consecutive rows, so that threads write to separate cache lines.
    parts = [
        np.pad(part[np.argsort(-lengths[part])], (0, padding(len(part))), constant_values=-1)
        for part in np.split(np.arange(len(lengths)), cuts)
    ]
    rows = np.concatenate(parts)
    starts = np.concatenate([[0], np.cumsum(lengths[rows[::SLICE]] * SLICE)])
    return rows, starts, np.cumsum([0] + [len(part) // SLICE for part in parts])


cdef Py_ssize_t padding(Py_ssize_t n_rows) noexcept:
    return (SLICE - n_rows % SLICE) % SLICE


def interleave(
    const floating[::1] data, const csr_index[::1] indices, const csr_index[::1] indptr,
    const Py_ssize_t[::1] rows, const Py_ssize_t[::1] starts,
    floating[::1] values, packed_index[::1] columns,
):
    cdef Py_ssize_t slot, entry, target
    with nogil:
        for slot in range(rows.shape[0]):
            if rows[slot] < 0:
                continue
            target = starts[slot // SLICE] + slot % SLICE
            for entry in range(indptr[rows[slot]], indptr[rows[slot] + 1]):
                values[target] = data[entry]
                columns[target] = <packed_index>indices[entry]
                target += SLICE


cdef simd_void dot_slices(
    const floating* values, const packed_index* columns, const Py_ssize_t* starts,
    const Py_ssize_t* rows, Py_ssize_t n_slices, const double* vector, double* out,
) noexcept nogil:
    cdef double sums[SLICE]
    cdef Py_ssize_t index, entry, lane
    for index in range(n_slices):
        for lane in range(SLICE):
            sums[lane] = 0
        entry = starts[index]
        while entry < starts[index + 1]:
            for lane in range(SLICE):
                sums[lane] += values[entry + lane] * vector[columns[entry + lane]]
            entry += SLICE
        for lane in range(SLICE):
            if rows[index * SLICE + lane] >= 0:
                out[rows[index * SLICE + lane]] = sums[lane]


cdef simd_void dot_rows(
    const floating* row, Py_ssize_t n_rows, Py_ssize_t width, const double* vector, double* out,
) noexcept nogil:
    cdef double lanes[LANES]
    cdef double rest
    cdef Py_ssize_t index, block, lane, column
    for index in range(n_rows):
        for lane in range(LANES):
            lanes[lane] = 0
        for block in range(width // LANES):
            for lane in range(LANES):
                lanes[lane] += row[block * LANES + lane] * vector[block * LANES + lane]
        rest = 0
        for column in range(width - width % LANES, width):
            rest += row[column] * vector[column]
        out[index] = sum_lanes(lanes) + rest
        row += width


cdef simd_void sum_rows(
    const floating* row, Py_ssize_t n_rows, Py_ssize_t width, const double* weights, double* out,
) noexcept nogil:
    """Set `out` to the weighted sum of the rows, adding four at a time to save on stores."""
    cdef const floating* held[4]
    cdef double weight[4]
    cdef Py_ssize_t index, column, n_held = 0
    memset(out, 0, width * sizeof(double))
    # Backwards, to start with the rows that `dot_rows` left in the cache.
    for index in range(n_rows - 1, -1, -1):
        if weights[index] == 0:
            continue
        held[n_held] = row + index * width
        weight[n_held] = weights[index]
        n_held += 1
        if n_held == 4:
            for column in range(width):
                out[column] += (
                    weight[0] * held[0][column] + weight[1] * held[1][column]
                    + weight[2] * held[2][column] + weight[3] * held[3][column]
                )
            n_held = 0
    for index in range(n_held):
        for column in range(width):
            out[column] += weight[index] * held[index][column]


cdef double dot(const double* left, const double* right, Py_ssize_t size) noexcept nogil:
    cdef double result = 0
    dot_rows(left, 1, size, right, &result)
    return result
