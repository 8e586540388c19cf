"""The counts from which every metric is made."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastml._core import threads
from fastml._core.arrays import Bools, Floats
from fastml._core.jit import kernel, subroutine
from fastml._core.reference._ranking import (
    DEPTH,
    FIRST,
    HITS,
    MISORDERED,
    N_COUNTS,
    N_TRUE,
    PRECISIONS,
)

# Up to this many true labels, a vectorised scan for each beats sorting the row.
_MAX_SCANS = 512
# About the nanoseconds that ranking takes for each cell.
_WORK_PER_CELL = 3


def ranking_counts(truth: Bools, scores: NDArray[Any], k: int) -> Floats:
    counts = np.zeros((len(truth), N_COUNTS))

    def count_block(rows: slice) -> None:
        _rank_by_scanning(truth[rows], scores[rows], k, counts[rows])
        for row in rows.start + np.flatnonzero(counts[rows, N_TRUE] > _MAX_SCANS):
            true_scores = scores[row][truth[row]]
            _rank_sorted(np.sort(scores[row]), np.sort(true_scores), k, counts, row)

    threads.map_row_blocks(count_block, len(truth), _WORK_PER_CELL * truth.shape[1])
    return counts


def set_counts(truth: Bools, predicted: Bools, weights: Floats) -> tuple[Floats, Floats]:
    n_rows, n_labels = truth.shape
    by_row = np.empty((n_rows, 2))

    def count_block(rows: slice) -> Floats:
        by_label = np.zeros((2, n_labels))
        _count_sets(truth[rows], predicted[rows], weights[rows], by_row[rows], by_label)
        return by_label

    by_block = threads.map_row_blocks(count_block, n_rows, n_labels)
    return by_row, np.sum(by_block, axis=0).T


@kernel
def _rank_by_scanning(truth: Bools, scores: NDArray[Any], k: int, counts: Floats) -> None:
    """Count each row's true labels, and rank them unless there are too many."""
    n_rows, n_labels = truth.shape
    true_scores = np.empty(n_labels, scores.dtype)
    for row in range(n_rows):
        # Only a true label's score escapes being overwritten. A branch would be mispredicted.
        n_true = 0
        for label in range(n_labels):
            true_scores[n_true] = scores[row, label]
            n_true += truth[row, label]
        counts[row, N_TRUE] = n_true
        if n_true > _MAX_SCANS:
            continue
        for index in range(n_true):
            score = true_scores[index]
            rank = 0
            for label in range(n_labels):
                rank += scores[row, label] >= score
            true_rank = 0
            later_ties = 0
            for other in range(n_true):
                true_rank += true_scores[other] >= score
                later_ties += (true_scores[other] == score) & (other > index)
            _add_true_label(counts, row, rank, true_rank, rank - later_ties, k)


@kernel
def _rank_sorted(
    scores: NDArray[Any], true_scores: NDArray[Any], k: int, counts: Floats, row: int
) -> None:
    """Rank one row's true labels, given all its scores and theirs in ascending order."""
    below = 0
    true_below = 0
    for index in range(len(true_scores)):
        while scores[below] < true_scores[index]:
            below += 1
        while true_scores[true_below] < true_scores[index]:
            true_below += 1
        rank = len(scores) - below
        true_rank = len(true_scores) - true_below
        earlier_ties = index - true_below
        _add_true_label(counts, row, rank, true_rank, rank - earlier_ties, k)


@subroutine
def _add_true_label(
    counts: Floats, row: int, rank: int, true_rank: int, position: int, k: int
) -> None:
    """Ranks count every tie; `position` is the label's own place, with false ties before it."""
    counts[row, MISORDERED] += rank - true_rank
    counts[row, FIRST] += position == 1
    counts[row, DEPTH] = max(counts[row, DEPTH], rank)
    counts[row, PRECISIONS] += true_rank / rank
    counts[row, HITS] += position <= k


@kernel
def _count_sets(
    truth: Bools, predicted: Bools, weights: Floats, by_row: Floats, by_label: Floats
) -> None:
    n_rows, n_labels = truth.shape
    for row in range(n_rows):
        weight = weights[row]
        hits = 0
        errors = 0
        for label in range(n_labels):
            hit = truth[row, label] & predicted[row, label]
            error = truth[row, label] ^ predicted[row, label]
            hits += hit
            errors += error
            by_label[0, label] += weight * hit
            by_label[1, label] += weight * error
        by_row[row, 0] = hits
        by_row[row, 1] = errors
