"""Metrics of how a row's labels are ordered (Zhang and Zhou, 2014).

A tie counts against the model, so the order of the columns never matters.
"""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from fastml import _core
from fastml._checks.validation import check_integer
from fastml._core.arrays import Floats
from fastml._core.reference import DEPTH, FIRST, HITS, MISORDERED, N_TRUE, PRECISIONS
from fastml.metrics.inputs import TopK, listed_truth, relative_weights, score_blocks
from fastml.tags.matrices import LabelMatrix, check_label_matrix

Convention = Literal["standard", "sklearn"]

# The k of precision at k unless it is given. Published tables usually report 1, 3 and 5.
_DEFAULT_K = 3


def check_convention(convention: Convention) -> Convention:
    if convention not in ("standard", "sklearn"):
        raise ValueError(f"convention must be 'standard' or 'sklearn', not {convention!r}.")
    return convention


class Ranking:
    """One pass over the scores, from which every ranking metric is read."""

    def __init__(
        self,
        truth: LabelMatrix,
        scores: Any,
        weights: Floats,
        convention: Convention,
        k: int | None,
    ) -> None:
        self.convention = check_convention(convention)
        self.n_rows, self.n_labels = truth.shape
        if k is None:
            self.k = min(_DEFAULT_K, self.n_labels)
        else:
            self.k = check_integer(k, "k", low=1)
        if self.k > self.n_labels:
            raise ValueError(f"k is {k}, but there are only {self.n_labels} labels. Lower it.")

        # The length of the shortest top-k list.
        self.n_listed = self.n_labels
        parts = []
        for block_truth, block in score_blocks(scores, truth):
            if isinstance(block, TopK):
                self.n_listed = min(self.n_listed, block.indices.shape[1])
                parts.append(self._count_top_k(block_truth, block))
            else:
                parts.append(self._count(block_truth, block))
        if k is not None and self.k > self.n_listed:
            raise ValueError(f"k is {k}, but only {self.n_listed} labels are listed. List more.")

        self.counts = np.vstack(parts)
        self.n_true = self.counts[:, N_TRUE]
        self.n_pairs = self.n_true * (self.n_labels - self.n_true)
        self.weights = weights

    @classmethod
    def of(
        cls,
        Y: Any,
        scores: Any,
        sample_weight: ArrayLike | None,
        convention: Convention = "standard",
        k: int | None = None,
    ) -> Self:
        truth = check_label_matrix(Y)
        return cls(truth, scores, relative_weights(sample_weight, truth.shape[0]), convention, k)

    def _count(self, truth: LabelMatrix, scores: Any) -> Floats:
        n_scored = scores.shape[1]
        # All the rows decide, since many small blocks take as long as one large one.
        ranking_counts = _core.metric_kernel("ranking_counts", self.n_rows * n_scored)
        return ranking_counts(truth, scores, min(self.k, n_scored))

    def _count_top_k(self, truth: LabelMatrix, top: TopK) -> Floats:
        counts = self._count(listed_truth(truth, top), top.scores)
        # The labels that are not listed tie for last place.
        n_true = truth.sum(axis=1)
        n_false = self.n_labels - n_true
        n_true_unlisted = n_true - counts[:, N_TRUE]
        counts[:, N_TRUE] = n_true
        counts[:, MISORDERED] += n_true_unlisted * n_false
        counts[n_true_unlisted > 0, DEPTH] = self.n_labels
        counts[:, PRECISIONS] += n_true_unlisted * n_true / self.n_labels
        return counts

    def ranking_loss(self) -> float:
        return self._mean(self.counts[:, MISORDERED] / np.maximum(self.n_pairs, 1))

    def one_error(self) -> float:
        return self._mean(1 - self.counts[:, FIRST])

    def coverage(self, normalize: bool) -> float:
        depth = self.counts[:, DEPTH]
        if self.convention == "standard":
            depth = depth - 1
        steps = self._mean(depth)
        return steps / self.n_labels if normalize else steps

    def average_precision(self) -> float:
        precision = self.counts[:, PRECISIONS] / np.maximum(self.n_true, 1)
        return self._mean(np.where(self.n_pairs > 0, precision, 1))

    def precision_at_k(self) -> float:
        hits = float(np.average(self.counts[:, HITS], weights=self.weights))
        return hits / min(self.k, self.n_listed)

    def _mean(self, values: Floats) -> float:
        weights = self.weights
        if self.convention == "standard":
            weights = np.where(self.n_pairs > 0, weights, 0)
        if not weights.any():
            raise ValueError(
                "No row of Y has both a true and a false label, so there is nothing to rank. "
                "Score more rows, or pass convention='sklearn' to count such rows."
            )
        return float(np.average(values, weights=weights))


def average_precision(
    Y: Any,
    scores: Any,
    *,
    sample_weight: ArrayLike | None = None,
    convention: Convention = "standard",
) -> float:
    """The share of true labels among those ranked at or above a true label. Best at 1.

    Parameters
    ----------
    Y : array, DataFrame or sparse matrix of shape (n_samples, n_labels)
        The true labels.
    scores : array of shape (n_samples, n_labels), or top-k lists, or blocks of either
        Finite scores, higher for likelier labels. A tie counts against the model. In the pair
        that `predict_top_k` gives, the labels that are not listed tie for last place. A list or
        iterator of blocks of consecutive rows is read one block at a time.
    sample_weight : array of shape (n_samples,), optional
    convention : {"standard", "sklearn"}, default="standard"
        "standard" leaves out rows with no true label or no false one. "sklearn" keeps them, and
        gives scikit-learn's values.
    """
    return Ranking.of(Y, scores, sample_weight, convention).average_precision()


def ranking_loss(
    Y: Any,
    scores: Any,
    *,
    sample_weight: ArrayLike | None = None,
    convention: Convention = "standard",
) -> float:
    """The share of a row's (true, false) label pairs that are misordered or tied. Best at 0.

    Parameters are as for `average_precision`.
    """
    return Ranking.of(Y, scores, sample_weight, convention).ranking_loss()


def candidate_score(
    candidates: Any, scores: Any, *, sample_weight: ArrayLike | None = None
) -> float:
    """The share of (candidate, non-candidate) pairs that are ranked in that order. Best at 1.

    It is for tuning without true labels. A false candidate is as likely to fall on either side of
    a non-candidate, so only ranking the true labels first raises it.
    """
    return 1 - ranking_loss(candidates, scores, sample_weight=sample_weight)


def one_error(
    Y: Any,
    scores: Any,
    *,
    sample_weight: ArrayLike | None = None,
    convention: Convention = "standard",
) -> float:
    """The share of rows in which a false label has, or shares, the top score. Best at 0.

    Parameters are as for `average_precision`.
    """
    return Ranking.of(Y, scores, sample_weight, convention).one_error()


def coverage(
    Y: Any,
    scores: Any,
    *,
    normalize: bool = False,
    sample_weight: ArrayLike | None = None,
    convention: Convention = "standard",
) -> float:
    """The rank of a row's lowest true label, minus one. Lower is better.

    `normalize` divides by the number of labels, as partial multi-label papers do. Under
    ``convention="sklearn"`` the one is not subtracted. The rest is as for `average_precision`.
    """
    return Ranking.of(Y, scores, sample_weight, convention).coverage(normalize)


def precision_at_k(
    Y: Any, scores: Any, k: int | None = None, *, sample_weight: ArrayLike | None = None
) -> float:
    """The share of true labels among a row's `k` highest scores, over all rows. Best at 1.

    By default `k` is 3, or the number of labels (in top-k lists, of those listed) if that is less.
    The rest is as for `average_precision`.
    """
    return Ranking.of(Y, scores, sample_weight, k=k).precision_at_k()
