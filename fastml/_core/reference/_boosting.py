"""The search for a decision stump."""

import numpy as np

from fastml._core.arrays import Floats, Indices, Matrix

__all__ = ["stump_costs"]


def stump_costs(members: Matrix, rest_bins: Indices, weights: Floats) -> Floats:
    """Half of AdaBoost.MH's normaliser Z for the cut after each bin but the last, of each feature.

    Row ``feature * n_bins + bin`` of the CSR `members` marks the examples in that bin, except that
    each feature's `rest_bins` is left empty and holds all others. `weights` has the weights on
    true labels in its left half, and those on false ones in its right half.
    """
    n_features = len(rest_bins)
    n_labels = weights.shape[1] // 2
    total = weights.sum(axis=0)
    sums = (members @ weights).reshape(n_features, -1, 2 * n_labels)
    sums[np.arange(n_features), rest_bins] = total - sums.sum(axis=1)
    below = sums.cumsum(axis=1)[:, :-1]
    sides = np.maximum([below, total - below], 0)
    return np.sqrt(sides[..., :n_labels] * sides[..., n_labels:]).sum(axis=(0, 3))
