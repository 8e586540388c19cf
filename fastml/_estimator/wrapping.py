"""Fits the models that an estimator is built from: scikit-learn's, or logistic regression.

scikit-learn's subpackages are reached as its attributes, which load on first use.
"""

import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any, TypeVar

import joblib
import numpy as np
import sklearn
from joblib import Parallel, delayed, wrap_non_picklable_objects
from joblib.parallel import get_active_backend
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import logit, softmax
from sklearn.base import clone, is_classifier
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted, has_fit_parameter, validate_data

from fastml._checks import fields as f
from fastml._checks.validation import count_rows, take_rows
from fastml._core import threads
from fastml._core.arrays import (
    MAX_SPARSE_DENSITY,
    Bools,
    Floats,
    Matrix,
    compress_if_sparse,
)
from fastml._estimator.classifier import MultilabelClassifier
from fastml._estimator.training import TrainingData
from fastml._runtime.config import config_context, get_config
from fastml._runtime.progress import track
from fastml._solvers.groups import Holdout, plan_holdout
from fastml._solvers.linear import Centred, Linear, linear_field, require_weights
from fastml._solvers.noise import MAX_LOGIT
from fastml._solvers.scaling import fit_scaler
from fastml.metrics.scorers import label_scores

T = TypeVar("T")

# Outside these, logistic regression's penalty or its line search keeps it from learning.
_MIN_SPREAD = 1e-3
_MAX_SPREAD = 1e20


class WrappingClassifier(MultilabelClassifier):
    """A classifier that hands X to its `estimator`: as it came, unless it is finite numbers."""

    estimator: Any

    def _learn_input(self, X: Any) -> Any:
        if _has_hierarchy(self.estimator) and getattr(self, "hierarchy", None) is None:
            raise ValueError(
                f"{type(self).__name__} would not keep to its estimator's hierarchy. Give "
                "hierarchy= to a NoiseAwareClassifier that is the outermost model."
            )
        if self.estimator is None or sparse.issparse(X):
            return super()._learn_input(X)
        if not (hasattr(X, "columns") and _selects_columns(self.estimator)):
            with suppress(ValueError, TypeError):
                return super()._learn_input(X)
        if isinstance(X, str) or not hasattr(X, "__len__"):
            raise ValueError(f"X must hold a row for each example, but it is a {type(X).__name__}.")
        self._passes_input = True
        return X

    def _check_rows(self, X: Any) -> Any:
        if not getattr(self, "_passes_input", False):
            return super()._check_rows(X)
        if isinstance(X, str):
            raise ValueError("X must hold a row for each example. Put a single text in a list.")
        return validate_data(self, X, reset=False, skip_check_array=True)

    def _check_input_form(self) -> None:
        if not self._passes_input:
            super()._check_input_form()


def _has_hierarchy(estimator: Any) -> bool:
    parts = estimator.get_params().values() if hasattr(estimator, "get_params") else ()
    ours = (one for one in (estimator, *parts) if isinstance(one, MultilabelClassifier))
    return any(getattr(one, "hierarchy", None) is not None for one in ours)


def _selects_columns(estimator: Any) -> bool:
    parts = estimator.get_params().values() if hasattr(estimator, "get_params") else ()
    return any(isinstance(part, sklearn.compose.ColumnTransformer) for part in parts)


def holdout_for(data: TrainingData) -> Holdout:
    """`plan_holdout`, also for input that is passed on as it came."""
    X = data.X
    if not (
        sparse.issparse(X) or (isinstance(X, np.ndarray) and X.dtype.kind == "f" and X.ndim == 2)
    ):
        rows = X if isinstance(X, list | tuple) else np.asarray(X, dtype=object).tolist()
        keys = (repr(row) if isinstance(row, str | list) else joblib.hash(row) for row in rows)
        numbers: dict[str, float] = {}
        X = np.array([[numbers.setdefault(key, float(len(numbers)))] for key in keys])
    return plan_holdout(X, data.groups, data.sample_weight)


def check_base_model(model: Any, n_inputs: int | None, n_outputs: int = 1) -> None:
    """Raise a FieldError unless `model` is what `fit_binary` or another function here gives."""
    if isinstance(model, Linear):
        f.require(n_inputs is not None, "a linear model lacks its features")
        linear_field(n_inputs or 0, n_outputs)(model, {})
    else:
        fitted_model(model, {} if n_inputs is None else {"features": n_inputs})


def fitted_model(model: Any, sizes: f.Sizes) -> None:
    """The field of a caller's estimator, once fitted."""
    f.require(hasattr(model, "predict") and not isinstance(model, type), "is not a model")
    if hasattr(model, "__sklearn_tags__"):
        check_is_fitted(model)
    width = getattr(model, "n_features_in_", None)
    f.require(width is None or width == sizes.get("features", width), "has other features")


def multilabel_model(model: Any, sizes: f.Sizes) -> None:
    """The field of what `fit_multilabel` gives."""
    fitted_model(model, sizes)
    is_wrapper = isinstance(model, _label_by_label())
    n_labels = (
        len(model.estimators_) if is_wrapper else getattr(final_step(model), "n_labels_", None)
    )
    f.require(n_labels in (None, sizes["labels"]), "has other labels")


def binary_model(model: Any, sizes: f.Sizes) -> None:
    """The field of what `fit_binary` gives."""
    if isinstance(model, float):
        f.number()(model, sizes)
    else:
        check_base_model(model, sizes.get("features"))


def features_for(estimator: Any, X: Matrix) -> Matrix:
    """The caller's model gets X as it is; the default one, in its fastest layout."""
    return compress_if_sparse(X, MAX_SPARSE_DENSITY) if estimator is None else X


def training_features(estimator: Any, data: TrainingData) -> Matrix:
    """`features_for`, once it is known that the default model can learn from them."""
    X = features_for(estimator, data.X)
    if estimator is None:
        require_weights(X.shape[1], data.Y.shape[1], 1)
        centred = Centred(X)
        spread = np.sqrt(max(centred.mean_square, 0))
        if not (centred.is_constant or _MIN_SPREAD <= spread <= _MAX_SPREAD):
            raise ValueError(
                f"The rows of X differ by about {spread:.0e}, a scale at which logistic "
                "regression cannot learn. Put a StandardScaler first in a Pipeline."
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
    parts = [copy]
    if hasattr(copy, "get_params"):
        parts += copy.get_params().values()
    for part in parts:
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
        task = delayed(wrap_non_picklable_objects(fit_one))  # plain pickle takes no closures
        return list(Parallel(n_threads)(task(job) for job in track(jobs, stage)))
    # Not joblib's threads: they would fix the process's start method, and ignore our budget.
    with threads.limit_blas(max(1, threads.count() // n_threads)):
        results = threads.map_jobs(fit_one, jobs, n_threads)
        return [result for _, result in zip(track(jobs, stage), results, strict=True)]


def _configured(fit: Callable[..., T], theirs: dict[str, Any], ours: dict[str, str], job: Any) -> T:
    with sklearn.config_context(**theirs), config_context(**ours):
        return fit(job)


def fit_classes(estimator: Any, X: Any, classes: NDArray[Any], weights: Floats | None) -> Any:
    """Fit to classes that are numbered from 0, at least two of them."""
    classes = classes.astype(np.int64)
    if estimator is not None:
        return _fit_clone(estimator, X, classes, weights)
    scaler = fit_scaler(X, "none", weights)
    model = sklearn.linear_model.LogisticRegression(max_iter=2000).fit(
        scaler(X).astype(np.float64), classes, weights
    )
    return Linear(model.coef_.T, model.intercept_ - model.coef_ @ scaler.centre)


def fit_binary(estimator: Any, X: Any, y: Bools, weights: Floats | None) -> Any:
    """A model, or plain log odds if `y` has one value or none."""
    if y.any() and not y.all():
        return fit_classes(estimator, X, y, weights)
    total = len(y) if weights is None else weights.sum()
    return float(np.log(2 * total + 1) * (1 if y.any() else -1))


def _fit_clone(estimator: Any, X: Any, y: NDArray[Any], weights: Floats | None) -> Any:
    model = clone(estimator)
    if weights is None:
        return model.fit(X, y)
    learner = _learner(model)
    if not (has_fit_parameter(learner, "sample_weight") or hasattr(learner, "estimator")):
        raise ValueError(
            f"{type(learner).__name__} takes no sample_weight. Use another estimator, or repeat "
            "and drop rows instead."
        )
    if has_fit_parameter(model, "sample_weight") or _is_search(model):
        return model.fit(X, y, sample_weight=weights)
    # Pipelines and other wrappers pass weights to the parts that ask for them.
    with sklearn.config_context(enable_metadata_routing=True):
        for part in model.get_params().values():
            if hasattr(part, "set_fit_request") and has_fit_parameter(part, "sample_weight"):
                part.set_fit_request(sample_weight=True)
                if hasattr(part, "set_score_request"):
                    part.set_score_request(sample_weight=True)
        return model.fit(X, y, sample_weight=weights)


def _learner(estimator: Any) -> Any:
    """The estimator at the end of any pipelines and searches."""
    learner = final_step(estimator)
    return _learner(learner.estimator) if _is_search(learner) else learner


def binary_scores(model: Any, X: Matrix) -> Floats:
    """Log odds if the model has probabilities. In any case, positive means yes."""
    if isinstance(model, float):
        return np.full(count_rows(X), model)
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
        count_rows(X), -1
    )
    return softmax(np.pad(scores, ((0, 0), (n_classes - scores.shape[1], 0))), axis=1)


def fit_multilabel(estimator: Any, X: Any, Y: Bools, weights: Floats | None = None) -> Any:
    """Fit a clone to all the labels: once if it can take them, or else once for each."""
    learner = _learner(estimator)
    if _says_nothing(learner) and Y.shape[1] > 1:
        try:
            model = _fit_clone(estimator, X, Y.astype(np.int64), weights)
            if np.shape(label_scores(model, take_rows(X, slice(2))))[1:] != Y.shape[1:]:
                raise ValueError("it does not give a score for each label")
            return _if_tuned(model)
        except (ValueError, TypeError, IndexError) as error:
            model = _fit_label_by_label(estimator, X, Y, weights)
            warnings.warn(
                f"{type(learner).__name__} is fitted once for each label, because it failed on all "
                f"labels at once ({error}). If that is meant, wrap it in OneVsRestClassifier.",
                stacklevel=2,
            )
            return model
    if _takes_matrix(learner, Y.shape[1]):
        return _if_tuned(_fit_clone(estimator, X, Y.astype(np.int64), weights))
    return _fit_label_by_label(estimator, X, Y, weights)


def _says_nothing(learner: Any) -> bool:
    """Whether its tags are only the defaults of scikit-learn's base classes."""
    return all(
        cls.__module__.startswith(("sklearn.base", "sklearn.utils"))
        if cls.__module__.startswith("sklearn.")
        else "__sklearn_tags__" not in vars(cls)
        for cls in type(learner).__mro__
    )


def _fit_label_by_label(estimator: Any, X: Any, Y: Bools, weights: Floats | None) -> Any:
    wrapper = _label_by_label()[0 if is_classifier(_learner(estimator)) else 1]
    return _if_tuned(_fit_clone(wrapper(estimator), X, Y.astype(np.int64), weights))


def _if_tuned(model: Any) -> Any:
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
    return all(hasattr(model, name) for name in ("estimator", "scoring", "refit", "cv"))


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
    """Scores whose usual cut is 0: the decision function, or else probabilities less a half."""
    scores = _as_matrix(model, label_scores(model, X), n_labels)
    return scores if hasattr(model, "decision_function") else scores - 0.5


def _as_matrix(model: Any, scores: Any, n_labels: int) -> Floats:
    scores = np.asarray(scores, np.float64)
    if not np.isfinite(scores).all():
        raise ValueError(f"{type(model).__name__} gave NaN or infinite scores. Check its settings.")
    # One label may be taken for two classes, of which the second is the label.
    return scores.reshape(len(scores), -1)[:, -n_labels:]
