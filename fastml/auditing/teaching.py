"""Learns from the rows that were tagged so far, and chooses those to tag next.

A row teaches much if several of its labels are near the cut, and if knowing it would most reduce a
ridge model's variance on the other rows.
"""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.linalg.blas import dger
from scipy.special import expit, logit
from sklearn.base import clone

from fastml._core.arrays import Bools, Floats, Indices, Matrix, to_dense
from fastml._solvers.groups import fingerprints
from fastml._solvers.kernel_ridge.search import is_mostly_zeros
from fastml._solvers.label_sets import best_f1_cut
from fastml._solvers.linalg import matmul
from fastml._solvers.scaling import fit_scaler
from fastml.metrics import micro_f1
from fastml.partial import GiveawayWarning, NoiseAwareClassifier

# One row in so many is drawn at random, for the running score. Such a row teaches less.
RANDOM_EVERY = 8
# So many random rows come first, so that there is a score, and a model to choose with.
FIRST_RANDOM = 20

# Fewer rows than this leave too little to learn from when one is held out.
_MIN_KNOWN = 3
# The F1 of fewer rows than this says nothing.
_MIN_SCORED = 10
# About so many cells are sorted to find the cut.
_MAX_CUT_CELLS = 1_000_000
# Time goes with the products of these three. So many unknown rows stand for the table,
_N_SAMPLED = 4000
# of which so many, those most in doubt, are compared,
_N_CANDIDATES = 1500
# in the light of at most so many known rows.
_MAX_SEEN = 2000
# Of the best candidates, so many are chosen one by one, each allowing for those before it.
_N_FINALISTS = 300
_N_CHOSEN = 100
# The ridge penalty for rows of unit length, about what linear models choose for a few hundred.
_PENALTY = 3.0
# The prior variance of the intercept. Without one, rows would be chosen to learn the mean.
_INTERCEPT_VARIANCE = 1.0
# No row is quite certain, so that similarity still orders rows where the model sees no doubt.
_LEAST_DOUBT = 1e-6


@dataclass(frozen=True)
class Lesson:
    #: The chance of each label, for every row.
    proba: Floats
    #: The tags that are proposed and filled in.
    predicted: Bools
    #: The rows that are not known, those that teach most first.
    order: Indices
    #: The micro-F1 of held-out predictions for the scored rows, unless they are too few.
    f1: float | None


def learn(
    classifier: NoiseAwareClassifier,
    X: Matrix,
    known: Indices,
    labels: Bools,
    scored: Indices,
    label_names: list[str] | None = None,
) -> Lesson:
    """Fit a clone of `classifier` to the `labels` of the `known` rows of `X`.

    `scored` are those known rows that were drawn at random. A hierarchy needs the `label_names`.
    """
    known = np.asarray(known, np.intp)
    labels = np.asarray(labels, bool)
    if len(known) < _MIN_KNOWN or not labels.any():
        proba = np.tile(labels.sum(axis=0) / max(len(known), 1), (X.shape[0], 1))
        predicted = np.zeros(proba.shape, bool)
        held_out = np.zeros(labels.shape, bool)
        doubt = np.ones(len(proba))
        has_units = False
    else:
        model = _fit(classifier, X[known], labels, label_names)
        logits = model.decision_function(X)
        proba = expit(logits)
        cuts = np.full(labels.shape[1], _best_cut(logits))
        cuts[model._never_on] = np.inf
        predicted = logits > cuts
        table = model.noise_model_.table
        held_out = logit(to_dense(table.layout.matrix(expit(table.logits)))) > cuts
        # The labels that are within about one unit of log odds of the cut.
        doubt = np.exp(-np.square(logits - cuts) / 2).sum(axis=1) + _LEAST_DOUBT
        has_units = getattr(model, "scaling_", None) == "standard"
    is_scored = np.isin(known, scored)
    f1 = None
    if is_scored.sum() >= _MIN_SCORED:
        f1 = micro_f1(labels[is_scored], held_out[is_scored])
    return Lesson(proba, predicted, _order(X, known, doubt, has_units), f1)


def _fit(
    classifier: NoiseAwareClassifier, X: Matrix, labels: Bools, label_names: list[str] | None
) -> NoiseAwareClassifier:
    model: NoiseAwareClassifier = clone(classifier)
    model.set_params(
        false_candidate_rate=0,
        true_labels_per_row=None,
        untagged="negative",
        threshold="f1",
        min_precision=None,
    )
    if model.random_state is None:
        model.set_params(random_state=0)
    y: Any = labels
    if getattr(model, "hierarchy", None) is not None:
        import pandas as pd

        y = pd.DataFrame(labels, columns=label_names)
    with warnings.catch_warnings():
        # In a few rows, a column may match a label by chance.
        warnings.simplefilter("ignore", GiveawayWarning)
        return model.fit(X, y)


def _best_cut(logits: Floats) -> float:
    """For the best expected micro-F1 on the whole table, of which chosen rows are not typical."""
    cells = logits[:: 1 + logits.size // _MAX_CUT_CELLS].ravel()
    return best_f1_cut(cells, expit(cells), np.ones(len(cells)))


def _order(X: Matrix, known: Indices, doubt: Floats, has_units: bool) -> Indices:
    """The best of a sample, which is new in each lesson, and then the rest by their doubt."""
    random = np.random.default_rng(len(known))
    unknown = random.permutation(np.setdiff1d(np.arange(X.shape[0]), known))
    seen = random.permutation(known)[:_MAX_SEEN]
    sample = unknown[:_N_SAMPLED]
    sample = sample[np.argsort(-doubt[sample], kind="stable")]
    rows = X[np.append(seen, sample)]
    # A copy of an earlier row teaches next to nothing.
    firsts = np.sort(np.unique(fingerprints(rows), return_index=True)[1]) - len(seen)
    candidates = firsts[firsts >= 0][:_N_CANDIDATES]
    best = sample[:0]
    if len(candidates):
        covariance = _posterior(_unit_rows(rows, has_units), len(seen), candidates)
        weights = np.square(doubt[sample[candidates]])
        best = sample[candidates[_rank(covariance, candidates, weights)]]
    rest = unknown[~np.isin(unknown, best)]
    is_copy = np.isin(rest, np.delete(sample, firsts[firsts >= 0]))
    return np.append(best, rest[np.lexsort((-doubt[rest], is_copy))])


def _unit_rows(X: Matrix, has_units: bool) -> Matrix:
    """Words keep their weights. Measurements, which come in any unit, are standardised."""
    is_text = not has_units and is_mostly_zeros(X, np.ones(X.shape[0]))
    scaler = fit_scaler(X, "none" if is_text else "standard")
    return replace(scaler, unit_rows=True)(X)


def _posterior(rows: Matrix, n_seen: int, candidates: Indices) -> Floats:
    """A ridge model's covariance of the candidates with the sample.

    The first `n_seen` rows are known. The rest are the sample, in which `candidates` are places.
    """

    def prior(left: Matrix, right: Matrix) -> Floats:
        return np.add(to_dense(left @ right.T), _INTERCEPT_VARIANCE, dtype=float)

    sample = rows[n_seen:]
    covariance = prior(sample[candidates], sample)
    if n_seen:
        seen = prior(rows[:n_seen], rows)
        root = cholesky(seen[:, :n_seen] + _PENALTY * np.eye(n_seen), lower=True)
        explained = solve_triangular(root, seen[:, n_seen:], lower=True)
        covariance -= matmul(explained[:, candidates].T, explained)
    return covariance


def _gains(covariance: Floats, places: Indices) -> Floats:
    """The variance that each candidate would take from the other rows, if it were known."""
    variances = covariance[np.arange(len(places)), places]
    shared = np.einsum("ij,ij->i", covariance, covariance) - np.square(variances)
    return np.maximum(shared, 0) / (variances + _PENALTY)


def _rank(covariance: Floats, places: Indices, weights: Floats) -> Indices:
    """The candidates by their weighted gain, the first of them given those that come before."""
    ranked = np.argsort(-weights * _gains(covariance, places), kind="stable")
    finalists = ranked[:_N_FINALISTS]
    covariance = covariance[finalists]
    places = places[finalists]
    weights = weights[finalists]
    chosen: list[int] = []
    for _ in range(min(_N_CHOSEN, len(finalists))):
        values = weights * _gains(covariance, places)
        values[chosen] = -1
        best = int(values.argmax())
        chosen.append(best)
        shared = covariance[:, places[best]]
        shares = shared / (shared[best] + _PENALTY)
        # In place, covariance -= outer(shares, covariance[best]).
        covariance = dger(-1.0, covariance[best].copy(), shares, a=covariance.T, overwrite_a=True).T
    return np.append(finalists[chosen], np.delete(ranked, chosen))
