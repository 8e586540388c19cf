"""The models under the noise model. Each scores every training row without having seen it."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastml._core.arrays import Bools, Floats, Matrix, column_means
from fastml._folds import make_folds, multilabel_out_of_fold
from fastml._solvers.calibration import Calibration, Signals
from fastml._solvers.groups import Holdout
from fastml._solvers.kernel_ridge.exact import (
    MAX_PILOTED_ROWS,
    MIN_PENALTY,
    HeldOut,
    Ridge,
    penalty_unit,
)
from fastml._solvers.kernel_ridge.nystroem import (
    DEFAULT_RANK,
    MAX_CHEAP_EXACT_ROWS,
    MAX_EXACT_ROWS,
    make_ridge,
    plan_rank,
)
from fastml._solvers.kernel_ridge.search import choose_kernel, is_mostly_zeros, usual_kernels
from fastml._solvers.kernels import principal_coordinates
from fastml._solvers.layout import Shortlist
from fastml._solvers.noise.posterior import Table
from fastml._solvers.noise.rate import RateEstimate
from fastml._solvers.sampling import sample_index
from fastml._training import TrainingData
from fastml._validation import take_rows
from fastml._wrapping import fit_multilabel, probable_scores
from fastml.partial._giveaways import find_giveaways
from fastml.partial._noise_model import NoiseModel

# The rank suffices if half of it keeps this share of the held-out gain over predicting the mean.
_HALF_RANK_GAIN = 0.97
# A penalty that would fall by less than this factor stays, and so does its factorisation.
_SAME_PENALTY = 0.75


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
        self.everyone = data
        self.counted = data.weights > 0
        self.holdout = holdout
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

    def count_examples(self) -> Floats:
        return self.holdout.count_examples(self.data.labels)

    def find_giveaways(self, judged: Bools) -> dict[int, int | None]:
        return find_giveaways(self.data.X, self.data.labels, judged)

    def extend_audit(self, noise: NoiseModel) -> None:  # noqa: B027
        """If `data` is only a sample, take the first fit's audit to the other rows."""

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
    """Kernel ridge regression, whose held-out scores need no fit from scratch."""

    name = "kernel"
    ridge: Ridge
    is_first_fit: bool

    def __init__(
        self,
        data: TrainingData,
        holdout: Holdout,
        rank: str | int,
        random: np.random.RandomState,
        searches: bool,
    ) -> None:
        super().__init__(data, holdout)
        data = self.data
        self.random = random
        self.searches = searches
        self.rank = plan_rank(rank, *data.labels.shape)
        self.is_rank_open = rank == "auto"
        self.choice, self.penalty = (
            choose_kernel(data.X, data.Y, holdout, data.weights, random)
            if searches
            else (usual_kernels(data.X, data.weights)[0], penalty_unit(data.weights))
        )

    def count_examples(self) -> Floats:
        """Among the rows that the calibration sees."""
        rows = sample_index(len(self.data.Y))
        return self.holdout.take(rows).count_examples(self.data.Y[rows])

    def fit(self) -> None:
        """Where the exact form is dear, keep a low-rank one unless its rank is what limits it."""
        data = self.data
        is_dear = self.is_rank_open and self.rank > MAX_CHEAP_EXACT_ROWS
        if is_dear and not is_mostly_zeros(data.X, data.weights):
            ridge: Any = self._fit_at(DEFAULT_RANK)
            if ridge.gain(self.penalty, step=2) >= _HALF_RANK_GAIN * ridge.gain(self.penalty):
                return
            del ridge, self.ridge
            self.rank = len(data.Y)
        self._fit_at(self.rank)

    def refit(self, proba: Floats, rate: float) -> None:
        if self.is_first_fit:
            # The noise shrank the signal by 1 - rate, and these targets are without it.
            least = MIN_PENALTY * penalty_unit(self.data.weights)
            change = (1 - rate) ** 2
            self.penalty = max(self.penalty * (change if change < _SAME_PENALTY else 1), least)
        proba = self._counted_rows(proba)
        self.is_first_fit = False
        self._adopt(self.ridge.held_out(proba, self.holdout, self.penalty), proba)

    def __call__(self, X: Any) -> Floats:
        return self.ridge.kernel.expand(X, self.weights) + self.intercept

    def embed(self) -> Floats:
        return principal_coordinates(self.everyone.X, self.data.X, self.choice)

    def attributes(self) -> dict[str, Any]:
        kernel = self.ridge.kernel
        kept = self.data.kept
        places = np.arange(len(self.data.Y)) if kept is None else np.flatnonzero(kept)
        return {
            "_kernel": kernel,
            "_weights": self.weights,
            "_intercept": self.intercept,
            "_point_rows": places[self.ridge.landmarks],
            "kernel_": self.choice.kind,
            "scaling_": self.choice.scaling,
            "rank_": self.rank,
            "sigma_": kernel.sigma,
            "alpha_": self.penalty,
        }

    def _make_ridge(self) -> Ridge:
        data = self.data
        return make_ridge(data.X, self.choice, self.rank, self.random, None, data.sample_weight)

    def _fit_at(self, rank: int) -> Ridge:
        self.rank = rank
        self.is_first_fit = True
        tags = self.data.Y
        self.ridge = self._make_ridge()
        self.refits_cheaply = len(tags) <= MAX_EXACT_ROWS
        is_known = self.searches and rank == len(tags) and rank <= MAX_PILOTED_ROWS
        targets: Any = tags.astype(float) if self.refits_cheaply else tags
        penalty = self.penalty if is_known else None
        self._adopt(self.ridge.held_out(targets, self.holdout, penalty, self.penalty), tags)
        return self.ridge

    def _adopt(self, model: HeldOut, targets: NDArray[Any]) -> None:
        self.weights, self.intercept, self.penalty, signals, means = model
        self.signals = Signals(signals, means, targets, self.data.weights)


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
        weights = self.data.weights[order]
        labels = np.empty(proba.shape, bool)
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
