"""The counts from which every metric is made."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastml._core import threads
from fastml._core.arrays import Bools, Floats
from fastml._core.jit import kernel

# Up to this many true labels, a vectorised scan for each beats sorting the row.
_MAX_SCANS = 512


def ranking_counts(truth: Bools, scores: NDArray[Any], k: int) -> Floats:
    counts = np.zeros((len(truth), 6))

    def count_block(rows: slice) -> None:
        _rank_by_scanning(truth[rows], scores[rows], k, counts[rows])
        for row in rows.start + np.flatnonzero(counts[rows, 0] > _MAX_SCANS):
            ascending = np.sort(scores[row])
            _rank_sorted(ascending, np.sort(scores[row][truth[row]]), k, counts[row])

    threads.map_row_blocks(count_block, len(truth), 3 * truth.shape[1])
    return counts


def set_counts(truth: Bools, predicted: Bools, weights: Floats) -> tuple[Floats, Floats]:
    by_row = np.empty((len(truth), 2))

    def count_block(rows: slice) -> Floats:
        by_label = np.zeros((2, truth.shape[1]))
        _count_sets(truth[rows], predicted[rows], weights[rows], by_row[rows], by_label)
        return by_label

    return by_row, np.sum(threads.map_row_blocks(count_block, len(truth), truth.shape[1]), 0).T


@kernel
def _rank_by_scanning(truth: Bools, scores: NDArray[Any], k: int, counts: Floats) -> None:
    n_labels = truth.shape[1]
    true_scores = np.empty(n_labels + 1, scores.dtype)
    for row in range(len(truth)):
        n_true = 0
        for label in range(n_labels):
            true_scores[n_true] = scores[row, label]
            n_true += truth[row, label]
        counts[row, 0] = n_true
        if n_true > _MAX_SCANS:
            continue
        for index in range(n_true):
            score = true_scores[index]
            rank = true_rank = later_ties = 0
            for label in range(n_labels):
                rank += scores[row, label] >= score
            for other in range(n_true):
                true_rank += true_scores[other] >= score
                later_ties += (true_scores[other] == score) & (other > index)
            _add_true_label(counts[row], rank, true_rank, rank - later_ties, k)


@kernel
def _rank_sorted(scores: NDArray[Any], true_scores: NDArray[Any], k: int, counts: Floats) -> None:
    below = true_below = 0
    for index in range(len(true_scores)):
        while scores[below] < true_scores[index]:
            below += 1
        while true_scores[true_below] < true_scores[index]:
            true_below += 1
        rank = len(scores) - below
        _add_true_label(counts, rank, len(true_scores) - true_below, rank - index + true_below, k)


@kernel
def _add_true_label(counts: Floats, rank: int, true_rank: int, position: int, k: int) -> None:
    """Ranks count every tie; `position` is the label's own place, with false ties before it."""
    counts[1] += rank - true_rank
    counts[2] += position == 1
    counts[3] = max(counts[3], rank)
    counts[4] += true_rank / rank
    counts[5] += position <= k


@kernel
def _count_sets(
    truth: Bools, predicted: Bools, weights: Floats, by_row: Floats, by_label: Floats
) -> None:
    for row in range(len(truth)):
        weight = weights[row]
        hits = errors = 0
        for label in range(truth.shape[1]):
            hit = truth[row, label] & predicted[row, label]
            error = truth[row, label] ^ predicted[row, label]
            hits += hit
            errors += error
            by_label[0, label] += weight * hit
            by_label[1, label] += weight * error
        by_row[row, 0] = hits
        by_row[row, 1] = errors
