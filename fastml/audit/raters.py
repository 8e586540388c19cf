"""What the audit says of each rater, how well the raters agree, and where one more would help."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from fastml._core.arrays import Floats, Indices, Matrix, map_values, pick, to_dense
from fastml._runtime.extras import require
from fastml._solvers.noise.copying import measure_independence
from fastml.noise import NoiseModel
from fastml.tags import Ratings

_Z_95 = 1.96
# A rater's shares start from those of all raters, as if these many cells had shown them.
_PSEUDO_CELLS = 4.0
# The consensus is not the truth. So intervals are widened by this share of the wrong cells that it
# expects for each true label, with which they hold for real people's ratings.
_DOUBT_MARGIN = 0.25
# A label is over- or under-used if its ticks differ by this factor, and by this many standard
# errors, from those that the raters of at least this skill would give to the same rows.
_LEAST_SKILL = 0.2
_USE_RATIO = 1.25
_USE_ERRORS = 3.0
# Agreement is measured on at most about so many ratings.
_MAX_COMPARED_RATINGS = 30_000


class Judgement(NamedTuple):
    """What raters are judged by: each label's probability, and how much each row counts."""

    proba: Matrix
    weights: Floats
    # Whether the probabilities say more than the raters' own vote does.
    is_informed: bool = True
    # What a random sample leaves open of the shares of false and of missing tags.
    false_margin: float = 0.0
    missing_margin: float = 0.0

    @classmethod
    def of(cls, noise: NoiseModel) -> Self:
        margins = map(_margin, (noise.false_share_interval, noise.missing_share_interval))
        return cls(noise.proba, noise.table.weights, noise.basis != "lower bound", *margins)


def rater_table(ratings: Ratings, judgement: Judgement) -> Any:
    """A pandas DataFrame with a row for each rater, the best first."""
    import pandas as pd

    rows = ratings.rows
    proba = judgement.proba
    weights = judgement.weights[rows] if judgement.is_informed else np.zeros(len(rows))
    n_raters = len(ratings.rater_names)
    by_rating = sparse.csr_array(
        (weights, (ratings.raters, np.arange(len(rows)))), (n_raters, len(rows))
    )
    by_row = sparse.csr_array((weights, (ratings.raters, rows)), (n_raters, len(ratings)))
    given = to_dense(by_rating @ ratings.tags)
    true = to_dense(by_row @ proba)
    ticked, labels = ratings.tags.nonzero()
    chances = weights[ticked] * pick(proba, rows[ticked], labels)
    hits = np.bincount(ratings.raters[ticked], chances, n_raters).astype(float)
    n_given = given.sum(axis=1)
    n_true = true.sum(axis=1)
    n_judged = by_row.sum(axis=1)

    unsure = _DOUBT_MARGIN * _doubts(proba).sum() / max(proba.sum(), 1)
    precision = _share(hits, n_given, np.hypot(unsure, judgement.false_margin))
    recall = _share(hits, n_true, np.hypot(unsure, judgement.missing_margin))
    # Within each label: how much likelier they are to tick it where it is true than where not.
    true_rates = true / np.maximum(n_judged, 1e-9)[:, None]
    beyond_chance = hits - np.sum(given * true_rates, axis=1)
    skill = _shrunk(beyond_chance, np.sum(true * (1 - true_rates), axis=1))
    precision = np.where(n_given > 0, precision, np.nan)
    estimates = {
        "precision": precision[0],
        "precision_low": precision[1],
        "precision_high": precision[2],
        "recall": recall[0],
        "recall_low": recall[1],
        "recall_high": recall[2],
        "skill": skill,
    }
    usual = true
    is_skilled = skill > _LEAST_SKILL
    if np.count_nonzero(is_skilled) > 1:  # all tick some borderline cells that are false
        usual = true * (given[is_skilled].sum(axis=0) + 1) / (true[is_skilled].sum(axis=0) + 1)
    is_known = n_judged > 0
    n_rows = np.bincount(ratings.raters, minlength=n_raters)
    said = ratings.starts, ratings.raters, ratings.tags, judgement.weights
    own_share = np.bincount(ratings.raters, measure_independence(*said).weights, n_raters)
    names = np.array(ratings.label_names, object)
    table = pd.DataFrame(
        {
            "rater": ratings.rater_names,
            "n_rows": n_rows,
            "n_tags": np.bincount(ratings.raters[ticked], minlength=n_raters),
            **{name: np.where(is_known, one, np.nan) for name, one in estimates.items()},
            "independence": own_share / np.maximum(n_rows, 1),
            "overused": [list(names[own]) for own in _in_excess(given, usual)],
            "underused": [list(names[own]) for own in _in_excess(usual, given)],
        }
    )
    return table[n_rows > 0].sort_values("skill", ascending=False, kind="stable", ignore_index=True)


def _margin(interval: tuple[float, float] | None) -> float:
    return (interval[1] - interval[0]) / 2 if interval else 0.0


def _doubts(proba: Matrix) -> Matrix:
    return map_values(proba, lambda p: np.minimum(p, 1 - p))


def _shrunk(parts: Floats, wholes: Floats) -> Floats:
    """Each rater's ratio, shrunk towards the median rater's."""
    is_seen = wholes > 0
    usual = np.median(parts[is_seen] / wholes[is_seen]) if is_seen.any() else 0.5
    return (parts + _PSEUDO_CELLS * usual) / (wholes + _PSEUDO_CELLS)


def _share(parts: Floats, wholes: Floats, margin: float) -> Floats:
    """Each rater's share, and Wilson's 95% interval widened by a `margin` on the truth itself."""
    value = _shrunk(parts, wholes)
    padded = wholes + _Z_95**2
    centre = (parts + _Z_95**2 / 2) / padded
    spread = np.maximum(parts * (1 - parts / np.maximum(wholes, 1e-9)), 0) + _Z_95**2 / 4
    half = np.hypot(_Z_95 * np.sqrt(spread) / padded, margin)
    low = np.minimum(centre - half, value)
    high = np.maximum(centre + half, value)
    return np.array([value, np.maximum(low, 0), np.minimum(high, 1)])


def _in_excess(more: Floats, fewer: Floats) -> list[Indices]:
    """For each rater, the labels whose count is clearly higher in `more`, the clearest first."""
    errors = (more - fewer) / np.sqrt(fewer + 1)
    is_clear = (errors > _USE_ERRORS) & (more > _USE_RATIO * fewer)
    order = np.argsort(-errors, axis=1, kind="stable")
    return [own[clear[own]] for own, clear in zip(order, is_clear, strict=True)]


def gain_from_a_rater(ratings: Ratings, proba: Matrix) -> Floats:
    """For each row: the wrong cells that it is expected to hold, times a new rater's share."""
    return _doubts(proba).sum(axis=1) / (1 + ratings.n_raters)


def agreement(ratings: Ratings, labels: list[int]) -> list[float]:
    """Krippendorff's alpha for each of these labels, or NaN if no shared row has it or lacks it."""
    nltk = require("nltk.metrics.agreement", "raters", "Agreement between raters")
    rows = np.flatnonzero(ratings.n_raters > 1)
    step = 1 + ratings.n_raters[rows].sum() // _MAX_COMPARED_RATINGS
    shared = ratings[rows[::step]]
    raters = shared.raters.tolist()
    items = shared.rows.tolist()
    by_label = shared.tags.tocsc()
    alphas = []
    for label in labels:
        ticks = by_label[:, [label]].toarray()[:, 0]
        if ticks.all() or not ticks.any():
            alphas.append(np.nan)
        else:
            task = nltk.AnnotationTask(zip(raters, items, ticks.tolist(), strict=True))
            alphas.append(float(task.alpha()))
    return alphas
