"""Balanced spherical k-means on sparse rows, with a lane for each centre."""

import numpy as np

from libc.math cimport sqrtf
from libc.stdint cimport int32_t, uint64_t

from fastml._core.many_labels._lanes cimport (
    Lanes, Rows, SingleRows, lane_products, list_features,
)
from fastml._core._simd cimport LANES, simd_void


def balanced_k_means(X, const int32_t[::1] order, const Py_ssize_t[::1] starts, Py_ssize_t k, int n_iter):
    cdef SingleRows points = SingleRows(X)
    cdef Py_ssize_t n_features = X.shape[1], group, step, n, n_used
    cdef Lanes centres = Lanes(n_features)
    cdef int32_t[::1] used = np.empty(n_features + 1, np.int32), clusters, parts
    cdef uint64_t[::1] marks = np.zeros(n_features // 64 + 1, np.uint64)
    cdef float[:, ::1] similarities = np.empty((np.diff(starts).max(), LANES), np.float32)
    cdef float[::1] margins = np.empty(len(similarities), np.float32)
    cdef Py_ssize_t[::1] turns
    cdef const int32_t* rows
    clusters = np.empty(starts[starts.shape[0] - 1] - starts[0], np.int32)
    for group in range(starts.shape[0] - 1):
        rows, n = &order[starts[group]], starts[group + 1] - starts[group]
        parts = clusters[starts[group] - starts[0] :]
        with nogil:
            n_used = list_features(points.rows, rows, n, &marks[0], n_features, &used[0])
            for step in range(n):
                parts[step] = step % k
        for step in range(n_iter):
            with nogil:
                compare(points.rows, rows, n if step else min(n, k), n, &parts[0], &used[0], n_used,
                        centres.values, &similarities[0, 0])
                find_margins(&similarities[0, 0], n, k, &margins[0])
            turns = np.argsort(margins.base[:n], kind="stable")
            with nogil:
                assign(&similarities[0, 0], &turns[0], n, k, &parts[0])
    return clusters.base


cdef simd_void compare(
    Rows X, const int32_t* rows, Py_ssize_t n_members, Py_ssize_t n, const int32_t* clusters,
    const int32_t* used, Py_ssize_t n_used, float* centres, float* out,
) noexcept nogil:
    """Every row's cosine with the centres of the first `n_members`. `centres` is left at 0."""
    cdef float scales[LANES]
    cdef Py_ssize_t index, entry, lane
    cdef float* line
    for index in range(n_members):
        for entry in range(X.starts[rows[index]], X.starts[rows[index] + 1]):
            centres[<Py_ssize_t>LANES * X.indices[entry] + clusters[index]] += X.values[entry]
    for lane in range(LANES):
        scales[lane] = 1e-30
    for index in range(n_used):
        line = centres + <Py_ssize_t>LANES * used[index]
        for lane in range(LANES):
            scales[lane] += line[lane] * line[lane]
    for lane in range(LANES):
        scales[lane] = 1 / sqrtf(scales[lane])
    for index in range(n):
        lane_products(X, rows[index], centres, out + LANES * index)
        for lane in range(LANES):
            out[LANES * index + lane] *= scales[lane]
    for index in range(n_used):
        line = centres + <Py_ssize_t>LANES * used[index]
        for lane in range(LANES):
            line[lane] = 0


cdef void find_margins(const float* similarities, Py_ssize_t n, Py_ssize_t k, float* out) noexcept nogil:
    """Each row's second highest similarity, less its highest."""
    cdef Py_ssize_t index, lane
    cdef float best, second
    for index in range(n):
        best = second = -2
        for lane in range(k):
            second = max(second, min(best, similarities[LANES * index + lane]))
            best = max(best, similarities[LANES * index + lane])
        out[index] = second - best


cdef void assign(
    const float* similarities, const Py_ssize_t* turns, Py_ssize_t n, Py_ssize_t k, int32_t* out
) noexcept nogil:
    """In turn, each row joins the nearest cluster that has room."""
    cdef Py_ssize_t room[LANES]
    cdef Py_ssize_t index, lane, best
    cdef const float* own
    for lane in range(k):
        room[lane] = n // k + (lane < n % k)
    for index in range(n):
        own, best = similarities + LANES * turns[index], -1
        for lane in range(k):
            if room[lane] and (best < 0 or own[lane] > own[best]):
                best = lane
        out[turns[index]] = best
        room[best] -= 1
