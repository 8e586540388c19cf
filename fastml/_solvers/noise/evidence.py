"""What speaks for each label of each row being true, tagged or not."""

import numpy as np
from scipy.special import expit, logit

from fastml._core.arrays import Bools, Floats, Indices, column_means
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

# Only the commonest tags speak about the others, so that the cost is linear in the labels.
_MAX_WITNESSES = 32
# Pseudo-rows that shrink what is learnt from rare labels.
_SHRINKAGE = 10.0
# Beyond this, held-out log odds say no more.
_MAX_LOGIT = 10.0


class Evidence:
    """Statistics of the tags and their held-out log odds, from which any rows' clues follow."""

    def __init__(self, tags: Bools, logits: Floats, weights: Floats, rates: Floats) -> None:
        logits = np.clip(logits, -_MAX_LOGIT, _MAX_LOGIT)
        p, n_rows, weighted = expit(logits), weights.sum(), tags * weights[:, None]
        counts = weighted.sum(axis=0)
        self.frequencies = column_means(p, weights)
        self.witnesses: Indices = np.argsort(-counts, kind="stable")[:_MAX_WITNESSES]
        self.rates, own = rates, (np.arange(len(self.witnesses)), self.witnesses)
        lifts = weighted * (logits - logit(self.frequencies))
        self.predictability = lifts.sum(axis=0) / (counts + 1)
        self.implied = matmul(weighted[:, self.witnesses].T, tags.astype(float))
        self.implied /= counts[self.witnesses, None] + _SHRINKAGE
        self.implied[own] = 0
        # Ridge regressions of each label's residuals on the witnesses', without its own.
        residuals = (tags - tag_probability(p, rates)) * np.sqrt(weights)[:, None]
        products = matmul(residuals[:, self.witnesses].T, residuals)
        precision = np.linalg.inv(products[:, self.witnesses] + _SHRINKAGE * np.eye(len(own[0])))
        self.explained = precision @ products
        self.explained[:, self.witnesses] = -precision / np.diag(precision)
        self.explained[own] = 0
        self.explained /= np.sqrt(np.sum(residuals**2, axis=0) / n_rows) + 0.02

    def __call__(self, tags: Bools, logits: Floats) -> Floats:
        """The `CLUES` x rows x labels. A cell's clues are the same whether or not it is tagged."""
        logits = np.clip(logits, -_MAX_LOGIT, _MAX_LOGIT)
        p, on = expit(logits), tags.astype(float)
        residuals = (on - tag_probability(p, self.rates))[:, self.witnesses]
        clues = np.empty((len(CLUES), *tags.shape))
        clues[0] = logits - logit(self.frequencies)
        clues[1] = np.log(self.frequencies)
        clues[2] = np.log1p(on.sum(axis=1, keepdims=True) - on)
        clues[3] = logits - logits.max(axis=1, keepdims=True)
        clues[4] = np.log((p * on).sum(axis=1, keepdims=True) + p * (1 - on))
        clues[5] = matmul(residuals, self.explained)
        clues[6] = matmul(on[:, self.witnesses], self.implied)
        clues[7] = self.predictability
        return clues
