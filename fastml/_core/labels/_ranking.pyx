"""The counts from which every metric is made. In Cython, so that a first call is quick too."""

import numpy as np

from fastml._core import threads

from cython cimport floating
from libc.stdint cimport uint8_t

from fastml._core._simd cimport simd_void

# Up to this many true labels, a vectorised scan for each beats sorting the row.
cdef enum:
    MAX_SCANS = 512


def ranking_counts(truth, scores, k):
    counts = np.zeros((len(truth), 6))
    truth, scores = np.ascontiguousarray(truth), np.ascontiguousarray(scores)

    def count_block(rows):
        rank_by_scanning(truth[rows].view(np.uint8), scores[rows], k, counts[rows])
        for row in rows.start + np.flatnonzero(counts[rows, 0] > MAX_SCANS):
            ascending = np.sort(scores[row]).astype(float, copy=False)
            rank_sorted(ascending, np.sort(scores[row][truth[row]]).astype(float), k, counts[row])

    threads.map_row_blocks(count_block, len(truth), 3 * truth.shape[1])
    return counts


def set_counts(truth, predicted, weights):
    by_row = np.empty((len(truth), 2))
    truth, predicted = (np.ascontiguousarray(part).view(np.uint8) for part in (truth, predicted))

    def count_block(rows):
        return count_sets(truth[rows], predicted[rows], weights[rows], by_row[rows])

    return by_row, np.sum(threads.map_row_blocks(count_block, len(truth), truth.shape[1]), 0).T


def rank_by_scanning(
    const uint8_t[:, ::1] truth, const floating[:, ::1] scores, Py_ssize_t k, double[:, ::1] counts
):
    cdef Py_ssize_t row
    with nogil:
        for row in range(truth.shape[0]):
            scan_row(&truth[row, 0], &scores[row, 0], truth.shape[1], k, &counts[row, 0])


cdef simd_void scan_row(
    const uint8_t* truth, const floating* scores, Py_ssize_t size, Py_ssize_t k, double* counts
) noexcept nogil:
    cdef floating true_scores[MAX_SCANS + 1]
    cdef floating score
    cdef Py_ssize_t label, index, rank, true_rank, later_ties, n_true = 0, n_found = 0
    for label in range(size):
        n_true += truth[label] != 0
    counts[0] = n_true
    if n_true > MAX_SCANS:
        return
    for label in range(size):
        true_scores[n_found] = scores[label]
        n_found += truth[label] != 0
    for index in range(n_true):
        score = true_scores[index]
        rank = true_rank = later_ties = 0
        for label in range(size):
            rank += scores[label] >= score
        for label in range(n_true):
            true_rank += true_scores[label] >= score
            later_ties += (true_scores[label] == score) & (label > index)
        add_true_label(counts, rank, true_rank, rank - later_ties, k)


def rank_sorted(
    const double[::1] scores, const double[::1] true_scores, Py_ssize_t k, double[::1] counts
):
    cdef Py_ssize_t index, rank, below = 0, true_below = 0, n_true = true_scores.shape[0]
    with nogil:
        for index in range(n_true):
            while scores[below] < true_scores[index]:
                below += 1
            while true_scores[true_below] < true_scores[index]:
                true_below += 1
            rank = scores.shape[0] - below
            add_true_label(&counts[0], rank, n_true - true_below, rank - index + true_below, k)


cdef inline void add_true_label(
    double* counts, Py_ssize_t rank, Py_ssize_t true_rank, Py_ssize_t position, Py_ssize_t k
) noexcept nogil:
    """Ranks count every tie; `position` is the label's own place, with false ties before it."""
    counts[1] += rank - true_rank
    counts[2] += position == 1
    counts[3] = max(counts[3], <double>rank)
    counts[4] += <double>true_rank / rank
    counts[5] += position <= k


def count_sets(
    const uint8_t[:, ::1] truth, const uint8_t[:, ::1] predicted, const double[:] weights,
    double[:, ::1] by_row,
):
    cdef double[:, ::1] by_label = np.zeros((2, truth.shape[1]))
    cdef Py_ssize_t row
    with nogil:
        for row in range(truth.shape[0]):
            count_row(&truth[row, 0], &predicted[row, 0], truth.shape[1], weights[row],
                      &by_row[row, 0], &by_label[0, 0])
    return by_label.base


cdef simd_void count_row(
    const uint8_t* truth, const uint8_t* predicted, Py_ssize_t size, double weight,
    double* own, double* by_label,
) noexcept nogil:
    cdef Py_ssize_t label
    cdef int hit, error, hits = 0, errors = 0
    for label in range(size):
        hit = (truth[label] != 0) & (predicted[label] != 0)
        error = (truth[label] != 0) ^ (predicted[label] != 0)
        hits += hit
        errors += error
        by_label[label] += weight * hit
        by_label[size + label] += weight * error
    own[0], own[1] = hits, errors
