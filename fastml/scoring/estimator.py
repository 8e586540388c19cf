"""A caller's scikit-learn model as a scorer."""

from typing import Any

import numpy as np

from fastml._core.arrays import Bools, Floats
from fastml._estimator.training import TrainingData
from fastml._estimator.wrapping import fit_multilabel
from fastml._solvers.groups import Holdout
from fastml.scoring.base import FoldScorer
from fastml.scoring.predictor import EstimatorModel


class EstimatorScorer(FoldScorer):
    name = "estimator"
    takes_probabilities = False
    model: EstimatorModel

    def __init__(
        self,
        data: TrainingData,
        holdout: Holdout,
        cv: Any,
        random: np.random.RandomState,
        estimator: Any,
    ) -> None:
        super().__init__(data, holdout, cv, random)
        self.estimator = estimator

    def train(self, X: Any, targets: Bools, weights: Floats | None) -> EstimatorModel:
        return EstimatorModel(fit_multilabel(self.estimator, X, targets, weights), targets.shape[1])

    def refit(self, proba: Floats, rate: float) -> None:
        """It takes no probabilities, so each label goes to as many rows as probably have it."""
        proba = self._counted_rows(proba)
        order = np.argsort(-proba, axis=0, kind="stable")
        weights = self.data.weights[order]
        labels = np.empty(proba.shape, bool)
        expected = np.einsum("i,ij->j", self.data.weights, proba)
        is_among_likeliest = np.cumsum(weights, 0) - weights / 2 < expected
        np.put_along_axis(labels, order, is_among_likeliest, axis=0)
        self._fit_to(labels, proba)

    def attributes(self) -> dict[str, Any]:
        return {"estimator_": self.model.estimator}
