"""Fits the models that an estimator is built from: scikit-learn's, or logistic regression.

scikit-learn's subpackages are reached as its attributes, which load on first use.
"""

from collections.abc import Callable, Iterable
from functools import partial
from importlib import import_module
from typing import Any, TypeVar

import numpy as np
import sklearn
from joblib import Parallel, delayed
from joblib.parallel import get_active_backend
from numpy.typing import NDArray
from scipy.special import logit, softmax
from sklearn.base import clone, is_classifier
from sklearn.utils import get_tags

from fastml._config import config_context, get_config
from fastml._core import threads
from fastml._core.arrays import (
    MAX_SPARSE_DENSITY,
    Bools,
    Floats,
    Indices,
    Matrix,
    compress_if_sparse,
)
from fastml._progress import track
from fastml._solvers.linear import Centred, Linear, require_weights
from fastml._solvers.noise import MAX_LOGIT
from fastml._solvers.scaling import fit_scaler
from fastml.metrics._scorers import label_scores

T = TypeVar("T")

_MIN_SPREAD = 1e-3


def features_for(estimator: Any, X: Matrix) -> Matrix:
    """The caller's model gets X as it is; the default one, in its fastest layout."""
    return compress_if_sparse(X, MAX_SPARSE_DENSITY) if estimator is None else X


def training_features(estimator: Any, X: Matrix, n_labels: int) -> Matrix:
    """`features_for`, once it is known that the default model can learn from them."""
    X = features_for(estimator, X)
    if estimator is None:
        require_weights(X.shape[1], n_labels, 1)
        centred = Centred(X)
        if not centred.is_constant and (spread := np.sqrt(centred.mean_square)) < _MIN_SPREAD:
            raise ValueError(
                f"The rows of X differ by only about {spread:.0e}, so the penalty of logistic "
                "regression would keep it from learning. Put a StandardScaler first in a Pipeline."
            )
    return X


def final_step(model: Any) -> Any:
    """The estimator at the end of a Pipeline, however nested; any other model is its own."""
    while isinstance(model, sklearn.pipeline.Pipeline):
        model = model[-1]
    return model


def with_seed(estimator: Any, seed: int) -> Any:
    """A copy of an estimator or splitter in which every `random_state` that was None is `seed`."""
    copy = clone(estimator, safe=False)
    for part in [copy, *(copy.get_params().values() if hasattr(copy, "get_params") else ())]:
        if getattr(part, "random_state", seed) is None:
            part.random_state = seed
    return copy


def in_parallel(fit: Callable[..., T], jobs: Iterable[Any], stage: str) -> list[T]:
    """`fit(job)` for each job, on threads, or on the joblib backend that the caller has set."""
    import_module("sklearn.linear_model")  # now, and not in several threads at once
    jobs = list(jobs)
    n_threads = min(threads.count(), max(1, len(jobs)))
    fit_one = partial(_configured, fit, sklearn.get_config(), get_config())
    if not getattr(get_active_backend(prefer="threads")[0], "supports_sharedmem", False):
        return list(Parallel(n_threads)(delayed(fit_one)(job) for job in track(jobs, stage)))
    # Not joblib's threads: they would fix the process's start method, and ignore our budget.
    with threads.limit_blas(max(1, threads.count() // n_threads)):
        results = threads.map_jobs(fit_one, jobs, n_threads)
        return [result for _, result in zip(track(jobs, stage), results, strict=True)]


def _configured(fit: Callable[..., T], theirs: dict[str, Any], ours: dict[str, str], job: Any) -> T:
    with sklearn.config_context(**theirs), config_context(**ours):
        return fit(job)


def fit_classes(estimator: Any, X: Matrix, classes: NDArray[Any]) -> Any:
    """Fit to classes that are numbered from 0, at least two of them."""
    classes = classes.astype(np.int64)
    if estimator is not None:
        return clone(estimator).fit(X, classes)
    scaler = fit_scaler(X, "none")
    model = sklearn.linear_model.LogisticRegression(max_iter=2000).fit(
        scaler(X).astype(np.float64), classes
    )
    return Linear(model.coef_.T, model.intercept_ - model.coef_ @ scaler.centre)


def fit_binary(estimator: Any, X: Matrix, y: Bools) -> Any:
    """A model, or plain log odds if `y` has one value or none."""
    if y.any() and not y.all():
        return fit_classes(estimator, X, y)
    return float(logit((y.sum() + 0.5) / (len(y) + 1)))


def binary_scores(model: Any, X: Matrix) -> Floats:
    """Log odds if the model has probabilities. In any case, positive means yes."""
    if isinstance(model, float):
        return np.full(X.shape[0], model)
    if isinstance(model, Linear):
        return model(X)[:, 0]
    if hasattr(model, "predict_proba"):
        return np.clip(logit(model.predict_proba(X)[:, 1]), -MAX_LOGIT, MAX_LOGIT)
    return signed_scores(model, X, 1)[:, 0]


def class_probabilities(model: Any, X: Matrix, n_classes: int) -> Floats:
    """The model's probabilities; failing those, the softmax of its scores, or its one choice."""
    if hasattr(model, "predict_proba"):
        return model.predict_proba(X)
    if not (isinstance(model, Linear) or hasattr(model, "decision_function")):
        return np.eye(n_classes)[model.predict(X)]
    scores = (model if isinstance(model, Linear) else model.decision_function)(X).reshape(
        X.shape[0], -1
    )
    return softmax(np.pad(scores, ((0, 0), (n_classes - scores.shape[1], 0))), axis=1)


def fit_multilabel(estimator: Any, X: Matrix, Y: Bools) -> Any:
    """Fit a clone to all the labels: once if it can take them, or else once for each."""
    learner = final_step(estimator)
    while _is_search(learner):
        learner = final_step(learner.estimator)
    if not _takes_matrix(learner, Y.shape[1]):
        for_classifiers, for_regressors = _label_by_label()
        estimator = (for_classifiers if is_classifier(learner) else for_regressors)(estimator)
    model = clone(estimator).fit(X, Y.astype(np.int64))
    if any(np.isnan(getattr(search, "best_score_", 0)) for search in searches_in(model)):
        raise ValueError(
            "Every score of the search is NaN, so it tuned nothing. If its model takes a single "
            "label and its scorer several, search over BinaryRelevance(estimator=model)."
        )
    return model


def searches_in(model: Any) -> list[Any]:
    """The fitted search that `fit_multilabel` gave, or those for each label."""
    is_wrapper = isinstance(model, _label_by_label())
    parts = map(final_step, model.estimators_ if is_wrapper else [model])
    return [part for part in parts if _is_search(part)]


def _is_search(model: Any) -> bool:
    return isinstance(model, sklearn.model_selection._search.BaseSearchCV)


def _label_by_label() -> tuple[Any, Any]:
    return sklearn.multiclass.OneVsRestClassifier, sklearn.multioutput.MultiOutputRegressor


def _takes_matrix(learner: Any, n_labels: int) -> bool:
    tags = get_tags(learner)
    if not is_classifier(learner):
        return tags.target_tags.multi_output
    is_ours = type(learner).__module__.startswith("fastml.")
    if is_ours or isinstance(learner, _label_by_label()) or not tags.target_tags.single_output:
        return True
    return tags.classifier_tags.multi_label and n_labels > 1


def probable_scores(model: Any, X: Matrix, n_labels: int) -> Floats:
    """Probabilities where the model has them, and its other scores where not."""
    return _as_matrix(model, label_scores(model, X, prefer_probabilities=True), n_labels)


def signed_scores(model: Any, X: Matrix, n_labels: int) -> Floats:
    """Scores that are positive where the model predicts a label."""
    scores = _as_matrix(model, label_scores(model, X), n_labels)
    return scores if hasattr(model, "decision_function") else scores - 0.5


def out_of_fold(
    fit_and_score: Callable[[Indices, Indices], Floats],
    groups: Indices,
    n_folds: int,
    random: np.random.RandomState,
) -> Floats:
    """Each row's `fit_and_score(train, test)`, from folds that split no group."""
    if not groups.any():
        raise ValueError("Out-of-fold scores need at least 2 rows, but X has 1 sample. Add rows.")
    splitter = sklearn.model_selection.GroupKFold(
        min(n_folds, groups.max() + 1), shuffle=True, random_state=random
    )
    folds = list(splitter.split(groups, groups=groups))
    scores = np.vstack([fit_and_score(*fold) for fold in track(folds, "out-of-fold scores")])
    return scores[np.argsort(np.concatenate([test for _, test in folds]))]


def _as_matrix(model: Any, scores: Any, n_labels: int) -> Floats:
    scores = np.asarray(scores, np.float64)
    if not np.isfinite(scores).all():
        raise ValueError(f"{type(model).__name__} gave NaN or infinite scores. Check its settings.")
    # One label may be taken for two classes, of which the second is the label.
    return scores.reshape(len(scores), -1)[:, -n_labels:]
