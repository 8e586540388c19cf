"""What a fit's audit says of every row, whether those are in this process or on a cluster."""

from dataclasses import dataclass
from math import prod
from operator import getitem
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit

from fastml._core.arrays import (
    Bools,
    Floats,
    Indices,
    Matrix,
    column_sums,
    like,
    nonzeros_by_column,
    pick,
    to_dense,
)
from fastml._estimator.cluster import as_array, task, total
from fastml._estimator.training import TrainingData
from fastml._solvers.calibration import Calibration
from fastml._solvers.kernel_ridge.fold_sums import Features, Sums, score_by_fold, sum_by_fold
from fastml.noise import NoiseModel
from fastml.noise.posterior import Posterior
from fastml.noise.shares import share
from fastml.scoring import HeldOutScorer, ScoredTags
from fastml.scoring.cluster import ClusterScorer, Folds

# The audit of sparse labels is given as dense matrices up to this many cells.
_MAX_DENSE_RESULT = 2**28


class Outcome(NamedTuple):
    # The probability of each tag, and 0 off the tags.
    confidence: Matrix
    # The labels that are true of no row, and of all.
    never_on: Indices
    always_on: Indices


class Results:
    """For rows in this process, of which `noise` knows all."""

    def __init__(self, noise: NoiseModel, data: TrainingData) -> None:
        self.noise = noise
        self._data = data

    def finish(self) -> Outcome:
        """Once, when the scorer needs `noise` no more."""
        data = self._data
        proba = self.noise.proba
        counted = (data.weights > 0).astype(float)
        confidence = proba * (like(data.labels, proba) + like(data.annotations.confirmed, proba))
        if self.noise.has_learnt or self.noise.gives_consensus:  # an untagged label may be true
            possible = nonzeros_by_column(proba, counted)
            certain = column_sums(proba == 1, counted)
        else:
            possible = nonzeros_by_column(confidence, counted)
            certain = possible
        if not (sparse.issparse(data.labels) and prod(proba.shape) > _MAX_DENSE_RESULT):
            confidence = to_dense(confidence)
        never_on = np.flatnonzero(possible == 0)
        always_on = np.flatnonzero(certain == counted.sum())
        return Outcome(confidence, never_on, always_on)


def predict_unknown_rows(noise: NoiseModel, rows: Indices, logits: Floats | None) -> None:
    """Give rows that nobody has tagged their predictions, since the lack of a tag says nothing.

    It changes `noise.proba`. A shortlist has its own `logits`, and needs none.
    """
    proba = noise.proba
    if logits is not None:
        proba[rows] = np.where(proba[rows] > 0, expit(logits), 0)
    else:
        layout, index = noise.table.layout.take(rows)
        i, j = layout.cells()
        is_open = pick(proba, rows[i], j) > 0
        proba[rows[i[is_open]], j[is_open]] = expit(noise.table.logits[index][is_open])
    noise.proba = noise.table.with_parents(proba)


class _ClusterResults(Results):
    """Takes the audit of a sample to all partitions, and gives the scorer their sums."""

    def __init__(self, noise: NoiseModel, scorer: ClusterScorer) -> None:
        super().__init__(noise, scorer.everyone)
        ridge = scorer.ridge
        self._parts = scorer.parts
        self._folds = ridge.partition_folds
        self._auditor = _Auditor(
            ridge.features,
            ridge.fold_models,
            scorer.calibration,
            Posterior(noise.table).detached(),
            noise.table.rates,
            noise.table.frequencies(),
            noise.trusted,
        )
        ridge.audited_sums, kept = total(self._parts.map(self._auditor.sums, self._folds), _add)
        false = np.maximum(self._parts.survey.label_counts - kept, 0)
        noise.false_share_by_label = share(false, kept)
        noise.false_share = float(share(false.sum(keepdims=True), kept.sum(keepdims=True))[0])

    def finish(self) -> Outcome:
        parts = self._parts
        counts = parts.survey.label_counts
        tasks = parts.map(self._auditor.results, self._folds)

        def lazy(place: int) -> Matrix:
            blocks = [task(getitem, one, place) for one in tasks]
            return as_array(blocks, parts.sizes, counts.shape, float)

        proba = lazy(0)
        confidence = lazy(1)
        self.noise.extend(proba)
        never_on = np.flatnonzero(counts == 0)
        always_on = np.flatnonzero(counts == parts.shape[0])
        return Outcome(confidence, never_on, always_on)


def results_for(scorer: HeldOutScorer, noise: NoiseModel) -> Results:
    if isinstance(scorer, ClusterScorer):
        return _ClusterResults(noise, scorer)
    return Results(noise, scorer.everyone)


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

    def table(self, X: Matrix, tags: Matrix, folds: Folds) -> ScoredTags:
        signals = score_by_fold(self.features, X, folds, self.fold_models)
        logits = self.calibration(signals + self.calibration.centre)
        n_rows = len(folds)
        return ScoredTags(
            to_dense(tags), logits, np.ones(n_rows), self.rates, np.empty((n_rows, 0))
        )

    def proba(self, table: ScoredTags) -> Floats:
        return np.where(table.tags & self.trusted, 1, self.posterior(table))

    def results(self, X: Matrix, tags: Matrix, folds: Folds) -> tuple[Floats, Floats]:
        """The probabilities of all labels, and of the tags alone."""
        table = self.table(X, tags, folds)
        proba = self.proba(table)
        return proba, proba * table.tags

    def sums(self, X: Matrix, tags: Matrix, folds: Folds) -> tuple[Sums, Floats]:
        """The moments of the probabilities, and how many tags uniform noise leaves true."""
        table = self.table(X, tags, folds)
        sums = sum_by_fold(self.features, X, folds, self.proba(table), with_scatter=False)
        return sums, table.uniform_posterior(self.frequencies).sum(axis=0)


def _add(one: tuple[Sums, Floats], other: tuple[Sums, Floats]) -> tuple[Sums, Floats]:
    return one[0].plus(other[0]), one[1] + other[1]
