"""NIPALS with one query as the second block, where each component takes a single step.

Queries go through in bundles, one in each SIMD lane, so that a pass over X serves them all and
no lane affects another. A bundle of vectors is stored entry by entry, as size x LANES.

Each w goes through the readout as soon as it has given its t, so only one w is ever held.
"""

import numpy as np
from scipy import sparse

from fastml._core import threads

from cython cimport floating
from cython.parallel cimport prange, threadid
from libc.math cimport sqrt
from libc.string cimport memcpy, memset

from fastml._core.many_labels._lanes cimport Rows, SingleRows, lane_products
from fastml._core._simd cimport LANES, PARTS, Vector, simd_void
from fastml._core._sparse cimport Compressed, SparseRows

cdef enum:
    BAND = 48  # dense rows that are read together


def inductive_weights(X, mean, queries, readout, n_components, lambda_w, noise, single):
    pursuit = Pursuit(X, mean, readout, n_components, lambda_w, noise, single)
    n_threads, dtype = threads.openmp_count((len(queries) + LANES - 1) // LANES), "df"[single]
    # Slot 0 holds the result and the residual; the others, each component's readout and t.
    u, t = [aligned(n_threads, n_components + 1, n, dtype) for n in (readout.shape[0], X.shape[1])]
    return run(pursuit, queries, aligned(n_threads, 1, X.shape[0], dtype), u, t)


def aligned(n_threads, n_bundles, size, dtype):
    """Room for bundles whose entries start on cache lines, and so take no more than they must."""
    room = np.empty(n_threads * n_bundles * size * LANES + 16, dtype)
    start = -room.ctypes.data % 64 // room.itemsize
    return room[start : start + len(room) - 16].reshape(n_threads, n_bundles, -1)


def run(
    Pursuit pursuit, const double[:, ::1] queries,
    floating[:, :, ::1] w, floating[:, :, ::1] u, floating[:, :, ::1] t,
):
    cdef Py_ssize_t bundle, n_bundles = (queries.shape[0] + LANES - 1) // LANES
    cdef double[:, ::1] results = np.empty((queries.shape[0], pursuit.n_outputs))
    cdef int n_threads = w.shape[0]
    for bundle in prange(n_bundles, nogil=True, num_threads=n_threads, schedule="dynamic"):
        pursuit.solve_bundle(
            &queries[bundle * LANES, 0], min(<Py_ssize_t>LANES, queries.shape[0] - bundle * LANES),
            &w[threadid(), 0, 0], &u[threadid(), 0, 0], &t[threadid(), 0, 0],
            &results[bundle * LANES, 0],
        )
    return results.base


cdef class Pursuit:
    cdef SparseRows compressed, readout
    cdef SingleRows singles, single_columns, single_readout
    cdef const double[:, ::1] dense
    cdef const double[::1] mean
    cdef Py_ssize_t n_rows, n_columns, n_outputs, n_components
    cdef double penalty, noise

    def __init__(self, X, mean, readout, n_components, penalty, noise, single):
        if sparse.issparse(X) and single:
            # With rows in order of length, the processor foresees where each one ends.
            order = np.argsort(np.diff(X.indptr), kind="stable")
            X, readout = X[order], readout[:, order]
            self.singles, self.single_columns = SingleRows(X), SingleRows(X.T.tocsr())
        elif sparse.issparse(X):
            self.compressed = SparseRows(X)
        else:
            self.dense = X
        self.n_rows, self.n_columns = X.shape
        if single:
            self.single_readout = SingleRows(readout)
        else:
            self.readout = SparseRows(readout)
        self.n_outputs = readout.shape[0]
        self.mean, self.n_components, self.penalty, self.noise = mean, n_components, penalty, noise

    cdef void solve_bundle(
        self, const double* queries, Py_ssize_t n_queries,
        floating* w, floating* total, floating* r, double* out,
    ) noexcept nogil:
        """Weights are linear in a query's size, so each is solved at a size that cannot overflow."""
        cdef Py_ssize_t m = self.n_outputs, d = self.n_columns, index, lane, k
        cdef floating negligible[LANES]
        cdef double sizes[LANES]
        memset(total, 0, m * LANES * sizeof(floating))
        memset(r, 0, d * LANES * sizeof(floating))
        for lane in range(n_queries):
            sizes[lane] = 1e-300
            for index in range(d):
                sizes[lane] = max(sizes[lane], abs(queries[lane * d + index] - self.mean[index]))
            for index in range(d):
                r[index * LANES + lane] = (queries[lane * d + index] - self.mean[index]) / sizes[lane]
        norms(r, d, negligible)
        for lane in range(LANES):
            negligible[lane] *= 1e-5 if floating is float else 1e-9
        for k in range(1, self.n_components + 1):
            self.add_component(k, w, total, r, &negligible[0])
        for index in range(m):
            for lane in range(n_queries):
                out[lane * m + index] = sizes[lane] * total[index * LANES + lane]

    cdef void add_component(
        self, Py_ssize_t k, floating* w, floating* total, floating* r, const floating* negligible
    ) noexcept nogil:
        """A lane with nothing left gets w = t = 0, and so has nothing left next time either."""
        cdef Py_ssize_t n = self.n_rows, m = self.n_outputs, d = self.n_columns, lane, earlier
        cdef floating* u = total + k * m * LANES
        cdef floating* t = r + k * d * LANES
        cdef floating remaining[LANES]
        cdef floating length[LANES]
        cdef floating kept[LANES]
        cdef floating factors[LANES]
        cdef bint alive
        norms(r, d, remaining)
        self.multiply(r, w)
        norms(w, n, length)
        soft_threshold(w, n, length, self.penalty, kept)
        self.combine(w, t)
        if floating is float:
            memset(u, 0, m * LANES * sizeof(float))
            add_singles(self.single_readout.rows, m, w, u)
        else:
            memset(factors, 0, sizeof(factors))
            gather_rows(self.readout.rows, m, w, &factors[0], u)
        for earlier in range(1, k):
            dots(r + earlier * d * LANES, t, d, factors)
            add_multiples(t, -1, factors, r + earlier * d * LANES, d)
            add_multiples(u, -1, factors, total + earlier * m * LANES, m)
        norms(t, d, factors)
        for lane in range(LANES):
            alive = (
                remaining[lane] > negligible[lane]
                and length[lane] > self.noise * remaining[lane]
                and factors[lane] > self.noise * kept[lane]
            )
            factors[lane] = 1 / factors[lane] if alive else 0
        scale(u, factors, m)
        scale(t, factors, d)
        dots(t, r, d, factors)
        add_multiples(r, -1, factors, t, d)
        add_multiples(total, 1, factors, u, m)

    cdef void multiply(self, floating* vectors, floating* out) noexcept nogil:
        """out = (X - mean) vectors"""
        cdef floating offsets[LANES]
        cdef Py_ssize_t index, lane, band, size
        memset(offsets, 0, sizeof(offsets))
        for index in range(self.n_columns):
            for lane in range(LANES):
                offsets[lane] -= <floating>self.mean[index] * vectors[index * LANES + lane]
        if floating is double:
            if self.compressed is not None:
                gather_rows(self.compressed.rows, self.n_rows, vectors, &offsets[0], out)
                return
        for index in range(self.n_rows):
            memcpy(out + index * LANES, offsets, sizeof(offsets))
        if floating is float:
            if self.singles is not None:
                add_singles(self.singles.rows, self.n_rows, vectors, out)
                return
        for band in range((self.n_rows + BAND - 1) // BAND):
            index, size = band * BAND, min(<Py_ssize_t>BAND, self.n_rows - band * BAND)
            add_dense(&self.dense[index, 0], size, self.n_columns, self.n_columns, 1,
                      vectors, out + index * LANES)

    cdef void combine(self, floating* weights, floating* out) noexcept nogil:
        """out = (X - mean)' weights"""
        cdef floating sums[LANES]
        cdef Py_ssize_t index, lane, band, size
        add_up(weights, self.n_rows, sums)
        for index in range(self.n_columns):
            for lane in range(LANES):
                out[index * LANES + lane] = -<floating>self.mean[index] * sums[lane]
        if floating is float:
            if self.singles is not None:
                add_singles(self.single_columns.rows, self.n_columns, weights, out)
                return
        elif self.compressed is not None:
            scatter_rows(self.compressed.rows, self.n_rows, weights, out)
            return
        for band in range((self.n_rows + BAND - 1) // BAND):
            index, size = band * BAND, min(<Py_ssize_t>BAND, self.n_rows - band * BAND)
            add_dense(&self.dense[index, 0], self.n_columns, 1, size, self.n_columns,
                      weights + index * LANES, out)


cdef void soft_threshold(
    floating* values, Py_ssize_t size, const floating* length, double penalty, floating* kept
) noexcept nogil:
    """Shrink by `penalty` times the root mean square, and set `kept` to the new lengths."""
    cdef floating cuts[LANES]
    cdef floating peaks[LANES]
    cdef Py_ssize_t index, lane
    cdef bint found
    largest_magnitudes(values, size, peaks)
    for lane in range(LANES):
        cuts[lane] = penalty * length[lane] / sqrt(<double>size)
        if cuts[lane] >= peaks[lane]:  # nothing would survive, so only the largest entry does
            cuts[lane], found = 0, False
            for index in range(size):
                if not found and abs(values[index * LANES + lane]) == peaks[lane]:
                    found = True
                else:
                    values[index * LANES + lane] = 0
    shrink(values, size, cuts)
    norms(values, size, kept)


cdef inline bint all_zero(const floating* lanes) noexcept nogil:
    cdef Py_ssize_t lane
    cdef int n_zeros = 0
    for lane in range(LANES):
        n_zeros += lanes[lane] == 0
    return n_zeros == LANES


cdef inline void norms(const floating* values, Py_ssize_t size, floating* out) noexcept nogil:
    cdef Py_ssize_t lane
    dots(values, values, size, out)
    for lane in range(LANES):
        out[lane] = sqrt(out[lane])


# Each loop below copies its per-lane numbers to the stack, where they cannot alias a bundle.

cdef simd_void gather_rows(
    Compressed X, Py_ssize_t n_rows, const double* vectors, const double* offsets, double* out
) noexcept nogil:
    cdef double sums[LANES]
    cdef const double* source
    cdef Py_ssize_t row, entry, lane
    for row in range(n_rows):
        for lane in range(LANES):
            sums[lane] = offsets[lane]
        for entry in range(X.starts[row], X.starts[row + 1]):
            source = vectors + <Py_ssize_t>X.indices[entry] * LANES
            for lane in range(LANES):
                sums[lane] += X.values[entry] * source[lane]
        for lane in range(LANES):
            out[row * LANES + lane] = sums[lane]


cdef simd_void scatter_rows(
    Compressed X, Py_ssize_t n_rows, const double* weights, double* out
) noexcept nogil:
    cdef double held[LANES]
    cdef double sums[LANES]
    cdef double* target
    cdef double value
    cdef Py_ssize_t row, entry, lane
    for row in range(n_rows):
        for lane in range(LANES):
            held[lane] = weights[row * LANES + lane]
        if all_zero(weights + row * LANES):
            continue
        for entry in range(X.starts[row], X.starts[row + 1]):
            target, value = out + <Py_ssize_t>X.indices[entry] * LANES, X.values[entry]
            for lane in range(LANES):
                sums[lane] = target[lane] + value * held[lane]
            for lane in range(LANES):
                target[lane] = sums[lane]


cdef simd_void add_singles(
    Rows X, Py_ssize_t n_rows, const float* vectors, float* out
) noexcept nogil:
    """out += X vectors"""
    cdef Vector sums[PARTS]
    cdef Py_ssize_t row, part
    for row in range(n_rows):
        lane_products(X, row, vectors, <float*>sums)
        for part in range(PARTS):
            (<Vector*>out)[row * PARTS + part] += sums[part]


cdef simd_void add_dense(
    const double* X, Py_ssize_t n_out, Py_ssize_t out_stride, Py_ssize_t n_in, Py_ssize_t in_stride,
    const floating* vectors, floating* out,
) noexcept nogil:
    """out += X vectors. GEMM would spend as long on repacking X as on so narrow a product."""
    cdef floating sums[3 * LANES]
    cdef Py_ssize_t third, first, index
    for third in range((n_out + 2) // 3):
        first = 3 * third
        multiply_three(X + first * out_stride, X + min(first + 1, n_out - 1) * out_stride,
                       X + min(first + 2, n_out - 1) * out_stride, n_in, in_stride, vectors, sums)
        for index in range(min(3, n_out - first) * LANES):
            out[first * LANES + index] += sums[index]


cdef simd_void multiply_three(
    const double* a, const double* b, const double* c, Py_ssize_t size, Py_ssize_t stride,
    const floating* vectors, floating* out,
) noexcept nogil:
    """Three rows' sums fill the registers, and each load from `vectors` serves them all."""
    cdef floating sums[3 * LANES]
    cdef Py_ssize_t index, lane
    memset(sums, 0, sizeof(sums))
    for index in range(size):
        for lane in range(LANES):
            sums[lane] += <floating>a[index * stride] * vectors[lane]
            sums[LANES + lane] += <floating>b[index * stride] * vectors[lane]
            sums[2 * LANES + lane] += <floating>c[index * stride] * vectors[lane]
        vectors += LANES
    memcpy(out, sums, sizeof(sums))


cdef simd_void dots(
    const floating* left, const floating* right, Py_ssize_t size, floating* out
) noexcept nogil:
    cdef floating sums[LANES]
    cdef Py_ssize_t index, lane
    memset(sums, 0, sizeof(sums))
    for index in range(size):
        for lane in range(LANES):
            sums[lane] += left[index * LANES + lane] * right[index * LANES + lane]
    memcpy(out, sums, sizeof(sums))


cdef simd_void add_up(const floating* values, Py_ssize_t size, floating* out) noexcept nogil:
    cdef floating sums[LANES]
    cdef Py_ssize_t index, lane
    memset(sums, 0, sizeof(sums))
    for index in range(size):
        for lane in range(LANES):
            sums[lane] += values[index * LANES + lane]
    memcpy(out, sums, sizeof(sums))


cdef simd_void largest_magnitudes(const floating* values, Py_ssize_t size, floating* out) noexcept nogil:
    cdef floating peaks[LANES]
    cdef Py_ssize_t index, lane
    memset(peaks, 0, sizeof(peaks))
    for index in range(size):
        for lane in range(LANES):
            peaks[lane] = max(peaks[lane], abs(values[index * LANES + lane]))
    memcpy(out, peaks, sizeof(peaks))


cdef simd_void shrink(floating* values, Py_ssize_t size, const floating* cuts) noexcept nogil:
    cdef floating cut[LANES]
    cdef Py_ssize_t index, lane
    memcpy(cut, cuts, sizeof(cut))
    for index in range(size):
        for lane in range(LANES):
            values[lane] -= min(max(values[lane], -cut[lane]), cut[lane])
        values += LANES


cdef simd_void scale(floating* values, const floating* factors, Py_ssize_t size) noexcept nogil:
    cdef floating factor[LANES]
    cdef Py_ssize_t index, lane
    memcpy(factor, factors, sizeof(factor))
    for index in range(size):
        for lane in range(LANES):
            values[index * LANES + lane] *= factor[lane]


cdef simd_void add_multiples(
    floating* target, int sign, const floating* factors, const floating* vectors, Py_ssize_t size
) noexcept nogil:
    cdef floating factor[LANES]
    cdef Py_ssize_t index, lane
    for lane in range(LANES):
        factor[lane] = sign * factors[lane]
    for index in range(size):
        for lane in range(LANES):
            target[index * LANES + lane] += factor[lane] * vectors[index * LANES + lane]
