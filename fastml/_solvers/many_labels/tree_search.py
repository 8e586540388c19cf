"""Chooses the scaling and the penalty of label trees, by how a small tree ranks held-out tags.

Linear models of a few rare labels would be no guide: their loss is mostly chance.
"""

import numpy as np
from scipy import sparse

from fastml._core.arrays import Floats, Indices, Matrix, nonzeros_by_column, pick
from fastml._solvers.groups import Holdout
from fastml._solvers.label_sets import padded_rows
from fastml._solvers.many_labels.label_tree import Forest, Shape
from fastml._solvers.many_labels.one_vs_rest import Settings, UnitRows
from fastml._solvers.many_labels.search import USUAL_C, held_quarter, walk

LEAF_SIZE = 256
# A tree that only ranks held-out tags does as well after fewer passes.
FINAL_TOL = 0.1
ROUGH_TOL = 0.25
# Weights under this multiple of C, up to the usual one, are dropped.
_PRUNED_PER_C = 0.2
_MAX_ROWS = 10_000
_BEAM_WIDTH = 5
_N_RANKED = 5


def tree_settings(C: float, weights: Floats, tol: float) -> Settings:
    """Nodes see few rows each, and so want less of a penalty."""
    prune = _PRUNED_PER_C * min(C * weights.max(), USUAL_C)
    return Settings("squared_hinge", 2 * C, tol=tol, max_iter=50, prune=prune)


def choose_tree(
    X: Matrix, labels: Matrix, holdout: Holdout, weights: Floats, random: np.random.RandomState
) -> tuple[UnitRows, str, float]:
    """A scaling, its name and C."""
    rows = _rows_of_some_labels(labels, random)
    turns = random.permutation(holdout.groups.max() + 1)[holdout.groups[rows]]
    is_held = held_quarter(turns)
    own = weights[rows] * ~is_held
    tags = labels[rows][:, np.flatnonzero(nonzeros_by_column(labels[rows]) > 1)]
    by_label = sparse.csr_array(tags.T, dtype=np.float32)
    held = np.flatnonzero(is_held)
    seed = random.randint(2**31)

    def loss(sample: Matrix, C: float) -> float:
        """The discounted gain that the best ranking would have had, less this one's."""
        settings = tree_settings(C, own, ROUGH_TOL)
        same = np.random.RandomState(seed)
        forest = Forest.fit(sample, by_label, own, settings, Shape(1, LEAF_SIZE), same)[0]
        scores, found = padded_rows(forest.search(sample[held], _BEAM_WIDTH))
        best = np.take_along_axis(found, np.argsort(-scores)[:, :_N_RANKED], axis=1)
        hits = pick(tags, held.repeat(best.shape[1]), best.clip(0).ravel()).reshape(best.shape)
        ideal = np.arange(best.shape[1]) < tags[held].sum(axis=1)[:, None]
        missed = (ideal - 1.0 * hits * (best >= 0)) @ (1 / np.log2(2 + np.arange(best.shape[1])))
        return float(missed @ weights[rows][held] / weights.mean())

    return walk(X, weights, rows, loss if tags[held].nnz else None, stride=2)


def _rows_of_some_labels(labels: Matrix, random: np.random.RandomState) -> Indices:
    """All the rows of random labels. Random rows would leave each label too few to learn from."""
    ranks = 1 + random.permutation(labels.shape[1])
    ranked = sparse.csr_array((ranks[labels.indices], labels.indices, labels.indptr), labels.shape)
    keys = ranked.max(axis=1).toarray().ravel() + random.random(labels.shape[0])
    return np.sort(np.argsort(-keys)[:_MAX_ROWS])
