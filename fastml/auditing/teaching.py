"""Learns from the rows that were tagged so far, and chooses those to tag next."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.special import expit
from sklearn.base import clone

from fastml._core.arrays import Bools, Floats, Indices, Matrix, to_dense
from fastml._solvers.kernel_ridge.search import usual_kernels
from fastml._solvers.kernels import fit_kernel
from fastml.metrics import micro_f1
from fastml.partial import GiveawayWarning, NoiseAwareClassifier

# One row in so many is drawn at random, for the running score.
RANDOM_EVERY = 6
# So many random rows come first.
FIRST_RANDOM = 20

# Fewer rows than this leave too little to learn from when one is held out.
_MIN_KNOWN = 3
# The F1 of fewer rows than this says nothing.
_MIN_SCORED = 10
# A lesson compares so many open rows, and as many known ones, at most: it takes their square.
_MAX_COMPARED = 3000
# So many rows are chosen one by one, each allowing for those before it.
_N_CHOSEN = 100
# The variance of a tag about the model, beside a kernel of 1.
_NOISE = 0.3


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
    is_scored = np.isin(known, scored)
    if len(known) < _MIN_KNOWN or not labels.any():
        proba = np.tile(labels.sum(axis=0) / max(len(known), 1), (X.shape[0], 1))
        predicted = np.zeros(proba.shape, bool)
        held_out = np.zeros(labels.shape, bool)
    else:
        model = _fit(classifier, X[known], labels, label_names)
        proba = model.predict_proba(X)
        predicted = proba > model.thresholds_
        table = model.noise_model_.table
        held_out = to_dense(table.layout.matrix(expit(table.logits))) > model.thresholds_
    f1 = None
    if is_scored.sum() >= _MIN_SCORED:
        f1 = micro_f1(labels[is_scored], held_out[is_scored])
    return Lesson(proba, predicted, _order(X, known, proba), f1)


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
        warnings.simplefilter("ignore", GiveawayWarning)
        return model.fit(X, y)


def _order(X: Matrix, known: Indices, proba: Floats) -> Indices:
    random = np.random.default_rng(len(known))
    unknown = random.permutation(np.setdiff1d(np.arange(X.shape[0]), known))
    if len(unknown) < 2:
        return unknown
    doubt = np.sum(proba * (1 - proba), axis=1) + 1e-9
    candidates = unknown[:_MAX_COMPARED]
    seen = random.permutation(known)[:_MAX_COMPARED]
    sample = X[np.append(seen, candidates)]
    gram = fit_kernel(sample, usual_kernels(sample, np.ones(sample.shape[0]))[0])[1]
    gram += np.tril(gram, -1).T
    n = len(seen)
    root = cholesky(gram[:n, :n] + _NOISE * np.eye(n), lower=True)
    explained = solve_triangular(root, gram[:n, n:], lower=True)
    covariance = gram[n:, n:] - explained.T @ explained
    weights = doubt[candidates]
    chosen: list[int] = []
    for _ in range(min(_N_CHOSEN, len(candidates))):
        spread = covariance.diagonal() + _NOISE
        gains = weights * np.einsum("ij,ij,j->i", covariance, covariance, weights) / spread
        gains[chosen] = -1
        best = int(gains.argmax())
        chosen.append(best)
        covariance -= np.outer(covariance[best], covariance[best] / spread[best])
    rest = np.delete(unknown, chosen)
    return np.append(candidates[chosen], rest[np.argsort(-doubt[rest], kind="stable")])
