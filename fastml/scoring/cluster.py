"""The low-rank kernel scorer, for rows that stay in a cluster's partitions.

The classifier runs as usual on a sample of the rows, from which a large fit on one machine also
takes its statistics. Only the sums of the regression and the audit need all rows.
"""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastml._core.arrays import Bools, Floats, Indices, Matrix, to_dense
from fastml._estimator.cluster import SampledRows, compute, total
from fastml._estimator.training import TrainingData
from fastml._solvers.groups import Holdout
from fastml._solvers.kernel_ridge.fold_sums import (
    N_FOLDS,
    Features,
    Sums,
    score_by_fold,
    sum_by_fold,
)
from fastml._solvers.kernel_ridge.nystroem import DEFAULT_RANK, LowRankRidge, draw_landmarks
from fastml.scoring.giveaways import find_giveaways
from fastml.scoring.kernel import KernelScorer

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


class ClusterScorer(KernelScorer):
    ridge: _ClusterRidge

    def __init__(self, data: TrainingData, rank: str | int, random: np.random.RandomState) -> None:
        self.parts = data.X.parts
        rank = DEFAULT_RANK if rank == "auto" else rank
        holdout = self.parts.holdout.take(data.X.rows)
        super().__init__(data, holdout, rank, random, searches=True)

    def find_giveaways(self, judged: Bools) -> dict[int, int | None]:
        """In the first partition."""
        tasks = self.parts.map(partial(find_giveaways, judged=judged))
        return compute(tasks[:1])[0]

    def _callers_rows(self) -> Indices:
        return self.data.X.rows

    def _make_ridge(self) -> _ClusterRidge:
        landmarks = draw_landmarks(self.data.weights, self.rank, self.random)
        return _ClusterRidge(self.data.X, self.choice, None, self.data.weights, landmarks)
