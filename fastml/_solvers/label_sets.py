"""Between scores and label sets."""

import numpy as np

from fastml._core.arrays import Bools, Floats, Indices

_TIE_MARGIN = 1e-7


def tie_breakers(Y: Bools) -> Floats:
    """Tiny, distinct, negative amounts that put commoner labels first among equal votes."""
    places = np.argsort(np.argsort(-Y.sum(axis=0), kind="stable"))
    return -_TIE_MARGIN * (1 + places) / len(places)


def with_pairs(Y: Bools) -> Bools:
    """A single label has no other to be ranked against, so it gets its own absence."""
    return np.hstack([Y, ~Y]) if Y.shape[1] == 1 else Y


def scores_for_sets(chosen: Bools, confidence: Floats, tie_breaks: Floats) -> Floats:
    """Scores that are positive on the chosen labels, and follow `confidence` on either side."""
    return chosen - 1 + 0.01 + 0.98 * confidence + tie_breaks


def top_labels(scores: Floats, sizes: Indices | int) -> Bools:
    """Each row's `sizes` highest scores. Ties go to the earlier label."""
    places = np.argsort(np.argsort(-scores, axis=1, kind="stable"), axis=1)
    return places < np.reshape(sizes, (-1, 1))


def shift_to_sets(scores: Floats, chosen: Bools) -> Floats:
    """Keep each row's order, but move it so that zero divides `chosen` from the rest, if it can."""
    lowest_in = np.where(chosen, scores, np.inf).min(axis=1)
    highest_out = np.where(chosen, -np.inf, scores).max(axis=1)
    lowest_in = np.where(chosen.any(axis=1), lowest_in, highest_out + 1)
    highest_out = np.where(chosen.all(axis=1), lowest_in - 1, highest_out)
    is_divided = (chosen == (scores > 0)).all(axis=1)
    return scores - np.where(is_divided, 0, (lowest_in + highest_out) / 2)[:, None]


def cuts_between(descending: Floats) -> Floats:
    """For each count from 0 to all, the cut that this many of the sorted scores exceed."""
    edges = np.concatenate([descending[..., :1] + 1, descending, descending[..., -1:] - 1], axis=-1)
    return (edges[..., :-1] + edges[..., 1:]) / 2


def best_cuts(scores: Floats, probabilities: Floats) -> Floats:
    """For each row of `scores`, the cut with the fewest errors that `probabilities` expect."""
    order = np.argsort(-scores, axis=1, kind="stable")
    gains = np.cumsum(np.take_along_axis(probabilities, order, axis=1) - 0.5, axis=1)
    counts = np.pad(gains, ((0, 0), (1, 0))).argmax(axis=1)
    return cuts_between(np.take_along_axis(scores, order, axis=1))[np.arange(len(scores)), counts]


def best_cut(scores: Floats, probabilities: Floats) -> float:
    """The same, with one cut for all rows."""
    return float(best_cuts(scores.reshape(1, -1), probabilities.reshape(1, -1))[0])


def best_f1_cut(scores: Floats, truth: Bools) -> float:
    order = np.argsort(-scores, kind="stable")
    ranked = scores[order]
    f1 = 2 * np.cumsum(truth[order]) / (truth.sum() + np.arange(1, len(scores) + 1))
    f1[:-1][ranked[:-1] == ranked[1:]] = 0  # no cut falls between equal scores
    return float(cuts_between(ranked)[np.append(0, f1).argmax()])


def count_log_odds(counts: Indices, Y: Bools, max_count: int, smoothing: float) -> Floats:
    """By Bayes' rule, the log odds of each label (column) given each count (row) of evidence."""
    n_labels = Y.shape[1]
    cells = (Y * (max_count + 1) + counts) * n_labels + np.arange(n_labels)
    tallies = np.bincount(cells.ravel(), minlength=2 * (max_count + 1) * n_labels)
    tallies = tallies.reshape(2, max_count + 1, n_labels)
    totals = tallies.sum(axis=1, keepdims=True)
    off, on = (smoothing + totals) * (smoothing + tallies) / (smoothing * (max_count + 1) + totals)
    return np.log(on / off)
