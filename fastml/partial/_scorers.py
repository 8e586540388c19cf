"""The models under the noise model. Each scores every training row without having seen it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from fastml._core.arrays import Floats, column_means
from fastml._folds import make_folds, multilabel_out_of_fold
from fastml._solvers.calibration import Signals
from fastml._solvers.groups import Holdout
from fastml._solvers.kernel_search import choose_kernel, usual_kernels
from fastml._solvers.kernels import principal_coordinates
from fastml._solvers.nystroem import make_ridge
from fastml._solvers.ridge import MIN_PENALTY, HeldOut, penalty_unit
from fastml._training import TrainingData
from fastml._validation import count_rows
from fastml._wrapping import fit_multilabel, probable_scores


class Scorer(Protocol):
    #: Whether a refit costs little beside the first fit.
    refits_cheaply: bool

    def fit(self) -> Signals:
        """Fit to the tags."""

    def refit(self, proba: Floats, rate: float) -> Signals:
        """Fit to probabilities of the true labels, from which noise at `rate` has been removed."""

    def __call__(self, X: Any) -> Floats:
        """The latest fit's scores."""

    def embed(self, X: Any) -> Floats:
        """A few coordinates, or none, that are near for rows with similar features."""

    def attributes(self) -> dict[str, Any]:
        """What the classifier keeps of the latest fit."""


class KernelScorer:
    """Kernel ridge regression, whose held-out scores have a closed form."""

    def __init__(
        self,
        data: TrainingData,
        holdout: Holdout,
        rank: int,
        random: np.random.RandomState,
        searches: bool,
    ) -> None:
        self.data, self.holdout, self.rank = data, holdout, rank
        self.choice, self.penalty = (
            choose_kernel(data.X, data.Y, holdout, data.weights, random)
            if searches
            else (usual_kernels(data.X, data.weights)[0], penalty_unit(data.weights))
        )
        self.ridge = make_ridge(data.X, self.choice, rank, random, None, data.sample_weight)
        self.refits_cheaply = rank == len(data.Y)
        self.smoother: Callable[[Floats], HeldOut] | None = None

    def fit(self) -> Signals:
        model = self.ridge.held_out(self.data.Y.astype(float), self.holdout, start=self.penalty)
        self.penalty = model.penalty
        return self._adopt(model, self.data.Y)

    def refit(self, proba: Floats, rate: float) -> Signals:
        if self.smoother is None:
            # The noise shrank the signal by 1 - rate, and these targets are without it.
            least = MIN_PENALTY * penalty_unit(self.data.weights)
            self.penalty = max(self.penalty * (1 - rate) ** 2, least)
            self.smoother = self.ridge.smoother(self.holdout, self.penalty)
        return self._adopt(self.smoother(proba), proba)

    def __call__(self, X: Any) -> Floats:
        return self.ridge.kernel.expand(X, self.weights) + self.intercept

    def embed(self, X: Any) -> Floats:
        return principal_coordinates(X, self.data.X, self.choice)

    def attributes(self) -> dict[str, Any]:
        kernel, kept = self.ridge.kernel, self.data.kept
        places = np.arange(len(self.data.Y)) if kept is None else np.flatnonzero(kept)
        return {
            **{"_kernel": kernel, "_weights": self.weights, "_intercept": self.intercept},
            "_point_rows": places[self.ridge.landmarks],
            **{"kernel_": self.choice.kind, "scaling_": self.choice.scaling, "rank_": self.rank},
            **{"sigma_": kernel.sigma, "alpha_": self.penalty},
        }

    def _adopt(self, model: HeldOut, targets: NDArray[Any]) -> Signals:
        self.weights, self.intercept, _, scores = model
        weights = self.data.weights
        self.holdout.centre(scores, targets, weights)
        return Signals(scores, column_means(targets, weights), targets, weights)


class EstimatorScorer:
    """A caller's model, scored out of fold."""

    refits_cheaply = False

    def __init__(
        self,
        data: TrainingData,
        holdout: Holdout,
        estimator: Any,
        cv: Any,
        random: np.random.RandomState,
    ) -> None:
        self.data, self.estimator = data, estimator
        self.folds = make_folds(cv, data, holdout.groups, random)

    def fit(self) -> Signals:
        return self._fit_to(self.data, self.data.Y)

    def refit(self, proba: Floats, rate: float) -> Signals:
        """It takes no probabilities, so each label goes to as many rows as probably have it."""
        order = np.argsort(-proba, axis=0, kind="stable")
        weights, labels = self.data.weights[order], np.empty(proba.shape, bool)
        expected = np.einsum("i,ij->j", self.data.weights, proba)
        np.put_along_axis(labels, order, np.cumsum(weights, 0) - weights / 2 < expected, axis=0)
        return self._fit_to(replace(self.data, labels=labels), proba)

    def __call__(self, X: Any) -> Floats:
        return probable_scores(self.model, X, self.data.Y.shape[1])

    def embed(self, X: Any) -> Floats:
        return np.empty((count_rows(X), 0))

    def attributes(self) -> dict[str, Any]:
        return {"estimator_": self.model}

    def _fit_to(self, data: TrainingData, targets: NDArray[Any]) -> Signals:
        scores = multilabel_out_of_fold(self.estimator, data, probable_scores, self.folds)
        self.model = fit_multilabel(self.estimator, data.X, data.Y, data.sample_weight)
        centre = column_means(scores, data.sample_weight)
        return Signals(scores - centre, centre, targets, data.weights)
