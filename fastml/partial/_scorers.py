"""The models under the noise model. Each scores every training row without having seen it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastml._core.arrays import Bools, Floats, Matrix, column_means
from fastml._folds import make_folds, multilabel_out_of_fold
from fastml._solvers.calibration import Calibration, Signals
from fastml._solvers.groups import Holdout
from fastml._solvers.kernel_search import choose_kernel, usual_kernels
from fastml._solvers.kernels import principal_coordinates
from fastml._solvers.layout import Shortlist
from fastml._solvers.noise.posterior import Table
from fastml._solvers.noise.rate import RateEstimate
from fastml._solvers.nystroem import make_ridge
from fastml._solvers.ridge import MIN_PENALTY, HeldOut, penalty_unit
from fastml._training import TrainingData
from fastml._validation import take_rows
from fastml._wrapping import fit_multilabel, probable_scores


class Scorer(ABC):
    """Learns from the rows that have weight, which `holdout` groups, and scores all rows."""

    name: str
    #: Whether a refit costs little beside the first fit.
    refits_cheaply = False
    #: The cells that the scores are for, if not all.
    shortlist: Shortlist | None = None
    #: That of the latest fit.
    calibration: Calibration

    def __init__(self, data: TrainingData, holdout: Holdout) -> None:
        self.everyone, self.counted, self.holdout = data, data.weights > 0, holdout
        self.data = data.keep(self.counted)

    @abstractmethod
    def fit(self) -> None:
        """Fit to the tags."""

    @abstractmethod
    def refit(self, proba: Matrix, rate: float) -> None:
        """Fit to probabilities of the true labels, from which noise at `rate` has been removed."""

    @abstractmethod
    def estimate_rates(self, judged: Bools) -> tuple[Floats, RateEstimate]:
        """The uniform noise that the first fit shows."""

    @abstractmethod
    def calibrate(self, rates: Floats | None = None) -> Floats:
        """Once after each fit: every row's log odds from a fit without it."""

    @abstractmethod
    def attributes(self) -> dict[str, Any]:
        """What the classifier keeps of the latest fit."""

    def embed(self) -> Floats:
        """A few coordinates, or none, that are near for rows with similar features."""
        return np.empty((len(self.counted), 0))

    def table(self, rates: Floats) -> Table:
        data = self.everyone
        embedding = Scorer.embed(self) if data.verdicts is None else self.embed()
        tags = self.shortlist.values(data.labels) if self.shortlist else data.Y.copy()
        return Table(tags, self.calibrate(rates), data.weights, rates, embedding, self.shortlist)


class _DenseScorer(Scorer):
    """Each fit leaves `signals` for every label of the rows that count."""

    signals: Signals

    @abstractmethod
    def __call__(self, X: Any) -> Floats:
        """The latest fit's scores."""

    def estimate_rates(self, judged: Bools) -> tuple[Floats, RateEstimate]:
        return self.signals.estimate_rates(judged)

    def calibrate(self, rates: Floats | None = None) -> Floats:
        self.calibration, held_out = vars(self).pop("signals").calibrate(rates)
        logits = self.data.restore(held_out)
        if not self.counted.all():
            others = take_rows(self.everyone.X, np.flatnonzero(~self.counted))
            logits[~self.counted] = self.calibration(self(others))
        return logits

    def _counted_rows(self, proba: Floats) -> Floats:
        return proba if self.counted.all() else proba[self.counted]


class KernelScorer(_DenseScorer):
    """Kernel ridge regression, whose held-out scores have a closed form."""

    name = "kernel"

    def __init__(
        self,
        data: TrainingData,
        holdout: Holdout,
        rank: int,
        random: np.random.RandomState,
        searches: bool,
    ) -> None:
        super().__init__(data, holdout)
        data, self.rank = self.data, rank
        self.choice, self.penalty = (
            choose_kernel(data.X, data.Y, holdout, data.weights, random)
            if searches
            else (usual_kernels(data.X, data.weights)[0], penalty_unit(data.weights))
        )
        self.ridge = make_ridge(data.X, self.choice, rank, random, None, data.sample_weight)
        self.refits_cheaply = rank == len(data.Y)
        self.smoother: Callable[[Floats], HeldOut] | None = None

    def fit(self) -> None:
        model = self.ridge.held_out(self.data.Y.astype(float), self.holdout, start=self.penalty)
        self.penalty = model.penalty
        self._adopt(model, self.data.Y)

    def refit(self, proba: Floats, rate: float) -> None:
        proba = self._counted_rows(proba)
        if self.smoother is None:
            # The noise shrank the signal by 1 - rate, and these targets are without it.
            least = MIN_PENALTY * penalty_unit(self.data.weights)
            self.penalty = max(self.penalty * (1 - rate) ** 2, least)
            self.smoother = self.ridge.smoother(self.holdout, self.penalty)
        self._adopt(self.smoother(proba), proba)

    def __call__(self, X: Any) -> Floats:
        return self.ridge.kernel.expand(X, self.weights) + self.intercept

    def embed(self) -> Floats:
        return principal_coordinates(self.everyone.X, self.data.X, self.choice)

    def attributes(self) -> dict[str, Any]:
        kernel, kept = self.ridge.kernel, self.data.kept
        places = np.arange(len(self.data.Y)) if kept is None else np.flatnonzero(kept)
        return {
            **{"_kernel": kernel, "_weights": self.weights, "_intercept": self.intercept},
            "_point_rows": places[self.ridge.landmarks],
            **{"kernel_": self.choice.kind, "scaling_": self.choice.scaling, "rank_": self.rank},
            **{"sigma_": kernel.sigma, "alpha_": self.penalty},
        }

    def _adopt(self, model: HeldOut, targets: NDArray[Any]) -> None:
        self.weights, self.intercept, _, scores = model
        weights = self.data.weights
        self.holdout.centre(scores, targets, weights)
        self.signals = Signals(scores, column_means(targets, weights), targets, weights)


class EstimatorScorer(_DenseScorer):
    """A caller's model, scored out of fold."""

    name = "estimator"

    def __init__(
        self,
        data: TrainingData,
        holdout: Holdout,
        estimator: Any,
        cv: Any,
        random: np.random.RandomState,
    ) -> None:
        super().__init__(data, holdout)
        self.estimator = estimator
        self.folds = make_folds(cv, self.data, holdout.groups, random)

    def fit(self) -> None:
        self._fit_to(self.data, self.data.Y)

    def refit(self, proba: Floats, rate: float) -> None:
        """It takes no probabilities, so each label goes to as many rows as probably have it."""
        proba = self._counted_rows(proba)
        order = np.argsort(-proba, axis=0, kind="stable")
        weights, labels = self.data.weights[order], np.empty(proba.shape, bool)
        expected = np.einsum("i,ij->j", self.data.weights, proba)
        np.put_along_axis(labels, order, np.cumsum(weights, 0) - weights / 2 < expected, axis=0)
        self._fit_to(replace(self.data, labels=labels), proba)

    def __call__(self, X: Any) -> Floats:
        return probable_scores(self.model, X, self.data.Y.shape[1])

    def attributes(self) -> dict[str, Any]:
        return {"estimator_": self.model}

    def _fit_to(self, data: TrainingData, targets: NDArray[Any]) -> None:
        scores = multilabel_out_of_fold(self.estimator, data, probable_scores, self.folds)
        self.model = fit_multilabel(self.estimator, data.X, data.Y, data.sample_weight)
        centre = column_means(scores, data.sample_weight)
        self.signals = Signals(scores - centre, centre, targets, data.weights)
