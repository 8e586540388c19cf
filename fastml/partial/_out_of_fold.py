"""Held-out scores from any scikit-learn estimator."""

from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GroupKFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from fastml._core.arrays import Bools, Floats, Indices, Matrix
from fastml._progress import track
from fastml.metrics._scorers import label_scores


def fit_out_of_fold(
    estimator: Any,
    X: Matrix,
    Y: Bools,
    groups: Indices,
    n_folds: int,
    random: np.random.RandomState,
) -> tuple[Any, Floats]:
    """Return the estimator fitted to every row, and each row's scores from the other folds."""
    scores = np.empty(Y.shape)
    folds = GroupKFold(min(n_folds, groups.max() + 1), shuffle=True, random_state=random)
    for train, test in track(list(folds.split(Y, groups=groups)), "out-of-fold scores"):
        scores[test] = scores_of(_fit(estimator, X[train], Y[train]), X[test], Y.shape[1])
    return _fit(estimator, X, Y), scores


def scores_of(model: Any, X: Matrix, n_labels: int) -> Floats:
    """Probabilities where the model has them: the noise model is linear in those."""
    scores = np.asarray(label_scores(model, X, prefer_probabilities=True), np.float64)
    if not np.isfinite(scores).all():
        raise ValueError(f"{type(model).__name__} gave NaN or infinite scores. Check its settings.")
    # One label is taken for two classes, of which the second is the label.
    return scores.reshape(X.shape[0], -1)[:, -n_labels:]


def _fit(estimator: Any, X: Matrix, Y: Bools) -> Any:
    final = estimator
    while isinstance(final, Pipeline):
        final = final[-1]
    tags = get_tags(final)
    if is_classifier(final):
        takes_matrix = tags.classifier_tags.multi_label and Y.shape[1] > 1
        model = estimator if takes_matrix else OneVsRestClassifier(estimator)
    else:
        model = estimator if tags.target_tags.multi_output else MultiOutputRegressor(estimator)
    return clone(model).fit(X, Y.astype(np.int64))
