"""Where to cut held-out log odds, judged against the estimated true labels."""

import warnings

import numpy as np
from scipy.special import expit

from fastml._core.arrays import Floats, Matrix, column_sums, pick
from fastml._estimator.training import TrainingData
from fastml._solvers.label_sets import best_f1_cut, precision_cut
from fastml._solvers.layout import Grid, Layout
from fastml._solvers.noise import MAX_LOGIT
from fastml.audit.correction import Corrected
from fastml.partial._untagged import every_row_has_a_label
from fastml.scoring import ScoredTags

# No cut is lower, so only the cells above it are sorted.
_LOWEST_CUT = -6.0
# A label with fewer true rows shares a cut with the other rare ones.
_MIN_OWN_CUT = 20
# The warning needs so many rows, of which this share has a true label but would get no tag.
_MIN_ROWS = 500
_MAX_UNTAGGED = 0.3


class FewTagsWarning(UserWarning):
    """At a probability of one half, `predict` would leave many rows without any tag."""


def choose_thresholds(
    threshold: str | float, min_precision: float | None, data: TrainingData, corrected: Corrected
) -> tuple[Floats, bool]:
    """Each label's cut, and whether a row gets its best label in any case."""
    held_out = _held_out(corrected, data.weights)
    if min_precision is not None:
        return choose_cuts(min_precision, *held_out), False
    if threshold in ("f1", "macro_f1"):
        return choose_cuts(threshold, *held_out), False
    cut = 0.5 if threshold == "auto" else float(threshold)
    n_labels = data.labels.shape[1]
    gives_best_label = threshold == "auto" and n_labels > 1 and every_row_has_a_label(data)
    if cut == 0.5 and n_labels > 1 and not gives_best_label:
        warn_if_few_tags(*held_out)
    return np.full(n_labels, cut), gives_best_label


def _held_out(corrected: Corrected, weights: Floats) -> tuple[Layout, Floats, Matrix, Floats]:
    noise = corrected.results.noise
    table = noise.table
    layout = table.layout
    if not isinstance(layout, Grid):
        return layout, _with_parents(table, corrected.logits), noise.proba, weights
    rows = corrected.rows
    logits = table.with_parents(corrected.logits)
    return layout.take(rows)[0], logits, noise.proba[rows], weights[rows]


def _with_parents(table: ScoredTags, logits: Floats) -> Floats:
    """A shortlist's log odds are raised as odds, since a cell that it lacks counts as 0."""
    if table.ancestry is None:
        return logits
    odds = table.layout.matrix(np.exp(np.clip(logits, -MAX_LOGIT, MAX_LOGIT)))
    return np.log(table.layout.values(table.with_parents(odds)))


def choose_cuts(
    rule: str | float, layout: Layout, logits: Floats, proba: Matrix, weights: Floats
) -> Floats:
    """Each label's cut, as a probability. `rule` is "f1", "macro_f1" or a precision."""
    n_labels = layout.shape[1]
    totals = column_sums(proba, weights)
    is_near = (logits > _LOWEST_CUT) & layout.of_rows(weights > 0)
    rows, labels = layout.matrix(is_near).nonzero()
    cells = np.array([logits[is_near], pick(proba, rows, labels), weights[rows]])
    if not len(rows):
        return np.full(n_labels, 0.5 if isinstance(rule, str) else 1.0)
    if not isinstance(rule, str):
        cut = precision_cut(cells[0], cells[1], cells[2], rule)
        if cut == np.inf:
            message = (
                f"No cut reaches a precision of {rule}, so nothing will be predicted. Lower it."
            )
            warnings.warn(message, FewTagsWarning, stacklevel=7)
        return np.full(n_labels, expit(cut))
    has_own = (totals >= _MIN_OWN_CUT * weights.mean()) & (rule == "macro_f1")
    groups = np.where(has_own, np.arange(n_labels), n_labels)
    order = np.argsort(groups[labels], kind="stable")
    cuts = np.zeros(n_labels + 1)
    present, starts = np.unique(groups[labels[order]], return_index=True)
    pooled = np.bincount(groups, totals)
    for group, own in zip(present, np.split(cells[:, order], starts[1:], axis=1), strict=True):
        scores, truth, counts = own
        true_below_cuts = max(pooled[group] - np.sum(truth * counts), 0)
        cuts[group] = best_f1_cut(scores, truth, counts, true_below_cuts)
    return expit(cuts[groups])


def warn_if_few_tags(layout: Layout, logits: Floats, proba: Matrix, weights: Floats) -> None:
    is_missed = (layout.row_max(logits) <= 0) & (proba.sum(axis=1) > 0.5)
    share = np.average(is_missed, weights=weights)
    if np.count_nonzero(weights) >= _MIN_ROWS and share > _MAX_UNTAGGED:
        warnings.warn(
            f"predict would give no tag to about {share:.0%} of rows that should have one, because "
            "none is likelier than not. For fuller label sets, fit with threshold='f1', which is "
            "-p threshold=f1 on the command line, or give predict a top_k or a threshold.",
            FewTagsWarning,
            stacklevel=7,
        )
