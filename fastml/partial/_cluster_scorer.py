"""The low-rank kernel scorer and its audit, for rows that stay in a cluster's partitions.

The classifier runs as usual on a sample of the rows, from which a large fit on one machine also
takes its statistics. Only the sums of the regression and the audit need all rows.
"""

from dataclasses import dataclass
from functools import partial
from operator import getitem
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastml._cluster import SampledRows, as_array, compute, task, total
from fastml._core.arrays import Bools, Floats, Matrix, to_dense
from fastml._solvers.calibration import Calibration
from fastml._solvers.groups import Holdout
from fastml._solvers.kernel_ridge.fold_sums import (
    N_FOLDS,
    Features,
    Sums,
    score_by_fold,
    sum_by_fold,
)
from fastml._solvers.kernel_ridge.nystroem import DEFAULT_RANK, LowRankRidge, draw_landmarks
from fastml._solvers.noise.posterior import Posterior, Table
from fastml._solvers.noise.shares import share
from fastml._training import TrainingData
from fastml.partial._giveaways import find_giveaways
from fastml.partial._noise_model import NoiseModel
from fastml.partial._scorers import KernelScorer

Folds = NDArray[np.int8]


class _ClusterRidge(LowRankRidge):
    """Its sums are of all rows, and its scores are of the sample."""

    X: SampledRows
    #: Those of the audit's probabilities, which are the targets of any later fit.
    audited_sums: Sums

    def _split(self, holdout: Holdout) -> Folds:
        folds = self.X.parts.holdout.folds(N_FOLDS)
        self.partition_folds = self.X.parts.split(folds)
        return folds[self.X.rows]

    def _sum(self, targets: NDArray[Any], with_scatter: bool) -> Sums:
        if not with_scatter:
            return self.audited_sums
        tasks = self.X.parts.map(partial(_sum_tags, self.features), self.partition_folds)
        return total(tasks, Sums.plus)

    def _score(self, models: Floats) -> Floats:
        return self.X.map(partial(score_by_fold, self.features, models=models), self.folds)


def _sum_tags(features: Features, X: Matrix, tags: Matrix, folds: Folds) -> Sums:
    return sum_by_fold(features, X, folds, to_dense(tags))


@dataclass
class _Auditor:
    """All that a worker needs to audit a partition."""

    features: Features
    fold_models: Floats
    calibration: Calibration
    posterior: Posterior
    rates: Floats
    frequencies: Floats
    trusted: Bools

    def table(self, X: Matrix, tags: Matrix, folds: Folds) -> Table:
        signals = score_by_fold(self.features, X, folds, self.fold_models)
        logits = self.calibration(signals + self.calibration.centre)
        n_rows = len(folds)
        return Table(to_dense(tags), logits, np.ones(n_rows), self.rates, np.empty((n_rows, 0)))

    def proba(self, table: Table) -> Floats:
        return np.where(table.tags & self.trusted, 1, self.posterior(table))

    def results(self, X: Matrix, tags: Matrix, folds: Folds) -> tuple[Floats, Floats]:
        """The probabilities of all labels, and of the tags alone."""
        proba = self.proba(table := self.table(X, tags, folds))
        return proba, proba * table.tags

    def sums(self, X: Matrix, tags: Matrix, folds: Folds) -> tuple[Sums, Floats]:
        """The moments of the probabilities, and how many tags uniform noise leaves true."""
        table = self.table(X, tags, folds)
        sums = sum_by_fold(self.features, X, folds, self.proba(table), with_scatter=False)
        return sums, table.uniform_posterior(self.frequencies).sum(axis=0)


def _add_audits(one: tuple[Sums, Floats], other: tuple[Sums, Floats]) -> tuple[Sums, Floats]:
    return one[0].plus(other[0]), one[1] + other[1]


class ClusterScorer(KernelScorer):
    ridge: _ClusterRidge

    def __init__(self, data: TrainingData, rank: str | int, random: np.random.RandomState) -> None:
        self.parts = data.X.parts
        rank = DEFAULT_RANK if rank == "auto" else rank
        super().__init__(data, self.parts.holdout.take(data.X.rows), rank, random, True)

    def find_giveaways(self, judged: Bools) -> dict[int, int | None]:
        """In the first partition."""
        return compute(self.parts.map(partial(find_giveaways, judged=judged))[:1])[0]

    def extend_audit(self, noise: NoiseModel) -> None:
        table = noise._table
        ridge = self.ridge
        models = ridge.features, ridge.fold_models, self.calibration, Posterior(table).detached()
        self.auditor = _Auditor(*models, table.rates, table.frequencies(), noise._trusted)
        tasks = self.parts.map(self.auditor.sums, ridge.partition_folds)
        ridge.audited_sums, kept = total(tasks, _add_audits)
        false = np.maximum(self.parts.survey.label_counts - kept, 0)
        noise.false_share_by_label = share(false, kept)
        noise.false_share = float(share(false.sum(keepdims=True), kept.sum(keepdims=True))[0])

    def audit_attributes(self, noise: NoiseModel) -> dict[str, Any]:
        """The audit as lazy arrays, which are computed by partition when they are used."""
        parts = self.parts
        counts = self.parts.survey.label_counts
        tasks = parts.map(self.auditor.results, self.ridge.partition_folds)
        noise.proba, confidence = (
            as_array([task(getitem, one, i) for one in tasks], parts.sizes, counts.shape, float)
            for i in (0, 1)
        )
        noise.populations[0].n_rows = parts.shape[0]
        noise.populations[0].n_unchecked = parts.shape[0]
        return {
            "noise_model_": noise,
            "label_confidence_": confidence,
            "_point_rows": self.data.X.rows[self.ridge.landmarks],
            "_never_on": np.flatnonzero(counts == 0),
            "_always_on": np.flatnonzero(counts == parts.shape[0]),
        }

    def _make_ridge(self) -> _ClusterRidge:
        landmarks = draw_landmarks(self.data.weights, self.rank, self.random)
        return _ClusterRidge(self.data.X, self.choice, None, self.data.weights, landmarks)
