"""One pass over the knots for a step of Fisher scoring. A fit takes about a thousand of them."""

import numpy as np

from libc.math cimport exp, log


def link_step(binned, rates, scales, prior, precisions, point, double max_logit):
    cdef const double[:, ::1] signals, totals, hits
    signals, totals, hits = binned
    cdef const double[:] rate = rates, scale = scales, mean = prior, precision = precisions
    cdef const double[:] at = point
    cdef Py_ssize_t n_labels = signals.shape[1], knot, label
    cdef double[:, ::1] sums = np.zeros((4, n_labels + 1))
    cdef double[::1] step = sums[0], costs = sums[1], weights = sums[2], cross = sums[3]
    cdef double[::1] errors = np.zeros(n_labels)
    cdef double signal, total, hit, p, on, off, weight, error, gap, decrease
    cdef double slope_error = 0, curvature = precision[0], pull
    with nogil:
        for knot in range(signals.shape[0]):
            for label in range(n_labels):
                total, hit = totals[knot, label], hits[knot, label]
                if total == 0:
                    continue
                signal = scale[label] * signals[knot, label]
                p = 1 / (1 + exp(-min(max(at[0] * signal + at[label + 1], -max_logit), max_logit)))
                on, off = p + (1 - p) * rate[label], (1 - p) * (1 - rate[label])
                weight, error = total * off * p * p / on, p * (hit / on - total)
                if hit != 0:
                    costs[label] -= hit * log(on)
                if hit != total:
                    costs[label] -= (total - hit) * log(off)
                errors[label] += error
                weights[label] += weight
                cross[label] += weight * signal
                slope_error += error * signal
                curvature += weight * signal * signal
        slope_error += precision[0] * (mean[0] - at[0])
        pull = slope_error
        for label in range(n_labels):
            gap = mean[label + 1] - at[label + 1]
            errors[label] += precision[label + 1] * gap
            weights[label] += precision[label + 1]
            costs[label] += precision[label + 1] * gap * gap / 2
            costs[label] += precision[0] * (mean[0] - at[0]) * (mean[0] - at[0]) / 2 / n_labels
            curvature -= cross[label] * cross[label] / weights[label]
            pull -= cross[label] * errors[label] / weights[label]
        step[0] = max(pull / curvature, -at[0])
        decrease = slope_error * step[0]
        for label in range(n_labels):
            step[label + 1] = (errors[label] - cross[label] * step[0]) / weights[label]
            decrease += errors[label] * step[label + 1]
    return sums.base[0], decrease / 2, sums.base[1, :n_labels]
