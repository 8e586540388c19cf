"""What a fit leaves for prediction, and so what a model file holds."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastml._checks import fields as f
from fastml._core.arrays import Floats, Matrix
from fastml._estimator.wrapping import multilabel_model, probable_scores
from fastml._solvers.calibration import CALIBRATION_FIELD, Calibration
from fastml._solvers.kernels import Kernel, kernel_field
from fastml._solvers.layout import Shortlist
from fastml._solvers.many_labels.label_tree import Forest, forest_field
from fastml._solvers.many_labels.one_vs_rest import (
    ONE_VS_REST_FIELD,
    UNIT_ROWS_FIELD,
    OneVsRest,
    UnitRows,
)
from fastml._solvers.noise import MAX_LOGIT

BEAM_WIDTH = 10


class ScoreModel(ABC):
    """Gives rows a score for each label, in any unit. Higher means likelier."""

    @abstractmethod
    def scores(self, X: Any) -> Floats:
        """A new array of shape (n_samples, n_labels)."""

    def check(self, sizes: f.Sizes) -> None:  # noqa: B027
        """Raise a ValueError if a file has given it fields that do not fit these sizes."""


@dataclass
class KernelModel(ScoreModel):
    """Its kernel's points are training rows."""

    kernel: Kernel
    weights: Floats
    intercept: Floats

    def scores(self, X: Matrix) -> Floats:
        return self.kernel.expand(X, self.weights) + self.intercept

    def check(self, sizes: f.Sizes) -> None:
        weights = f.floats("points", "labels")
        intercept = f.floats("labels")
        check = f.record(KernelModel, kernel=kernel_field, weights=weights, intercept=intercept)
        check(self, sizes)


@dataclass
class LinearModel(ScoreModel):
    scaling: UnitRows
    linear: OneVsRest

    def scores(self, X: Matrix) -> Floats:
        return self.linear(self.scaling(X))

    def check(self, sizes: f.Sizes) -> None:
        f.record(LinearModel, scaling=UNIT_ROWS_FIELD, linear=ONE_VS_REST_FIELD)(self, sizes)


@dataclass
class TreeModel(ScoreModel):
    """Its scores are log probabilities, for the labels that a search finds."""

    scaling: UnitRows
    forest: Forest

    def search(self, X: Matrix) -> tuple[Shortlist, Floats]:
        found = self.forest.search(self.scaling(X), BEAM_WIDTH)
        return Shortlist.of(found), np.log(found.data, dtype=float)

    def scores(self, X: Matrix) -> Floats:
        layout, found = self.search(X)
        scores = np.full(layout.shape, -np.inf)
        scores[layout.cells()] = found
        return scores

    def check(self, sizes: f.Sizes) -> None:
        f.record(TreeModel, scaling=UNIT_ROWS_FIELD, forest=forest_field)(self, sizes)


@dataclass
class EstimatorModel(ScoreModel):
    """A caller's fitted estimator."""

    estimator: Any
    n_labels: int

    def scores(self, X: Any) -> Floats:
        return probable_scores(self.estimator, X, self.n_labels)

    def check(self, sizes: f.Sizes) -> None:
        check = f.record(EstimatorModel, estimator=multilabel_model, n_labels=f.count("labels"))
        check(self, sizes)


@dataclass
class Predictor:
    """A model's scores, and the calibration that takes them to the log odds that labels are true.

    Attributes
    ----------
    model : ScoreModel
    calibration : callable
    """

    model: ScoreModel
    calibration: Calibration

    @property
    def searches(self) -> bool:
        """Whether a row has log odds only for the labels that `search` finds."""
        return isinstance(self.model, TreeModel)

    def log_odds(self, X: Any) -> Floats:
        """For every label. One that a search misses gets the lowest."""
        if not self.searches:
            return self.calibration(self.model.scores(X))
        found = self.search(X).tocoo()
        logits = np.full(found.shape, -MAX_LOGIT)
        logits[found.row, found.col] = found.data
        return logits

    def search(self, X: Matrix) -> Matrix:
        """The log odds of some labels in each row, as CSR."""
        assert isinstance(self.model, TreeModel)
        layout, scores = self.model.search(X)
        return layout.matrix(np.maximum(self.calibration(scores, layout), 1 - MAX_LOGIT))


def predictor_field(predictor: Predictor, sizes: f.Sizes) -> None:
    f.record(Predictor, model=_model_field, calibration=CALIBRATION_FIELD)(predictor, sizes)
    is_plain = predictor.calibration.mixing is None and not predictor.calibration.competition
    f.require(is_plain or not predictor.searches, "a tree's labels cannot be mixed")


def _model_field(model: Any, sizes: f.Sizes) -> None:
    f.require(isinstance(model, ScoreModel), "is no model of the labels")
    model.check(sizes)
