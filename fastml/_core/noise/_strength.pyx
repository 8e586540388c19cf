"""The likelihood of raters' ticks on one label, with each cell's strength summed out."""

import numpy as np

from fastml._core.noise.grid import GRID

from libc.math cimport exp, log

from fastml._core._simd cimport DOUBLES_PARTS, DOUBLES_WIDTH, Doubles, prefetch, simd_void

cdef enum:
    POINTS = 32
    # After so many ratings of one row, their product is scaled back up, so it cannot underflow.
    RESCALE_EVERY = 8

assert len(GRID) == POINTS


cdef struct Label:
    const Py_ssize_t* starts
    const Py_ssize_t* voices
    const unsigned char* ticks
    const double* likelihoods
    double* counts
    double grid[POINTS]
    double bell[POINTS]
    double ones[POINTS]
    double truth[POINTS]


cdef inline double dot(const Doubles* values, const double* weights) noexcept nogil:
    cdef Doubles sums = values[0] * (<const Doubles*>weights)[0]
    cdef double total = 0
    cdef int k
    for k in range(1, DOUBLES_PARTS):
        sums += values[k] * (<const Doubles*>weights)[k]
    for k in range(DOUBLES_WIDTH):
        total += (<double*>&sums)[k]
    return total


cdef inline void normal_weights(const Label* label, double mean, Doubles* out) noexcept nogil:
    """Up to a factor, they are the bell times the powers of one number."""
    cdef double ratio = exp((label.grid[1] - label.grid[0]) * mean)
    cdef double power = 1
    cdef Doubles powers
    cdef int k
    for k in range(DOUBLES_WIDTH):
        (<double*>&powers)[k] = power
        power *= ratio
    for k in range(DOUBLES_PARTS):
        out[k] = powers * (<const Doubles*>label.bell)[k]
        powers *= power


cdef inline Py_ssize_t place(const Label* label, Py_ssize_t rating) noexcept nogil:
    return POINTS * (2 * label.voices[rating] + label.ticks[rating])


cdef simd_void sum_rows(
    const Label* label,
    Py_ssize_t n_rows,
    const Py_ssize_t* rows,
    const double* means,
    const double* weights,
    double* log_likelihood,
    double* gradient,
    double* proba,
) noexcept nogil:
    cdef Doubles joint[DOUBLES_PARTS]
    cdef const Doubles* factors
    cdef Doubles* counts
    cdef double prior_total, prior_mean, total, log_scale, scale
    cdef Py_ssize_t i, rating, start, stop
    cdef int k
    for i in range(n_rows):
        start = label.starts[rows[i]]
        stop = label.starts[rows[i] + 1]
        if i + 4 < n_rows:
            prefetch(label.voices + label.starts[rows[i + 4]])
        normal_weights(label, means[i], joint)
        prior_total = dot(joint, label.ones)
        prior_mean = dot(joint, label.grid) / prior_total
        log_scale = 0
        for rating in range(start, stop):
            factors = <const Doubles*>(label.likelihoods + place(label, rating))
            for k in range(DOUBLES_PARTS):
                joint[k] *= factors[k]
            if (rating - start + 1) % RESCALE_EVERY == 0:
                total = dot(joint, label.ones)
                log_scale += log(total)
                for k in range(DOUBLES_PARTS):
                    joint[k] *= 1 / total
        total = dot(joint, label.ones)
        log_likelihood[0] += weights[i] * (log(total / prior_total) + log_scale)
        gradient[i] = weights[i] * (dot(joint, label.grid) / total - prior_mean)
        proba[i] = dot(joint, label.truth) / total
        scale = weights[i] / total
        for rating in range(start, stop):
            counts = <Doubles*>(label.counts + place(label, rating))
            for k in range(DOUBLES_PARTS):
                counts[k] += scale * joint[k]


def sum_out_strength(
    const Py_ssize_t[::1] rows,
    const double[::1] means,
    const double[::1] weights,
    const Py_ssize_t[::1] starts,
    const Py_ssize_t[::1] voices,
    ticks,
    const double[:, :, ::1] likelihoods,
    truth,
):
    cdef const unsigned char[::1] is_ticked = ticks.view(np.uint8)
    cdef double[:, :, ::1] counts = np.zeros((likelihoods.shape[0], 2, POINTS))
    cdef double[::1] gradient = np.empty(rows.shape[0])
    cdef double[::1] proba = np.empty(rows.shape[0])
    cdef double log_likelihood = 0
    cdef Label label
    label.starts = &starts[0]
    label.voices = &voices[0]
    label.ticks = &is_ticked[0]
    label.likelihoods = &likelihoods[0, 0, 0]
    label.counts = &counts[0, 0, 0]
    label.grid = GRID.tolist()
    label.bell = np.exp(-(GRID**2) / 2).tolist()
    label.ones = np.ones(POINTS).tolist()
    label.truth = truth.tolist()
    if rows.shape[0]:
        with nogil:
            sum_rows(
                &label, rows.shape[0], &rows[0], &means[0], &weights[0],
                &log_likelihood, &gradient[0], &proba[0],
            )
    return log_likelihood, gradient.base, proba.base, counts.base
