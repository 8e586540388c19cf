"""Metrics of how a row's labels are ordered (Zhang and Zhou, 2014).

A tie counts against the model, so the order of the columns never matters.
"""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from fastml import _core
from fastml._core.arrays import Floats, to_dense
from fastml._labels import LabelMatrix, check_label_matrix
from fastml._validation import check_integer
from fastml.metrics._inputs import TopK, relative_weights, score_blocks

Convention = Literal["standard", "sklearn"]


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
        if convention not in ("standard", "sklearn"):
            raise ValueError(f"convention must be 'standard' or 'sklearn', not {convention!r}.")
        self.n_labels = truth.shape[1]
        self.k = min(3, self.n_labels) if k is None else check_integer(k, "k", low=1)
        if self.k > self.n_labels:
            raise ValueError(f"k is {k}, but there are only {self.n_labels} labels. Lower it.")
        self.listed = self.n_labels
        counts = np.vstack([self._count(*block) for block in score_blocks(scores, truth)]).T
        if self.k > self.listed and k is not None:
            raise ValueError(f"k is {k}, but only {self.listed} labels are listed. List more.")
        self.n_true, self.misordered, self.first, self.depth, self.precisions, self.hits = counts
        self.n_pairs = self.n_true * (self.n_labels - self.n_true)
        self.keeps_all_rows = convention == "sklearn"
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
        if not isinstance(scores, TopK):
            return _core.ranking_counts(truth, scores, self.k)
        n_rows, n_listed = scores.indices.shape
        self.listed = min(self.listed, n_listed)
        listed = to_dense(truth[np.arange(n_rows)[:, None], scores.indices])
        counts = _core.ranking_counts(
            np.ascontiguousarray(listed), scores.scores, min(self.k, n_listed)
        )
        # The labels that are not listed tie for last place.
        n_true = truth.sum(axis=1)
        unlisted = n_true - counts[:, 0]
        counts[:, 0] = n_true
        counts[:, 1] += unlisted * (self.n_labels - n_true)
        counts[unlisted > 0, 3] = self.n_labels
        counts[:, 4] += unlisted * n_true / self.n_labels
        return counts

    def ranking_loss(self) -> float:
        return self._mean(self.misordered / np.maximum(self.n_pairs, 1))

    def one_error(self) -> float:
        return self._mean(1 - self.first)

    def coverage(self, normalize: bool) -> float:
        steps = self._mean(self.depth if self.keeps_all_rows else self.depth - 1)
        return steps / self.n_labels if normalize else steps

    def average_precision(self) -> float:
        precision = self.precisions / np.maximum(self.n_true, 1)
        return self._mean(np.where(self.n_pairs > 0, precision, 1))

    def precision_at_k(self) -> float:
        return float(np.average(self.hits, weights=self.weights)) / min(self.k, self.listed)

    def _mean(self, values: Floats) -> float:
        weights = self.weights if self.keeps_all_rows else self.weights * (self.n_pairs > 0)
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
