"""What speaks for each label of each row being true, tagged or not."""

import numpy as np
from scipy.special import expit, logit

from fastml._core.arrays import Bools, Floats, Indices
from fastml._solvers.layout import Layout
from fastml._solvers.linalg import matmul
from fastml._solvers.noise.link import tag_probability

# Each clue's usual weight in the log odds that a tag is true, and that an absent one is; and how
# far those vary from one data set to another. They are rounded from tables of real people's tags.
CLUES = {
    "held-out log odds, less the label's usual ones": (0.6, 0.7, 0.2),
    "log of the label's frequency": (0.1, 0.35, 0.4),
    "log of the number of the row's tags": (-0.5, -1.0, 0.6),
    "held-out log odds, less the row's highest": (0.2, 0.25, 0.2),
    "log of the summed probability of the row's tags": (-0.3, 0.1, 0.3),
    "what the other tags' residuals predict of this one's": (1.0, 0.8, 0.6),
    "summed chance of this tag, given each of the others": (0.5, 2.0, 0.8),
    "how well the features predict the label": (0.2, 0.0, 0.4),
}
TAG_WEIGHTS, ABSENCE_WEIGHTS, WEIGHT_SPREADS = np.array(list(CLUES.values())).T

# Only the commonest tags are predictors of the others, so that the cost is linear in the labels.
_MAX_PREDICTORS = 32
# Pseudo-rows that shrink what is learnt from rare labels.
_SHRINKAGE = 10.0
# Beyond this, held-out log odds say no more.
_MAX_LOGIT = 10.0
# Among more labels than this, each is rarer, and its log odds may be lower.
_USUAL_LABELS = 250
# Added to the spread of a label's residuals, before it divides their weights.
_SPREAD_FLOOR = 0.02


class Evidence:
    """Statistics of the tags and their held-out log odds, from which any rows' clues follow."""

    def __init__(
        self, layout: Layout, tags: Bools, logits: Floats, weights: Floats, rates: Floats
    ) -> None:
        self.rates = rates
        self.least = -_MAX_LOGIT - np.log(max(len(rates) / _USUAL_LABELS, 1))
        logits = np.clip(logits, self.least, _MAX_LOGIT)
        p = expit(logits)
        counts = layout.label_sums(tags, weights)
        self.frequencies = layout.frequencies(p, weights)
        self.predictors: Indices = np.argsort(-counts, kind="stable")[:_MAX_PREDICTORS]
        own = np.arange(len(self.predictors)), self.predictors
        lifts = tags * (logits - layout.of_labels(logit(self.frequencies)))
        self.predictability = layout.label_sums(lifts, weights) / (counts + 1)
        self.implied = layout.moments(
            layout.columns(tags, self.predictors) * weights[:, None], tags
        )
        self.implied /= counts[self.predictors, None] + _SHRINKAGE
        self.implied[own] = 0
        # Ridge regressions of each label's residuals on the predictors', without its own.
        residuals = tags - tag_probability(p, layout.of_labels(rates))
        witnessed = layout.columns(residuals, self.predictors) * weights[:, None]
        products = layout.moments(witnessed, residuals)
        ridge = _SHRINKAGE * np.eye(len(self.predictors))
        precision = np.linalg.inv(products[:, self.predictors] + ridge)
        self.explained = matmul(precision.astype(float), products)
        self.explained[:, self.predictors] = -precision / np.diag(precision)
        self.explained[own] = 0
        spreads = np.sqrt(layout.label_sums(residuals**2, weights) / weights.sum())
        self.explained /= spreads + _SPREAD_FLOOR
        self.implied = np.asfortranarray(self.implied)
        self.explained = np.asfortranarray(self.explained)

    def __call__(self, layout: Layout, tags: Bools, logits: Floats) -> Floats:
        """The `CLUES` of each cell, which are the same whether or not it is tagged."""
        logits = np.clip(logits, self.least, _MAX_LOGIT)
        p = expit(logits)
        on = tags.astype(float)
        residuals = on - tag_probability(p, layout.of_labels(self.rates))
        clues = np.empty((len(CLUES), *tags.shape))
        clues[0] = logits - layout.of_labels(logit(self.frequencies))
        clues[1] = layout.of_labels(np.log(self.frequencies))
        clues[2] = np.log1p(layout.of_rows(layout.row_sums(on)) - on)
        clues[3] = logits - layout.of_rows(layout.row_max(logits))
        clues[4] = np.log(layout.of_rows(layout.row_sums(p * on)) + p * (1 - on))
        clues[5] = layout.products(layout.columns(residuals, self.predictors), self.explained)
        clues[6] = layout.products(layout.columns(on, self.predictors), self.implied)
        clues[7] = layout.of_labels(self.predictability)
        return clues
