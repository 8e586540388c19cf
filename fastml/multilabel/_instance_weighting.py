"""What the two SWIMs share: a query's scores are a weighted sum of the training labels."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar, NamedTuple

import numpy as np

from fastml._checks import fields as f
from fastml._checks.validation import check_integer
from fastml._core.arrays import (
    LARGEST_FEATURE,
    MAX_SPARSE_DENSITY,
    Floats,
    Indices,
    Matrix,
    column_means,
    compress_if_sparse,
)
from fastml._estimator.classifier import (
    MultilabelClassifier,
)
from fastml._estimator.training import TrainingData
from fastml._runtime.memory import require_memory


class Explanation(NamedTuple):
    """For each query, the numbers of some training rows and their weights, strongest first."""

    rows: Indices
    weights: Floats


class InstanceWeighting(MultilabelClassifier):
    _fitted: ClassVar[dict[str, f.Check]] = {
        "_X": f.feature_rows("rows", "features"),
        "_Y": f.booleans("rows", "labels"),
        "mean_": f.floats("features", low=-LARGEST_FEATURE, high=LARGEST_FEATURE),
        "label_frequencies_": f.probabilities("labels"),
    }

    def instance_weights(self, X: Any) -> Floats:
        """The weight of each training row in each query.

        With ``p = label_frequencies_``, the scores are ``weights @ (Y - p) + p - 0.5``.

        Returns
        -------
        ndarray of shape (n_queries, n_training_rows)
        """
        X = self._check_queries(X)
        require_memory(
            16 * X.shape[0] * len(self._Y),
            "The matrix of instance weights",
            "Use explain(X) for the largest weights only.",
        )
        with self._running():
            return np.vstack(list(self._weight_blocks(X)))

    def explain(self, X: Any, limit: int = 10) -> Explanation:
        """The `limit` training rows whose weights in each query are largest in size.

        A positive weight draws the query towards that row's labels, and a negative one away.

        Returns
        -------
        rows, weights : ndarrays of shape (n_queries, limit), strongest first
        """
        X = self._check_queries(X)
        limit = min(check_integer(limit, "limit", low=1), len(self._Y))
        with self._running():
            parts = [_strongest(block, limit) for block in self._weight_blocks(X)]
        rows = np.vstack([part.rows for part in parts])
        weights = np.vstack([part.weights for part in parts])
        return Explanation(rows, weights)

    @abstractmethod
    def _weight_blocks(self, X: Matrix) -> Iterator[Floats]:
        """Yield the instance weights of consecutive blocks of queries."""

    def _fit(self, data: TrainingData) -> None:
        X = data.X
        Y = data.Y
        rows = compress_if_sparse(X, MAX_SPARSE_DENSITY)
        self._X = X.copy() if rows is X else rows
        self._Y = Y
        self.mean_ = column_means(rows)
        self.label_frequencies_ = Y.mean(axis=0)


def _strongest(weights: Floats, limit: int) -> Explanation:
    rows = np.sort(np.argpartition(-np.abs(weights), limit - 1, axis=1)[:, :limit], axis=1)
    weights = np.take_along_axis(weights, rows, axis=1)
    order = np.argsort(-np.abs(weights), axis=1, kind="stable")
    return Explanation(np.take_along_axis(rows, order, 1), np.take_along_axis(weights, order, 1))
