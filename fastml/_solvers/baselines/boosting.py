"""Real AdaBoost.MH with decision stumps (Schapire and Singer, 2000)."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from fastml import _core
from fastml._core.arrays import Bools, Floats, Indices, Matrix, to_dense
from fastml._runtime.memory import row_blocks
from fastml._runtime.progress import track

# Costs this close to the least count as ties. The square roots in them magnify rounding.
_TIE_MARGIN = 1e-7


class Stumps(NamedTuple):
    features: Indices
    thresholds: Floats
    # Each stump's votes for every label: at or below its threshold, and above it.
    votes: Floats


def boost(X: Matrix, Y: Bools, row_weights: Floats, n_rounds: int, max_bins: int) -> Stumps:
    columns = sparse.csc_array(X, dtype=np.float64)
    thresholds, members, rest_bins = _bin(columns, max_bins)
    smoothing = 1 / (row_weights.sum() * Y.shape[1])
    weights = np.outer(row_weights, np.full(Y.shape[1], smoothing))
    stumps = Stumps(
        np.zeros(n_rounds, np.intp), np.zeros(n_rounds), np.zeros((n_rounds, 2, Y.shape[1]))
    )
    for round_ in track(range(n_rounds), "boosting"):
        split = np.hstack([weights * Y, weights * ~Y])
        costs = _core.stump_costs(members, rest_bins, split)
        first_best = int(np.argmax(costs <= costs.min() + _TIE_MARGIN))
        feature, cut = divmod(first_best, max_bins - 1)
        is_above = columns[:, [feature]].toarray()[:, 0] > thresholds[feature, cut]
        by_side = np.stack([split[~is_above].sum(axis=0), split[is_above].sum(axis=0)])
        on, off = np.hsplit(by_side, 2)
        votes = np.log((on + smoothing) / (off + smoothing)) / 2
        sides = is_above.astype(np.intp)
        weights = weights * np.where(Y, np.exp(-votes)[sides], np.exp(votes)[sides])
        weights /= weights.sum()
        stumps.features[round_] = feature
        stumps.thresholds[round_] = thresholds[feature, cut]
        stumps.votes[round_] = votes
    return stumps


def vote(X: Matrix, stumps: Stumps) -> Floats:
    below = stumps.votes[:, 0]
    above = stumps.votes[:, 1]
    blocks = row_blocks(X.shape[0], 16 * len(stumps.features))
    sides = (to_dense(X[rows][:, stumps.features]) > stumps.thresholds for rows in blocks)
    return np.vstack([is_above @ (above - below) for is_above in sides]) + below.sum(axis=0)


def _bin(columns: sparse.csc_array, max_bins: int) -> tuple[Floats, sparse.csr_array, Indices]:
    """Cut each feature midway between values, at quantiles. Zeros fall in its rest bin."""
    n_rows, n_features = columns.shape
    thresholds = np.full((n_features, max_bins - 1), np.inf)
    bins = np.empty(columns.nnz, np.intp)
    for feature in range(n_features):
        entries = slice(columns.indptr[feature], columns.indptr[feature + 1])
        values = columns.data[entries]
        distinct = np.unique(np.append(values, 0) if len(values) < n_rows else values)
        cuts = (distinct[:-1] + distinct[1:]) / 2
        if len(cuts) >= max_bins:
            quantiles = np.linspace(0, len(cuts) - 1, max_bins + 1).round().astype(np.intp)
            cuts = cuts[quantiles[1:-1]]
            if distinct[0] == 0:  # present or absent is the cut that counts most
                cuts[0] = distinct[1] / 2
        thresholds[feature, : len(cuts)] = cuts
        bins[entries] = np.searchsorted(cuts, values)
    rest_bins = np.count_nonzero(thresholds < 0, axis=1)
    features = np.repeat(np.arange(n_features), np.diff(columns.indptr))
    listed = bins != rest_bins[features]
    places = (features * max_bins + bins)[listed], columns.indices[listed]
    members = sparse.csr_array((np.ones(listed.sum()), places), (n_features * max_bins, n_rows))
    return thresholds, members, rest_bins
